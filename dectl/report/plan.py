"""A plan, for review."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dectl.model.address import Address, Kind, listed
from dectl.model.results import FieldChange
from dectl.plan.change import Action, Block, Change, Reason
from dectl.plan.plan import Plan
from dectl.report.fields import field_json, field_lines
from dectl.report.lines import Line, Style, counted

if TYPE_CHECKING:
    from dectl.report.markdown import Page

_MARKS = {
    Action.CREATE: ("+", Style.GREEN),
    Action.UPDATE: ("~", Style.YELLOW),
    Action.DEPLOY: (">", Style.CYAN),
    Action.VERIFY: ("?", Style.CYAN),
    Action.REPLACE: ("-/+", Style.RED),
    Action.FORGET: (".", Style.CYAN),
    Action.DELETE: ("-", Style.RED),
}
_LONGEST_OPEN_LIST = 20


@dataclass(frozen=True)
class PlanView:
    plan: Plan

    def text(self) -> Iterator[Line]:
        stopped = self.plan.stopped_by()
        for change in self.plan.changes:
            yield from change_lines(change, stopped.get(change.address), self._wave(change))
            yield Line()
        if waves := _wave_lines(self.plan):
            yield from map(Line, (*waves, ""))
        yield Line(summary(self.plan), Style.BOLD)

    def json(self) -> dict[str, Any]:
        stopped = self.plan.stopped_by()
        commit, wave_of = self.plan.desired.commit, self.plan.waves.number.get
        return {
            "commit": commit and str(commit),
            "changes": [
                change_json(c, stopped.get(c.address)) | {"wave": wave_of(c.address)}
                for c in self.plan.changes
            ],
            "summary": summary(self.plan),
        }

    def page(self) -> "Page":
        from dectl.report.markdown import Section

        page = changes_page(summary(self.plan), self.plan.changes, self.plan.stopped_by())
        return replace(page, sections=(*page.sections, Section("Waves", _wave_lines(self.plan))))

    def _wave(self, change: Change) -> int | None:
        waves = self.plan.waves
        return waves.number.get(change.address) if len(waves.members) > 1 else None


def _wave_lines(plan: Plan) -> list[str]:
    waves = plan.waves.members
    only_verified = {change.address for change in plan.changes if change.action is Action.VERIFY}
    return [
        f"Wave {number} of {len(waves)}: {_wave_members(members, only_verified)}"
        for number, members in enumerate(waves if len(waves) > 1 else (), 1)
    ]


def _wave_members(members: Sequence[Address], only_verified: Collection[Address]) -> str:
    groups = {
        " (verified only, not deployed again)": [
            address for address in members if address in only_verified
        ],
        "": [address for address in members if address not in only_verified],
    }
    return "; ".join(listed(addresses) + note for note, addresses in groups.items() if addresses)


def changes_page(
    totals: str, changes: Sequence[Change], stopped: Mapping[Address, Address]
) -> "Page":
    """Deletions and blocked objects first, then the name of every other, then their detail."""
    from dectl.report.markdown import Page, Section, texts
    from dectl.report.mermaid import Flow, flowchart

    unblocked = {change.address for change in changes if not change.block}

    def names(group: Sequence[Change]) -> list[str]:
        return [
            next(change_lines(change)).text + (" (skipped)" if change.address in stopped else "")
            for change in group
        ]

    def detail(change: Change) -> Section:
        _, *lines = texts(change_lines(change, stopped.get(change.address)))
        edited = {field.path[1:3] for field in change.fields if field.path[0] == "manifest"}
        before = change.live.spec if change.live else None
        after = change.write.spec if change.write else None
        is_drawn = change.address.kind is Kind.PIPELINE and change.action is not Action.FORGET
        return Section(
            headline(change) + (" (blocked)" if change.block else ""),
            # A diff is coloured by its first column.
            [re.sub(r"^ {4}(?:([-+~]) )?", lambda m: f"{m[1] or ' '} ", line) for line in lines],
            subject=str(change.address),
            graph=flowchart(Flow(before, after, edited, unblocked)) if is_drawn else (),
            language="diff",
            folded=True,
        )

    deleted = [change for change in changes if change.deletes and not change.block]
    blocked = [change for change in changes if change.block]
    others = [change for change in changes if not (change.deletes or change.block)]
    reasons = [
        line
        for change, name in zip(blocked, names(blocked), strict=True)
        if change.block
        for line in (name, f"    {change.block.why}.", f"    {change.block.way_out}")
    ]
    sections = [
        Section("Deletions", names(deleted), language="diff", count=len(deleted)),
        Section("Blocked", reasons, brief=names(blocked), language="diff", count=len(blocked)),
        Section(
            "Changes",
            names(others),
            language="diff",
            folded=len(others) > _LONGEST_OPEN_LIST,
            count=len(others),
        ),
    ]
    return Page(totals, sections, [detail(change) for change in (*blocked, *others, *deleted)])


def headline(change: Change) -> str:
    if change.rolls and not change.keeps_content:
        return f"{change.action}, then deploy"
    if change.adds_revision and change.action is Action.UPDATE:
        return "update, with a new revision"
    if change.moved_to:
        return f"{change.action}, moved to {change.moved_to}"
    return change.action


def fields_to_show(change: Change) -> list[FieldChange]:
    return [field for field in change.fields if not _is_redundant(field, change)]


def _is_redundant(field: FieldChange, change: Change) -> bool:
    """Whether a field is a fingerprint that says no more than the reason or a changed pin does."""
    if field.path[0] != "inputs":
        return False
    moves_pin = any(other.after_note for other in change.fields)
    is_function = field.path[1].startswith(f"{Kind.FUNCTION}/")
    return change.reason_code is Reason.FOLLOWS or (is_function and moves_pin)


def block_lines(block: Block) -> Iterator[Line]:
    yield Line(f"    Blocked: {block.why}.", Style.RED)
    yield Line(f"    {block.way_out}")


def change_lines(
    change: Change, stopped_by: Address | None = None, wave: int | None = None
) -> Iterator[Line]:
    mark, style = ("!", Style.RED) if change.block else _MARKS[change.action]
    blocked = " (blocked)" if change.block else ""
    turn = f", in wave {wave}" if wave else ""
    yield Line(f"{mark} {change.address}: {headline(change)}{turn}{blocked}", style)
    yield Line(f"    {change.reason}", Style.DIM)
    for field in fields_to_show(change):
        yield from field_lines(field)
    if change.unchanged:
        yield Line(f"    ({counted(change.unchanged, 'field')} unchanged)", Style.DIM)
    for pin in change.new_images:
        added = f"Adds a revision of {pin.function} for {pin.image.image_tag}"
        yield Line(f"    {added}, then one that keeps the function's own image the latest.")
    for check in change.images:
        if check.is_to_be_built and not change.block:
            yield Line(f"    To be built: {check.name}", Style.CYAN)
        if check.problem:
            yield Line(f"    Note: {check.doubt}.", Style.YELLOW)
    if change.rolls and change.deletes:
        yield Line("    It is deleted first, and handles no events until Ready again.", Style.RED)
    if change.shared_with:
        yield Line(f"    Also used by {', '.join(change.shared_with)}.", Style.YELLOW)
    if change.block:
        yield from block_lines(change.block)
    if stopped_by:
        yield Line(f"    Skipped for as long as {stopped_by} is blocked.", Style.RED)


def change_json(change: Change, stopped_by: Address | None = None) -> dict[str, Any]:
    images = [{"image": check.name, "result": check.result} for check in change.images]
    return {
        "address": str(change.address),
        "action": change.action,
        "reason": change.reason,
        "reason_code": change.reason_code,
        "blocked_by": change.block.guard if change.block else None,
        "way_out": change.block.way_out if change.block else None,
        "skipped_for": stopped_by and str(stopped_by),
        "moved_to": change.moved_to and str(change.moved_to),
        "also_used_by": change.shared_with,
        "new_revisions": [
            {"function": str(pin.function), "image_tag": pin.image.image_tag}
            for pin in change.new_images
        ],
        "fields": [field_json(field) for field in change.fields],
        **({"images": images} if images else {}),
    }


def summary(plan: Plan) -> str:
    if not plan.changes and plan.desired.lifecycle.destroys_all and not plan.facts.owned:
        return f"No changes. {plan.desired.owner} owns no objects on the cluster."
    if not plan.changes and not plan.desired.objects:
        return "No changes."
    if not plan.changes:
        is_partial = plan.options.targets or plan.options.excludes
        what = "What was selected" if is_partial else "The cluster"
        source = plan.desired.commit if plan.options.rollback else "Git"
        return f"No changes. {what} matches {source}."
    stopped = plan.stopped_by()
    going = [c for c in plan.changes if not c.block and c.address not in stopped]
    actions = Counter(change.action for change in going)
    parts = [f"{actions[action]} to {action}" for action in Action if actions[action]]
    held_up = {"blocked": len(plan.changes) - len(going) - len(stopped), "skipped": len(stopped)}
    parts += [f"{number} {word}" for word, number in held_up.items() if number]
    sentences = [f"Plan: {', '.join(parts)}."]
    if plan.to_be_built:
        sentences.append(f"{counted(len(plan.to_be_built), 'image')} to be built first.")
    rolling = sum(change.rolls for change in going)
    if deployed := rolling - actions[Action.VERIFY]:
        sentences.append(f"{counted(deployed, 'pipeline')} will roll.")
    if rolling and plan.verify:
        # A witness passes at once if it has had enough events already.
        looked_at = {change.address for change in going if change.action is Action.VERIFY}
        most = "up to " if looked_at & plan.waves.witnessed_images.keys() else ""
        sentences.append(f"Each pipeline will be verified for {most}{plan.verify.seconds:g}s.")
    return " ".join(sentences)
