"""The table of guards. To add a guard, write its function and give it a row here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from dectl.model.address import Address, Kind
from dectl.plan.change import Allowable, Block, Change, in_order
from dectl.plan.changes.secrets import secrets_to_send
from dectl.plan.facts import Facts
from dectl.plan.guards import (
    adoption,
    content,
    events,
    holds,
    images,
    logins,
    older_commit,
    ownership,
    usage,
)
from dectl.plan.guards.context import Context
from dectl.plan.lifecycle.entries import with_adoptions

_ALLOWABLE = frozenset(Allowable)


def _nothing(change: Change, facts: Facts) -> bool:
    return False


def _adopt(change: Change, facts: Facts) -> bool:
    return with_adoptions(facts.options, facts.desired, change.address).adopt


def _overwrite_drift(change: Change, facts: Facts) -> bool:
    return facts.options.overwrite_drift


def _release_hold(change: Change, facts: Facts) -> bool:
    return facts.options.release_hold or facts.options.rollback


@dataclass(frozen=True)
class Guard:
    name: str
    """The name that a blocked change reports as `blocked_by`."""
    check: Callable[[Change, Context], Block | None]
    lifted_by: Callable[[Change, Facts], bool] = _nothing
    whole_plan: bool = False
    """Whether the guard looks at other changes too, and so runs only once all are known."""

    @property
    def is_allowable(self) -> bool:
        return self.name in _ALLOWABLE


GUARDS = (
    Guard("older-commit", older_commit.undoes_later_work, whole_plan=True),
    Guard("unowned", ownership.unstamped, _adopt),
    Guard("other-owner", ownership.other_owner),
    Guard("drift", ownership.unstamped_and_different, _overwrite_drift),
    Guard("in-use", usage.in_use, whole_plan=True),
    Guard("skipped-file", ownership.named_in_skipped_file),
    Guard("protected", ownership.protected),
    Guard("protected", ownership.nearly_protected),
    Guard("immutable", content.immutable),
    Guard("login", logins.login_to_other_host),
    Guard("unproven", content.unproven_secret),
    Guard("hold", holds.rolled_back, _release_hold),
    Guard("hold", holds.undone_attempt, _release_hold),
    Guard("hold", holds.held_image, _release_hold),
    Guard("drift", content.edited, _overwrite_drift),
    Guard("drift", content.resets_source_types, _overwrite_drift),
    Guard("drift", content.cannot_be_saved_unchanged),
    Guard("missing-image", images.missing_image),
    Guard("shared-secret", usage.shared_secret, _adopt, whole_plan=True),
    Guard("unpinned", adoption.unpinned, whole_plan=True),
    Guard("twin", events.twin, whole_plan=True),
    Guard("shared-events", events.shared_events, whole_plan=True),
)
"""In order of precedence: the first guard that blocks a change is the one that is shown."""

_OF_ONE_CHANGE = [guard for guard in GUARDS if not guard.whole_plan]


def guard_each(changes: Iterable[Change], facts: Facts) -> dict[Address, Change]:
    """Apply the guards that need nothing but the change itself."""
    context = Context(facts)
    return {change.address: _guarded(change, context, _OF_ONE_CHANGE) for change in changes}


def guard_together(drafted: Sequence[Change], facts: Facts) -> tuple[Change, ...]:
    """Apply every guard to a whole plan, and return its changes in order.

    A pipeline's delete comes first, since one that is blocked may leave a twin. Then users
    come before what they use, since a blocked pipeline keeps its function in use and sends
    no secret, and a blocked function keeps its registry in use.
    """
    changes = {change.address: change for change in drafted}

    def guard(is_due: Callable[[Change], bool]) -> None:
        context = Context(facts, dict(changes))
        for change in context.changes.values():
            if is_due(change):
                guarded = _guarded(change, context, GUARDS)
                changes[change.address] = usage.with_other_users(guarded, context)

    guard(lambda change: change.address.kind is Kind.PIPELINE and change.disowns)
    guard(lambda change: change.rolls)
    changes = secrets_to_send(changes, facts)
    guard(lambda change: change.address.kind in (Kind.FUNCTION, Kind.TRIGGER, Kind.SECRET))
    guard(lambda change: change.address.kind is Kind.REGISTRY)
    return in_order([c for c in changes.values() if c.block or _is_compared(c, facts)])


def _guarded(change: Change, context: Context, guards: Sequence[Guard]) -> Change:
    for guard in guards:
        if guard.is_allowable and guard.name in context.facts.options.allow:
            continue
        if (block := guard.check(change, context)) and not guard.lifted_by(change, context.facts):
            way_out = block.way_out + (_how_to_allow(guard) if guard.is_allowable else "")
            return replace(change, block=Block(block.why, way_out, guard.name))
    return change


def _how_to_allow(guard: Guard) -> str:
    entry = f"`allow: [{guard.name}]`"
    return f" To go ahead anyway, use --allow {guard.name}, or {entry} in the environment."


def _is_compared(change: Change, facts: Facts) -> bool:
    """Whether the plan could compare the object. False only for a secret without its value."""
    return change.address.kind is not Kind.SECRET or change.address in facts.fingerprints
