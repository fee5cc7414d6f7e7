"""Who may log in, and how the simulated cluster behaves."""

from dataclasses import dataclass, field
from enum import StrEnum

from dectl.simulator.odd_answers import OddAnswer

TENANT = "sim"


@dataclass(frozen=True)
class Credentials:
    """What the simulator accepts; None turns that way of logging in off."""

    username: str | None = "sim"
    password: str | None = field(default="sim", repr=False)
    token: str | None = field(default="sim", repr=False)
    cluster_admin: bool = False
    """Whether the user belongs to no tenant, and so cannot log in to one."""


class Switch(StrEnum):
    """A way in which a real cluster may differ from the simulator, since nobody documents it."""

    # Lists and answers
    REVISION_FILTERS_IGNORED = "revision-filters-ignored"
    LIST_FILTERS_IGNORED = "list-filters-ignored"
    NEWEST_FIRST = "newest-first"
    TRAILING_CURSOR = "trailing-cursor"
    EMPTY_WRITE_ANSWERS = "empty-write-answers"
    API_TOKENS_REFUSED = "api-tokens-refused"
    LONG_TAGS_REFUSED = "long-tags-refused"
    # Manifests
    PARTIAL_RESOURCES_KEPT = "partial-resources-kept"
    QUANTITIES_NORMALISED = "quantities-normalised"
    LISTS_REORDERED = "lists-reordered"
    NULLS_AND_EXTRA_FIELDS = "nulls-and-extra-fields"
    EMPTY_CONFIG_IGNORED = "empty-config-ignored"
    # Rollouts
    DEPLOYED_NEVER_CLEARED = "deployed-never-cleared"
    DEPLOYED_ONCE_READY = "deployed-once-ready"
    DEPLOY_DATES_REVISION = "deploy-dates-revision"
    FAILED_DEPLOY_STOPS_OLD = "failed-deploy-stops-old"
    UNPINNED_SKIPS_UNPUBLISHED = "unpinned-skips-unpublished"
    STALE_STATUS = "stale-status"
    TRANSIENT_ERROR = "transient-error"
    FALSE_ERROR = "false-error"
    REASON_QUOTES_SECRETS = "reason-quotes-secrets"
    # Functions
    FUNCTION_PUT_KEEPS_OMITTED = "function-put-keeps-omitted"
    FUNCTION_PUT_DOES_NOT_PUBLISH = "function-put-does-not-publish"
    FUNCTION_PUT_SHOWS_OLD_REVISION = "function-put-shows-old-revision"
    NO_FLAT_FUNCTION_REVISIONS = "no-flat-function-revisions"
    # Triggers, secrets and deletes
    TRIGGER_CONFIG_AS_STRING = "trigger-config-as-string"
    TRIGGER_SOURCE_AT_TOP_LEVEL = "trigger-source-at-top-level"
    TRIGGER_SOURCE_IMMUTABLE = "trigger-source-immutable"
    SECRET_KEYS_MERGED = "secret-keys-merged"
    DELETE_IN_USE_REFUSED = "delete-in-use-refused"
    TRIGGER_PUT_KEEPS_OMITTED = "trigger-put-keeps-omitted"
    SOURCE_TYPES_NEVER_LISTED = "source-types-never-listed"
    NO_LINKED = "no-linked"
    COLLEAGUES_OBJECTS_HIDDEN = "colleagues-objects-hidden"
    # Registries
    NO_REGISTRY_PATCH = "no-registry-patch"
    REGISTRY_PATCH_REFUSES_NAME = "registry-patch-refuses-name"
    # Telemetry
    TRACE_TREE_NESTED = "trace-tree-nested"
    UNKNOWN_TRACE_EMPTY = "unknown-trace-empty"
    RETRIED_TRACE_STAYS_ERROR = "retried-trace-stays-error"
    LATE_TRACE_ROWS = "late-trace-rows"
    TRACE_DATED_AHEAD = "trace-dated-ahead"
    NO_TRACE_TYPE = "no-trace-type"
    TRACE_TYPE_CAPITALISED = "trace-type-capitalised"
    PIPELINE_NAME_LITERAL = "pipeline-name-literal"
    NO_SPAN_ATTRIBUTES = "no-span-attributes"
    METRIC_ROWS_WITH_COUNT = "metric-rows-with-count"
    METRIC_COLUMNS_RENAMED = "metric-columns-renamed"
    ODD_METRIC_NAMES_REFUSED = "odd-metric-names-refused"
    # The broker
    CLIENT_RECORDS_IGNORED = "client-records-ignored"
    REDELIVERY_HAS_OWN_TRACE = "redelivery-has-own-trace"


@dataclass(frozen=True)
class Settings:
    """Timing, limits, switches and faults; none of them is stored in the database."""

    latency_ms: float = 0
    rollout_seconds: float = 0.3
    token_seconds: float = 3600
    max_page: int = 1000
    switches: frozenset[Switch] = frozenset()
    fail_requests: frozenset[int] = frozenset()
    """The requests that fail and change nothing, counting from 1, logins included."""
    fail_routes: frozenset[str] = frozenset()
    """The requests that always fail, each as a method and the start of a path: `GET functions/`."""
    lose_answers: frozenset[int] = frozenset()
    """The writes that are stored and then answered with an error, counting stored ones from 1."""
    fault_status: int = 500
    fault_html: bool = False
    retry_after: int | None = None
    fault_answer: OddAnswer | None = None
    """What those requests get in the place of an error."""
