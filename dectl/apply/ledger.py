"""Updates the owner's record during a run: what is held, and what is unverified.

The record (`model/record.py`) is opened before the first release. From then on, every pipeline that
is saved counts as unverified, even if the run is killed. Closing the record lists only the
pipelines that did not pass.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from dectl.apply.revisions import Revisions
from dectl.apply.writer import Writer
from dectl.backend.protocol import Verifies
from dectl.model.address import Address, Kind
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live
from dectl.model.record import Cause, Hold, Record, image_key, name_key
from dectl.model.stamp import DatedCommit, Stamp
from dectl.plan.attempts import Attempt
from dectl.plan.change import Action, Change
from dectl.plan.holds import ActiveHold, with_names
from dectl.plan.plan import Plan

_MOST_LISTED = 20
"""Past this many unverified pipelines, the record keeps one time for them all."""


class Ledger:
    """One run's view of the record. If the backend keeps none, only stamps outlast the run."""

    def __init__(self, plan: Plan, writer: Writer, revisions: Revisions) -> None:
        self._plan, self._facts, self._writer, self._revisions = plan, plan.facts, writer, revisions
        self._lock = threading.RLock()
        self._record = self._stored = plan.facts.record
        """The record as this run wants it, and as the cluster has it."""
        self._is_open = False
        self._started: set[Address] = set()
        self._passed: set[Address] = set()
        self._unverified = {
            address: live
            for address, live in plan.facts.owned.items()
            if live.unverified_since is not None
        }
        self._made: dict[Hold, Attempt] = {}
        """The holds that this run has made, each with the attempt that it forbids."""
        self.has_freed_an_image = False

    @property
    def _new_holds(self) -> tuple[ActiveHold, ...]:
        """The holds that this run has made or renewed, with each image listed once."""
        holds: dict[str, ActiveHold] = {}
        for hold, attempt in self._made.items():
            stored = (h for h in self._record.holds if _is_same_attempt(h, hold))
            active = with_names(next(stored, hold), self._facts, attempt.images.get(hold.image))
            holds.setdefault(hold.image or hold.pipeline, active)
        return tuple(holds.values())

    @property
    def holds(self) -> tuple[ActiveHold, ...]:
        """The holds in force: this run's own, and then the plan's that this run has not ended."""
        new = self._new_holds
        known = {hold.what for hold in new}
        is_over = self._plan.options.rollback or self._plan.options.release_hold
        older = (h for h in self._plan.holds if h.address not in self._passed and not is_over)
        return (*new, *(hold for hold in older if hold.what not in known))

    def where_image_failed(self, change: Change) -> Address | None:
        """Return the pipeline on which an image that this change brings has just failed."""
        arriving = change.attempt.arriving if change.attempt else frozenset()
        for hold in list(self._made):
            if hold.image in arriving and not hold.is_on(change.address):
                return self._facts.pipelines_by_key[hold.pipeline]
        return None

    def begin(self, change: Change) -> None:
        """Note that a pipeline's change starts, and open the record if it is the first release."""
        with self._lock:
            self._started.add(change.address)
            if self._is_open or not self._needs_record(change):
                return
            self._edit(self._opened)
            self._is_open = True
            self._restore_good_images()

    def with_hold_time(self, stamp: Stamp) -> Stamp:
        """Give a rollback's new hold its time, which the planner cannot know."""
        hold = Hold.parse(stamp.attempt)
        if hold is None or hold.since:
            return stamp
        return replace(stamp, attempt=str(replace(hold, since=self._now())))

    def saved(self, change: Change, pipeline: Live) -> None:
        """Note that a release is under way on a pipeline, until it passes or is restored."""
        if is_release(change) and not self._plan.options.rollback:
            self._unverified[pipeline.address] = pipeline

    def drop_pipeline(self, address: Address) -> None:
        """Stop tracking a pipeline, because it was restored, deleted or forgotten."""
        self._unverified.pop(address, None)
        self._passed.discard(address)

    def is_held_for_events(self, change: Change) -> bool:
        """Whether this attempt is held because its events failed. Being Ready does not end that."""
        attempt, options = change.attempt, self._plan.options
        if attempt is None or options.rollback or options.release_hold:
            return False
        return any(
            hold.cause is Cause.EVENTS and hold.is_on(change.address) and attempt.is_held_by(hold)
            for hold in self._record.holds
        )

    def passed(self, change: Change, *, is_verified: bool) -> None:
        """Drop a pipeline's holds, and free the images that it has now passed with."""
        assert change.attempt
        images = change.attempt.images
        with self._lock:
            self._passed.add(change.address)
            if self._plan.options.rollback:
                self._unverified.pop(change.address, None)
                return
            own = [hold for hold in self._record.holds if hold.is_on(change.address)]
            freed = {
                hold.image
                for hold in own
                if hold.image in images and (is_verified or hold.cause is not Cause.EVENTS)
            }
            ended = [hold for hold in own if not hold.image or hold.image in freed]
            if ended:
                self._edit(lambda record: _without(record, ended, freed))
                self.has_freed_an_image |= bool(freed)

    def failed(self, change: Change, cause: Cause, images: Iterable[str]) -> Hold:
        """Hold a pipeline's attempt, and those of its new `images` that others may yet get."""
        attempt, write = change.attempt, change.write
        assert attempt
        assert write
        stamp = change.live.stamp if change.live and attempt.is_repeat else write.stamp
        hold = Hold(
            name_key(change.address),
            attempt.content,
            attempt.secrets,
            cause,
            self._now(),
            stamp.commit if stamp else None,
        )
        if self._plan.options.release_hold and attempt.is_repeat:
            images = ()  # --release-hold lets the image go on in spite of this very failure
        with self._lock:
            held = [image for image in images if not self._works_elsewhere(image, change.address)]
            holds = [_with_image(hold, image, attempt) for image in held] or [hold]
            self._made |= dict.fromkeys(holds, attempt)
            self._edit(lambda old: old.with_holds([*old.holds, *holds]))
            self._restore_good_images()
        return hold

    def close(self, done: Collection[Address], *, is_complete: bool) -> None:
        """Write what is still unverified, and delete the record if nothing is left in it."""
        with self._lock:
            if not self._plan.options.rollback:
                self._free_working_images()
            # With `on_failure: rollback`, a pipeline that has passed stays marked until the whole
            # release has, so that a later run knows to restore it.
            if is_complete or not self._plan.restores_all_on_failure:
                self._unverified = {
                    address: live
                    for address, live in self._unverified.items()
                    if address not in self._passed and not self._is_accepted_unchecked(live)
                }
            if self._plan.destroys_everything and is_complete:
                self._edit(lambda record: Record(record.owner))
            else:
                self._edit(lambda record: self._closed(record, done))

    def may_be_left_unverified(self, address: Address) -> bool:
        """Whether a pipeline has passed, but the record on the cluster is still open."""
        return address in self._passed and self._stored.unverified_from is not None

    def _free_working_images(self) -> None:
        """Free each image that this run held, if enough pipelines have passed with it since."""
        for hold in list(self._made):
            if not hold.image or hold.cause is Cause.ROLLBACK:
                continue
            failed = self._facts.pipelines_by_key[hold.pipeline]
            if self._works_elsewhere(hold.image, failed):
                self._made[hold.content_only()] = self._made.pop(hold)
                self._record = _without(self._record, [], {hold.image})

    def _needs_record(self, change: Change) -> bool:
        """Whether the record has to be open before this change is written."""
        # By default a new pipeline's events are not awaited, so no run can die while it waits.
        is_new = change.attempt is None or change.attempt.predecessor is None
        is_asked_for = self._plan.desired.rollout.verify or self._plan.options.release_hold
        return is_release(change) and bool(is_asked_for or not is_new)

    def _opened(self, record: Record) -> Record:
        """Return the record as it must be before the run's first release or rollback."""
        plan = self._plan
        if plan.options.rollback:
            return record.with_holds([*record.holds, *self._rollback_holds()])
        going = [change for change in plan.changes if change.attempt and not change.block]
        if plan.options.release_hold:
            wanted = {image for c in going if c.attempt for image in c.attempt.images}
            record = _without(record, [h for h in record.holds if h.image in wanted], set())
        # A revision that was saved before this run is deployed without another save.
        unsaved = (c.live for c in going if c.action is Action.DEPLOY and is_release(c))
        record = self._with_unverified(record, [*self._unverified.values(), *filter(None, unsaved)])
        return replace(record, unverified_from=record.unverified_from or self._now())

    def _rollback_holds(self) -> Iterable[Hold]:
        """Yield a hold for each image that this rollback takes from a pipeline."""
        working, now = self._plan.desired.working_images, self._now()
        for change in self._plan.changes:
            hold = change.write and Hold.parse(change.write.stamp.attempt)
            if hold and change.attempt and change.live and not change.block:
                images = self._facts.images_run_by(change.live, saved_too=True)
                left = replace(change.attempt, images=images)
                for image in images.keys() - change.attempt.images.keys() - working:
                    held = _with_image(replace(hold, since=hold.since or now), image, left)
                    self._made[held] = left
                    yield held

    def _closed(self, record: Record, done: Collection[Address]) -> Record:
        applied = _commit_to_record(self._plan, done)
        return replace(self._with_unverified(record, self._unverified.values()), applied=applied)

    def _with_unverified(self, record: Record, pipelines: Collection[Live]) -> Record:
        """Return the record with these pipelines marked as unverified.

        If they are too many to list, it marks every pipeline saved since the earliest of them.
        """
        times = {live.guid: round(live.saved_at or 0, 6) for live in pipelines}
        if len(times) > _MOST_LISTED:
            return replace(record, unverified={}, unverified_from=max(min(times.values()) - 1, 1))
        return replace(record, unverified=times, unverified_from=None)

    def _is_accepted_unchecked(self, live: Live) -> bool:
        """Whether to drop an earlier run's unverified mark, as events are no longer checked."""
        plan = self._plan
        is_off = not (plan.desired.rollout.is_checked or plan.options.rollback)
        return is_off and live.runs_latest and live.address not in self._started

    def _works_elsewhere(self, image: str, failed: Address) -> bool:
        """Whether an image that failed on one pipeline is not to blame, and so need not be held.

        That is so if no pipeline is still waiting for the image, and it runs well on at least as
        many pipelines as it has failed on.
        """
        plan, well = self._plan, set()
        for change in (*plan.changes, *plan.left_out):
            if change.address != failed and change.attempt and image in change.attempt.arriving:
                if change.address not in self._started or plan.restores_all_on_failure:
                    return False
                if change.address in self._passed:
                    well.add(change.address)
        for address, live in self._facts.observed.pipelines_of(plan.desired.owner).items():
            is_untouched = address not in self._started and health_of(live).is_well
            is_well = address != failed and (is_untouched or address in self._passed)
            if is_well and image in self._facts.images_run_by(live):
                well.add(address)
        failures = {hold.pipeline for hold, made in self._made.items() if image in made.arriving}
        return len(well) >= len(failures | {name_key(failed)})

    def _restore_good_images(self) -> None:
        """Give a good latest revision to each function whose image this run has put on hold."""
        held = {hold.image for hold in self._record.holds}
        made = {hold.image for hold in self._made}
        written = {c.address: c.write.spec for c in self._plan.changes if c.write and not c.block}
        for address, live in self._facts.owned.items():
            is_planned = self._plan.options.rollback and address in written
            latest = written.get(address, live.spec)
            if address.kind is Kind.FUNCTION and image_key(latest) in made and not is_planned:
                self._revisions.restore_good_image(address, held)

    def _now(self) -> int:
        backend = self._writer.backend
        return int(backend.cluster_time()) if isinstance(backend, Verifies) else 0

    def _edit(self, edit: Callable[[Record], Record]) -> None:
        """Change the record here and on the cluster. The lease keeps other writers away."""
        self._record = edit(self._record)
        backend = self._writer.backend
        if isinstance(backend, Verifies) and not self._record.says_the_same_as(self._stored):
            record = replace(self._record, place=self._record.place or self._plan.lease_place)
            self._stored = self._writer.save_record(backend, record)


def is_release(change: Change) -> bool:
    """Whether a change brings content that has not passed yet. A redeploy does not."""
    if not change.keeps_content or change.live is None:
        return True
    health = health_of(change.live)
    return health.is_behind or health.is_unverified


def _commit_to_record(plan: Plan, done: Collection[Address]) -> DatedCommit | None:
    """Return the last applied commit once the `done` changes are made, or None if stamps show it.

    Stamps do not show it after an apply that only deletes, or after a rollback.
    """
    facts, commit = plan.facts, plan.desired.commit
    changed = [c for c in plan.changes if c.address in done and not c.keeps_content]
    if not changed:
        return facts.record.applied
    ours = DatedCommit(facts.commit_time, commit.sha[:12]) if commit and facts.commit_time else None
    gone = {change.address for change in changed}
    stamps = (live.stamp for address, live in facts.owned.items() if address not in gone)
    stamped = [stamp.dated_commit for stamp in stamps if stamp]
    if any(change.write for change in changed):
        stamped.append(ours)
    last = ours or (facts.last_applied if plan.options.rollback else facts.record.applied)
    return None if last == max(filter(None, stamped), default=None) else last


def _with_image(hold: Hold, image: str, attempt: Attempt) -> Hold:
    return replace(hold, image=image, function=name_key(attempt.images[image].function))


def _is_same_attempt(one: Hold, other: Hold) -> bool:
    return (one.pipeline, one.content, one.image) == (other.pipeline, other.content, other.image)


def _without(record: Record, ended: Collection[Hold], freed: Collection[str]) -> Record:
    """Drop the `ended` holds. Any other hold on a `freed` image then holds only its content."""
    kept = (hold for hold in record.holds if hold not in ended)
    return record.with_holds(hold.content_only() if hold.image in freed else hold for hold in kept)
