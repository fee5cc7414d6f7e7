"""How each change of a run has ended, and what that means for the changes that wait for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from dectl.apply.poller import Stopped
from dectl.apply.restoring import Restored
from dectl.apply.rollout import TimedOut
from dectl.model.address import Address, Kind, in_write_order, listed
from dectl.model.diagnostics import DectlError
from dectl.model.results import Outcome, Result
from dectl.plan.change import Action, Block, Change
from dectl.plan.plan import Group, Plan

_RESULTS = {TimedOut: Result.TIMED_OUT, Stopped: Result.INTERRUPTED}


class Outcomes(Mapping[Address, Outcome]):
    """The outcomes so far, by address. Only the scheduling thread changes them."""

    def __init__(self, plan: Plan, say: Callable[[Address, str, Result], None]) -> None:
        self._plan, self._say = plan, say
        # Blocked changes are not reported here: the plan has shown them, and the summary will.
        self._ended = {c.address: blocked(c, c.block) for c in plan.changes if c.block}
        self._open: dict[Group, list[Address]] = {}
        self._failures: dict[Group, Address | None] = {}

    def __getitem__(self, address: Address) -> Outcome:
        return self._ended[address]

    def __contains__(self, address: object) -> bool:
        return address in self._ended

    def __iter__(self) -> Iterator[Address]:
        return iter(self._ended)

    def __len__(self) -> int:
        return len(self._ended)

    def done(self) -> set[Address]:
        return {a for a, outcome in self._ended.items() if outcome.result is Result.DONE}

    def in_plan_order(self) -> tuple[Outcome, ...]:
        """Return an outcome for each change, and then those of objects that had no change."""
        planned = [change.address for change in self._plan.changes]
        return tuple(
            self._ended.get(address)
            or Outcome(address, Result.NOT_STARTED, "the run stopped first")
            for address in (*planned, *sorted(self._ended.keys() - planned))
        )

    def finish(self, outcome: Outcome) -> None:
        """Keep and report an outcome, unless its object has one already."""
        if outcome.address in self._ended:
            return
        self._ended[outcome.address] = outcome
        # A line for each skipped pipeline of a fleet would bury the failure. The summary has them.
        if not (outcome.skipped_for and outcome.address in self._plan.waves.number):
            self._say(outcome.address, outcome.message, outcome.result)

    def reopen(self, address: Address) -> Outcome | None:
        """Remove and return the outcome of a pipeline that is about to be restored."""
        return self._ended.pop(address, None)

    def fail_afterwards(self, address: Address, failure: DectlError) -> None:
        """Turn an outcome into a failure, and keep what it said."""
        message = f"{self._ended[address].message}, but {failure}"
        self._ended[address] = replace(failed(address, failure), message=message)

    def has_ended(self, group: Group) -> bool:
        """Whether every change of a group has an outcome. Each member is looked up only once."""
        if group not in self._open:
            self._open[group] = list(group)
        members = self._open[group]
        while members and members[-1] in self._ended:
            members.pop()
        return not members

    def skip_if_stopped(self, change: Change) -> bool:
        """Skip a change if one that it waits for has ended badly, and return whether one has."""
        address = change.address
        words = "kept because of" if change.action is Action.DELETE else "needs"
        needed, *earlier = map(self._failure_in, self._plan.waits_for[address])
        if self.skip_after(address, filter(None, [needed]), words):
            return True
        wave = self._plan.waves.number.get(address)
        return self.skip_after(address, filter(None, earlier), f"wave {wave} waits for")

    def skip_after(self, address: Address, others: Iterable[Address], words: str) -> bool:
        """Skip a change if one of `others` has ended badly, and return whether one has."""
        for other in others:
            if (ended := self._ended.get(other)) and ended.result is not Result.DONE:
                message = f"{words} {other} ({ended.result})"
                self.finish(Outcome(address, Result.SKIPPED, message, skipped_for=other))
                return True
        return False

    def settle_secrets(self, has_sent: Callable[[Address], bool]) -> None:
        """Give each secret its outcome. It follows from the pipelines that send it."""
        changes = {change.address: change for change in self._plan.changes}
        for address in changes.keys() - self._ended.keys():
            if address.kind is not Kind.SECRET or changes[address].deletes:
                continue
            users = [c.address for c in self._plan.changes if address in c.needs]
            done = self.done()
            behind = [str(user) for user in users if user not in done]
            if not behind:
                self.finish(Outcome(address, Result.DONE, "sent"))
            elif has_sent(address):
                message = f"sent, but not rolled out to {listed(behind)}"
                self.finish(Outcome(address, Result.DONE, message))
            else:
                self.skip_after(address, users, "goes with")

    def _failure_in(self, group: Group) -> Address | None:
        """Return the first change of a group that did not succeed, if any.

        For a pipeline that was skipped in its wave, return the change that it was skipped for.
        """
        if group not in self._failures:
            causes = []
            for outcome in filter(None, map(self._ended.get, group)):
                if outcome.skipped_for and outcome.address in self._plan.waves.number:
                    causes.append(outcome.skipped_for)
                elif outcome.result is not Result.DONE:
                    causes.append(outcome.address)
            self._failures[group] = min(causes, key=in_write_order, default=None)
        return self._failures[group]


def blocked(change: Change, block: Block) -> Outcome:
    return Outcome(change.address, Result.BLOCKED, block.why, block.guard)


def failed(address: Address, failure: DectlError) -> Outcome:
    result, first = _RESULTS.get(type(failure), Result.FAILED), failure.diagnostics[0]
    return Outcome(address, result, str(failure), first.code, hint=first.hint)


def after_restoring(address: Address, was: Outcome | None, restored: Restored | None) -> Outcome:
    """Return a pipeline's outcome once it is restored. `was` is its outcome until then."""
    if restored is None:
        return was or Outcome(address, Result.DONE, "its manifest is as it was")
    if was and was.result is not Result.DONE:
        return replace(was, message=f"{was.message}; {restored}")
    result, code = (Result.ROLLED_BACK, None) if restored.is_back else (Result.FAILED, "rollout")
    return Outcome(address, result, restored.detail, code, verified=was.verified if was else None)
