"""Decides whether each live object stays, or is forgotten, deleted, moved or replaced."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.naming import file_address, resolve
from dectl.plan.change import Action, PlanOptions, Reason, Why
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import handover, how_to_keep, may_own, removed_entry

_KEPT = Why(Reason.REMOVED, "listed under `removed` with `keep`: it loses its stamps, and stays")
_REMOVED = Why(Reason.REMOVED, "listed under `removed`")
_PRUNED = Why(Reason.UNDECLARED, "owned by this environment and no longer declared")
_DESTROYED = Why(Reason.DESTROY, "owned by this environment")


@dataclass(frozen=True)
class Stays:
    """The object is neither deleted nor forgotten."""

    hint: str = ""
    """For an object that is no longer declared: why it stays, or how to retire it."""


@dataclass(frozen=True)
class Goes:
    """The object is forgotten, deleted or replaced. A move is a delete with a successor."""

    action: Action
    why: Why
    successor: Address | None = None


class Fates:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._desired, self._options = facts, facts.desired, facts.options

    def of(self, live: Live) -> Stays | Goes:
        address, lifecycle = live.address, self._desired.lifecycle
        if address in self._desired.objects:
            why = self.replacements.get(address)
            return Goes(Action.REPLACE, why) if why else Stays()
        if self._options.rollback:
            return Stays("A rollback never deletes.")
        if new := self.moves.get(address):
            state = "Ready" if new.kind is Kind.PIPELINE else "used in its place"
            return Goes(Action.DELETE, Why(Reason.MOVED, f"goes once {new} is {state}"), new)
        if lifecycle.keeps.get(address):
            return Goes(Action.FORGET, _KEPT)
        if (new := lifecycle.successors.get(address)) and lifecycle.keeps.get(new):
            # Do not forget the old object: it would run beside the next owner's new one.
            return Stays(
                f"It missed its move to {new}, which is listed with `keep`, so it is not deleted.\n"
                f"Stop owning it with {how_to_keep(address, self._facts)}.\n"
                "To delete it, take its entry out of `moved`, and list it under `removed`."
            )
        if lifecycle.destroys_all:
            return Goes(Action.DELETE, _DESTROYED)
        if address in lifecycle.keeps:
            return Goes(Action.DELETE, _REMOVED)
        if code_only := self._code_only_file(address):
            return Stays(
                f"{code_only} has only its code, so it is neither updated nor pruned.\n"
                "If that file lost the keys of its image by mistake, put them back.\n"
                f"Or stop owning it, with {how_to_keep(address, self._facts)}."
            )
        if self._options.prune:
            return Goes(Action.DELETE, _PRUNED)
        return Stays(
            "If it was renamed, list it under `moved`.\n"
            f"If not, delete it with --prune or {removed_entry(address, self._desired.owner)}.\n"
            f"Or stop owning it, with {how_to_keep(address, self._facts)}."
        )

    def _code_only_file(self, address: Address) -> str | None:
        """The file that names this function without an image, which may be a mistake."""
        declared = self._desired.code_only.get(file_address(address, self._desired.owner.prefix))
        return declared.location.file if declared else None

    @cached_property
    def unfinished_moves(self) -> Mapping[Address, Address]:
        """The entries of `moved` whose old name is still on the cluster, whoever owns it."""
        if self._options.rollback:
            return {}
        lifecycle, live = self._desired.lifecycle, self._facts.observed.objects
        return {
            old: new
            for old, new in lifecycle.successors.items()
            if old in live and new in self._desired.objects and not lifecycle.keeps.get(old)
        }

    @cached_property
    def moves(self) -> Mapping[Address, Address]:
        """The unfinished renames that this environment may finish, from old name to new.

        The cluster cannot rename, so each is a create and a delete. The old pipeline may be one
        that the same apply adopts.
        """
        return {
            old: new
            for old, new in self.unfinished_moves.items()
            if old in self._facts.owned or (old.kind is Kind.PIPELINE and self._adopts(old, new))
        }

    @cached_property
    def former_names(self) -> Mapping[Address, Address]:
        return {new: old for old, new in self.moves.items()}

    @cached_property
    def replacements(self) -> Mapping[Address, Why]:
        """What `--replace` deletes and creates again: the named objects, and our users of them.

        The cluster refuses to delete what a pipeline uses, or lets the pipeline break.
        """
        facts, existing = self._facts, self._facts.observed.existing
        named = resolve(self._options.replace, self._desired.objects, self._desired.owner.prefix)
        if not (asked := set(filter(existing, named))):
            return {}
        users = {
            address: Why(Reason.REPLACE, f"uses {min(used)}, which is replaced")
            for address, uses in facts.declarations.uses.items()
            if address in facts.owned and (live := existing(address))
            if (used := asked & uses & live.uses)
        }
        return users | dict.fromkeys(asked, Why(Reason.REPLACE, "--replace asks for it"))

    def _adopts(self, old: Address, new: Address) -> bool:
        """Whether `adopt` claims the old pipeline of a move.

        An entry with the wrong `from` counts too. The move is then blocked, which is better than
        leaving the old pipeline beside the new one.
        """
        live = self._facts.observed.objects
        if new not in live and handover(self._desired, old):
            return True
        return may_own(live[old], self._desired, PlanOptions())
