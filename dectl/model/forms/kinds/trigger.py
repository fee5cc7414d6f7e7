"""A trigger: the events of a bucket, or a schedule."""

from collections.abc import Mapping
from typing import Any

from dectl.model.address import Kind
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.rules import COMMON, Rules, left_open, unless_given
from dectl.model.forms.shapes import SET, TEXT, Spec, Struct, Texts, Value, unordered

FILTERS = ("name_prefix", "name_suffix", "tag_prefix", "tag_suffix")
ELEMENT_FIELDS = ("source_bucket", "events", "source_types", *FILTERS)
_NAMELESS_SCHEDULE = frozenset({"cron_schedule", "description", "tags", "topic"})


def hides_source_types(live: Spec) -> bool:
    """Whether the cluster left out an element trigger's `source_types`. They need not be S3."""
    return live.get("type") == "Element" and "source_types" not in live


def _element_only(trigger: Mapping[str, Any]) -> tuple[str, ...]:
    return () if trigger.get("type") == "Element" else ELEMENT_FIELDS


def _unsaid_source_types(live: Spec, asked: Spec) -> Spec:
    if hides_source_types(live) and "source_types" in asked:
        return live | {"source_types": asked["source_types"]}
    return live


def _interval_anchor(live: Spec, asked: Spec) -> Spec:
    """The mask that drops the `@` start time that the cluster adds to a schedule."""
    if "cron_schedule" not in live or "@" in asked.get("cron_schedule", ""):
        return live
    return live | {"cron_schedule": live["cron_schedule"].partition("@")[0]}


def _kept(live: Spec, before: Spec, wanted: Spec) -> Spec:
    kept = left_open("topic", "broker_name", "broker_type")(live, before, wanted)
    if (wanted | kept).get("broker_name") != live.get("broker_name"):
        kept.pop("broker_type", None)
    schedule = wanted.get("cron_schedule")
    if schedule and schedule == before.get("cron_schedule") != live["cron_schedule"]:
        kept["cron_schedule"] = live["cron_schedule"]  # with its anchor, so it does not shift
    return kept


def _other_signs(document: Document) -> int:
    config = document.get("config")
    nested = (
        config.keys() & {"source_bucket_name", "cron_schedule"} if isinstance(config, dict) else ()
    )
    return len(nested) + (str(document.get("type")).lower() in ("element", "schedule", "cron"))


RULES = Rules(
    kind=Kind.TRIGGER,
    folder="triggers",
    fields=Struct(
        {
            **COMMON,
            "type": TEXT,
            "source_bucket": TEXT,
            "events": SET,
            "source_types": Value(unordered, ("S3",)),
            **dict.fromkeys(FILTERS, SET),
            "cron_schedule": Value(lambda text: " ".join(str(text).split())),
            "topic": TEXT,
            "broker_name": TEXT,
            "broker_type": TEXT,
            "broker_is_accessible_to_data_engine": Value(bool, implied=True),
            "custom_extensions": Texts(),
        },
        absent=_element_only,
    ),
    write_only=("broker_url",),
    immutable=("type",),
    masks=(
        unless_given("topic", "broker_name"),
        unless_given("broker_type"),
        _interval_anchor,
        _unsaid_source_types,
    ),
    kept=_kept,
    telltale_keys=frozenset(
        {"source_bucket", "source_bucket_name", "cron_schedule", "broker_name"}
    ),
    other_signs=_other_signs,
    is_certain=lambda keys: "cron_schedule" in keys and keys.keys() <= _NAMELESS_SCHEDULE,
    implied=lambda keys: {"type": "Schedule" if "cron_schedule" in keys else "Element"},
    aliases={
        "topic": ("topic_name",),
        "events": ("event", "config.events"),
        "source_bucket": ("source_bucket_name", "config.source_bucket_name"),
        "source_types": ("config.source_types",),
        "cron_schedule": ("config.cron_schedule",),
        "name_prefix": ("config.name_filters.prefixes",),
        "name_suffix": ("config.name_filters.suffixes",),
        "tag_prefix": ("config.tag_filters.prefixes",),
        "tag_suffix": ("config.tag_filters.suffixes",),
        "custom_extensions": ("custom_extension", "config.custom_extensions"),
        "broker_name": ("broker.name",),
        "broker_type": ("broker.type",),
        "broker_url": ("broker.url",),
        "broker_is_accessible_to_data_engine": ("broker.is_accessible_to_data_engine",),
    },
)
