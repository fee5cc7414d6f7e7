"""The kinds of object that files declare. A secret is none: dectl.yaml declares it."""

from collections.abc import Mapping

from dectl.model.address import Kind
from dectl.model.forms.kinds import function, pipeline, registry, trigger
from dectl.model.forms.kinds.rules import Rules

KINDS: Mapping[Kind, Rules] = {
    each.RULES.kind: each.RULES for each in (pipeline, function, trigger, registry)
}
