"""The kinds of object that have files of their own. Secrets do not: dectl.yaml declares them."""

from collections.abc import Mapping

from dectl.model.address import Kind
from dectl.model.forms.kinds import function, pipeline, registry, trigger
from dectl.model.forms.kinds.rules import Rules

KINDS: Mapping[Kind, Rules] = {
    module.RULES.kind: module.RULES for module in (pipeline, function, trigger, registry)
}
