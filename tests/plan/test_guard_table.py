"""Every guard, put to the pure planner: no server and no files."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import pytest
from support.planning import (
    EMPTY,
    LACKED,
    THEM,
    US,
    altered,
    applied,
    edited,
    element,
    function,
    git,
    holding,
    pipeline,
    plan,
    registry,
    restamped,
    schedule,
    secret,
    unstamped,
)

from dectl.model.address import Address
from dectl.model.cluster.images import ImageResult
from dectl.model.cluster.observed import Observed, State, Status
from dectl.model.files.desired import Desired, IgnoreRule
from dectl.model.files.settings import Requirements
from dectl.model.stamp import NEWER_DECTL
from dectl.plan.change import Action
from dectl.plan.facts import Declarations, Tenant
from dectl.plan.guards.table import GUARDS

FLAGS = {
    "adopt": True,
    "adopt_from": (str(THEM),),
    "overwrite_drift": True,
    "release_hold": True,
    "allow_mass_delete": True,
}
ALLOWS = {"older-commit", "shared-events", "twin", "unpinned"}
F, T, P, S, SPARE = "function/f", "trigger/t", "pipeline/p", "secret/s", "function/spare"
OBJECTS = {
    F: function("f"),
    T: schedule("t"),
    P: pipeline("p", F, T),
    SPARE: function("spare"),
}


def ours(*changed, without=(), **settings):
    """The usual project, in which `changed` objects are added or replace their namesakes."""
    return git(*(each for at, each in OBJECTS.items() if at not in without), *changed, **settings)


def beside_theirs(*uses, cluster=None, **fields):
    return applied(git(pipeline("theirs", *uses, **fields), owner=THEM), cluster or LIVE)


LIVE = applied(ours())
NEW_IMAGE = ours(function("f", image_tag="2"))
NO_SPARE = ours(without=[SPARE])
ROLLED_BACK = applied(ours(), applied(NEW_IMAGE), rollback=True)
RECREATED = applied(ours(), applied(ours(without=[P])), rollback=True)
Q = "pipeline/q"
TWO = applied(ours(pipeline("q", F)))
TWO_NEW = ours(function("f", image_tag="2"), pipeline("q", F))
IMAGE_HELD = holding(TWO, TWO_NEW, P)
NEW_CONTENT = ours(pipeline("p", F, SPARE, T))
CONTENT_HELD = holding(LIVE, NEW_CONTENT, P, image=False)
WITH_HUB = applied(ours(registry("hub", "a.example")))
WITH_SECRET = ours(secret("s"), pipeline("p", F, T, S))
SOURCES_HIDDEN = edited(applied(ours(element("e"))), "trigger/e", source_types=None)
SOURCES_UNKNOWN = restamped(SOURCES_HIDDEN, "trigger/e", digest="")


@dataclass
class Row:
    """`lifted_by` names the flags that are needed together. Without any, no flag is a way out.

    A guard's name stands for `--allow` with that name. The `given` flags belong to the scene.
    """

    guard: str
    when: str
    address: str
    desired: Desired
    cluster: Observed
    lifted_by: set[str] = field(default_factory=set)
    replaced: tuple[str, ...] = ()
    given: dict[str, object] = field(default_factory=dict)

    def change(self, *flags):
        options = {"prune": True} | {flag: FLAGS[flag] for flag in FLAGS.keys() & flags}
        options |= {"allow": tuple(ALLOWS.intersection(flags)), "replace": self.replaced}
        made = plan(self.desired, self.cluster, **options | self.given)
        assert [found for found in made.diagnostics if found.severity == "error"] == []
        return {str(change.address): change for change in made.changes}.get(self.address)


ADOPT, OVERWRITE, RELEASE = {"adopt"}, {"overwrite_drift"}, {"release_hold"}
LATER = applied(ours(commit=LACKED))
LATER_DATED = restamped(LATER, F, committed=1)
STRICT = Requirements(branch="main")
RENAMED = ours(pipeline("q", F, T), without=[P])
STAGING = US._replace(environment="staging")
STAGING_WATCHES = applied(git(element("theirs", name_prefix=["a/"]), owner=STAGING), LIVE)
E = "trigger/e"
HAND_MADE = unstamped(LIVE, P)
HAND_MADE_BEHIND = unstamped(applied(ours(function("f", image_tag="2"), without=[P]), LIVE), P)
NO_PRUNE, ADOPTING = {"prune": False}, {"adopt": True, "overwrite_drift": True}


def deployed_unpinned(cluster):
    """The pipeline as the Web UI makes it, with no revision in its deployment."""
    return edited(cluster, P, manifest=Declarations(ours()).specs[Address.parse(P)]["manifest"])


# fmt: off
BLOCKED = [
    Row("older-commit", "it would undo an update", F,
        replace(NEW_IMAGE, require=STRICT), LATER, {"older-commit"}),
    Row("older-commit", "it would undo a create", SPARE,
        replace(NO_SPARE, require=STRICT), LATER, {"older-commit"}),
    Row("older-commit", "a time was kept, so nothing need be required", F, NEW_IMAGE, LATER_DATED,
        {"older-commit"}),
    Row("older-commit", "it would bring back what was deleted", "function/gone",
        ours(function("gone")), LATER_DATED, {"older-commit"}),
    Row("twin", "the old name stays", Q, RENAMED, LIVE, {"twin"}, given=NO_PRUNE),
    Row("twin", "the old name is protected", Q, replace(RENAMED, protect=(P,)), LIVE, {"twin"}),
    Row("twin", "its function is renamed too", Q,
        ours(function("g", artifact_source="f"), pipeline("q", "function/g", T), without=[P]),
        LIVE, {"twin"}, given=NO_PRUNE),
    Row("shared-events", "another environment watches part of the bucket", E, ours(element("e")),
        STAGING_WATCHES, {"shared-events"}),
    Row("shared-events", "it moves to their prefix", E, ours(element("e", name_prefix=["a/b/"])),
        applied(ours(element("e", name_prefix=["b/"])), STAGING_WATCHES), {"shared-events"}),
    Row("unpinned", "Git has another image", P, NEW_IMAGE, deployed_unpinned(HAND_MADE),
        {"unpinned"}, given=ADOPTING),
    Row("unpinned", "it may run either of two images", P, NEW_IMAGE,
        deployed_unpinned(HAND_MADE_BEHIND), {"unpinned"}, given=ADOPTING),
    *(Row("unowned", f"{at} has no stamp", at, ours(), unstamped(LIVE, at), ADOPT)
      for at in (F, T, P)),
    Row("unowned", "it also differs", F, NEW_IMAGE, unstamped(LIVE, F), ADOPT | OVERWRITE),
    *(Row("other-owner", f"{at} is theirs", at, ours(), restamped(LIVE, at, owner=THEM),
          {"adopt_from"}) for at in (F, T, P)),
    Row("other-owner", "they own it, and it was edited", F, ours(),
        edited(restamped(LIVE, F, owner=THEM), F), {"adopt_from"} | OVERWRITE),
    Row("other-owner", "a third environment owns it", F, ours(),
        restamped(LIVE, F, owner=THEM._replace(environment="test"))),
    Row("other-owner", "a newer dectl stamped it", F, ours(),
        restamped(LIVE, F, owner=NEWER_DECTL)),
    *(Row("drift", f"{at} was edited", at, ours(), edited(LIVE, at), OVERWRITE)
      for at in (F, T, P)),
    Row("drift", "a prune would discard an edit", SPARE, NO_SPARE, edited(LIVE, SPARE),
        OVERWRITE),
    Row("drift", "its digest was made with other rules", F, NEW_IMAGE,
        applied(ours(ignore=(IgnoreRule(F, "description"),))), OVERWRITE),
    Row("drift", "unknown source types would be reset", "trigger/e",
        ours(element("e", description="new")), SOURCES_UNKNOWN, OVERWRITE),
    Row("login", "the host changes", "registry/hub", ours(registry("hub", "b.example")), WITH_HUB),
    Row("shared-secret", "their pipeline names it", S, WITH_SECRET, beside_theirs(F, S), ADOPT),
    Row("shared-secret", "we have sent it to another namespace only", S,
        ours(secret("s"), pipeline("p", F, T, S), pipeline("q", F, S, namespace="other")),
        beside_theirs(F, S, namespace="other", cluster=applied(WITH_SECRET)), ADOPT),
    Row("immutable", "the namespace changes", P,
        ours(pipeline("p", F, T, namespace="other")), LIVE),
    Row("immutable", "the cluster changes", P, ours(),
        edited(LIVE, P, kubernetes_cluster_vrn="vast:dataengine:kubernetes-clusters:old")),
    Row("immutable", "a trigger's type changes", T, ours(element("t")), LIVE),
    Row("unproven", "nothing has run with a hand-made secret", P,
        ours(pipeline("p", F, T, S)), LIVE, replaced=(P,)),
    Row("protected", "its entry is misspelt", SPARE,
        ours(without=[SPARE], protect=("function/spares",)), LIVE),
    Row("protected", "it is listed", SPARE, ours(without=[SPARE], protect=("*/spare",)), LIVE),
    Row("protected", "it was listed when last applied", SPARE, NO_SPARE,
        applied(ours(protect=(SPARE,)))),
    Row("in-use", "our pipeline uses it", F, ours(without=[F]), LIVE),
    Row("in-use", "our pipeline uses the trigger", T, ours(without=[T]), LIVE),
    Row("in-use", "their pipeline uses it", SPARE, NO_SPARE, beside_theirs(SPARE)),
    Row("in-use", "a new pipeline is about to use it", SPARE,
        ours(pipeline("q", SPARE), without=[SPARE]), LIVE),
    Row("in-use", "only a deployed revision uses it", SPARE, NO_SPARE,
        altered(beside_theirs(SPARE), "pipeline/theirs",
                spec=LIVE.objects[Address.parse(P)].spec)),
    Row("in-use", "the pipeline that would let go of it is blocked", F,
        ours(pipeline("p", SPARE, T), without=[F]), edited(LIVE, P), OVERWRITE),
    *(Row("hold", f"Git would redo the release of {at}", at, NEW_IMAGE, ROLLED_BACK, RELEASE)
      for at in (F, P)),
    Row("hold", "a prune would redo the delete that was rolled back", P, ours(without=[P]),
        RECREATED, RELEASE),
    *(Row("hold", f"a held image would go to {at}", at, TWO_NEW, IMAGE_HELD, RELEASE)
      for at in (F, P, Q)),
    Row("hold", "a held image would go to a new pipeline", "pipeline/new",
        ours(function("f", image_tag="2"), pipeline("new", F), pipeline("q", F)), IMAGE_HELD,
        RELEASE),
    Row("hold", "the pipeline on which the image failed is gone", Q,
        ours(function("f", image_tag="2"), pipeline("q", F), without=[P]), IMAGE_HELD, RELEASE),
    Row("hold", "the content has failed here", P, NEW_CONTENT, CONTENT_HELD, RELEASE),
    Row("hold", "only the description of what failed is new", P,
        ours(pipeline("p", F, SPARE, T, description="new")), CONTENT_HELD, RELEASE),
    Row("hold", "it does not say what was undone", F, ours(function("f", description="new")),
        restamped(ROLLED_BACK, F, undone=()), RELEASE),
    Row("hold", "it was also edited", F, NEW_IMAGE, edited(ROLLED_BACK, F),
        RELEASE | OVERWRITE),
    Row("skipped-file", "its name stands in one", SPARE,
        ours(without=[SPARE], skipped_file_with={"spare": "spare.yml.j2"}.get), LIVE),
    *(Row("missing-image", f"the image is {result}", F, NEW_IMAGE, LIVE, given={"images": result})
      for result in (ImageResult.MISSING, ImageResult.TO_BE_BUILT, ImageResult.WRONG_ARCHITECTURE)),
]
PASSED = [
    *(Row("missing-image", f"the image is {result}", F, NEW_IMAGE, LIVE, given={"images": result})
      for result in (ImageResult.PRESENT, ImageResult.UNKNOWN)),
    Row("missing-image", "the image is not new", F, ours(function("f", description="new")), LIVE,
        given={"images": ImageResult.MISSING}),
    Row("older-commit", "no time was kept, and nothing is required", F, NEW_IMAGE, LATER),
    Row("older-commit", "the dated commit is an ancestor", F, NEW_IMAGE,
        restamped(applied(ours(commit="c" * 12)), F, committed=1)),
    Row("twin", "the old name is pruned", Q, RENAMED, LIVE),
    Row("twin", "both are declared", Q, ours(pipeline("q", F, T)), LIVE, given=NO_PRUNE),
    Row("twin", "it runs another function", Q, ours(pipeline("q", SPARE, T), without=[P]), LIVE,
        given=NO_PRUNE),
    Row("twin", "the other is another project's", P, ours(),
        beside_theirs(F, T, cluster=applied(ours(without=[P])))),
    Row("shared-events", "it has its own bucket", E, ours(element("e", source_bucket="own")),
        STAGING_WATCHES),
    Row("shared-events", "it has its own prefix", E, ours(element("e", name_prefix=["b/"])),
        STAGING_WATCHES),
    Row("shared-events", "another project watches the bucket", E, ours(element("e")),
        applied(git(element("theirs"), owner=THEM), LIVE)),
    Row("shared-events", "it shared them before", E, ours(element("e", description="new")),
        applied(ours(element("e")), STAGING_WATCHES, allow=("shared-events",))),
    Row("unpinned", "its function has only had Git's image", P, ours(),
        deployed_unpinned(HAND_MADE), given=ADOPTING),
    Row("unpinned", "the plan shows both images, and the flag chooses", P, NEW_IMAGE, HAND_MADE,
        given=ADOPTING),
    Row("unpinned", "it is ours already", P, NEW_IMAGE, deployed_unpinned(LIVE), given=ADOPTING),
    Row("older-commit", "the stamped commit is an ancestor", F,
        replace(NEW_IMAGE, require=STRICT), applied(ours(commit="c" * 12))),
    Row("unowned", "the name is free", F, ours(), EMPTY),
    Row("unowned", "its namesake is being deleted", P, ours(),
        altered(unstamped(LIVE, P), P, status=Status(State.DELETING))),
    Row("other-owner", "we only use their function", P, git(pipeline("p", F)),
        applied(git(function("f"), owner=THEM))),
    Row("drift", "only Git changed", F, NEW_IMAGE, LIVE),
    Row("drift", "Git holds the edit", F, NEW_IMAGE, edited(LIVE, F, image_tag="2")),
    Row("drift", "the edited field is ignored", F,
        replace(NEW_IMAGE, ignore=(IgnoreRule(F, "description"),)),
        edited(applied(ours(ignore=(IgnoreRule(F, "description"),))), F)),
    Row("drift", "the stamp tells the source types", "trigger/e",
        ours(element("e", description="new")), SOURCES_HIDDEN),
    Row("drift", "the file states the source types", "trigger/e",
        ours(element("e", description="new", source_types=["S3"])), SOURCES_UNKNOWN),
    Row("login", "the path changes", "registry/hub",
        ours(registry("hub", "https://a.example/team")), WITH_HUB),
    Row("shared-secret", "nobody else names it", S, WITH_SECRET, beside_theirs(F)),
    Row("shared-secret", "theirs is in another namespace", S, WITH_SECRET,
        beside_theirs(F, S, namespace="other")),
    Row("shared-secret", "we sent it first", S, ours(secret("s", "2"), pipeline("p", F, T, S)),
        beside_theirs(F, S, cluster=applied(WITH_SECRET))),
    Row("immutable", "it moves under a new name", "pipeline/q",
        ours(pipeline("q", F, T, namespace="other"), without=[P]), LIVE),
    Row("unproven", "dectl sends the secret", P, WITH_SECRET, LIVE, replaced=(P,)),
    Row("unproven", "it runs with the secret there", P, ours(pipeline("p", F, T, S)),
        applied(ours(pipeline("p", F, T, S))), replaced=(P,)),
    Row("protected", "a like name is listed, and exists", SPARE,
        ours(function("spares"), without=[SPARE], protect=("function/spares",)), LIVE),
    Row("protected", "it is updated", F, replace(NEW_IMAGE, protect=(F,)),
        applied(ours(protect=(F,)))),
    Row("protected", "it was applied once without", SPARE, NO_SPARE,
        applied(ours(), applied(ours(protect=(SPARE,))))),
    Row("in-use", "its user goes too", F, ours(without=[F, P]), LIVE),
    Row("in-use", "its user lets go", F, ours(pipeline("p", SPARE, T), without=[F]), LIVE),
    Row("in-use", "it is updated", F, NEW_IMAGE, beside_theirs(F)),
    *(Row("hold", f"Git agrees about {at}", at, ours(), ROLLED_BACK) for at in (F, P)),
    Row("hold", "Git no longer has the pipeline", P, ours(without=[P]), ROLLED_BACK),
    *(Row("hold", f"a third image follows the rollback of {at}", at,
          ours(function("f", image_tag="3")), ROLLED_BACK) for at in (F, P)),
    *(Row("hold", f"another image than the held one goes to {at}", at,
          ours(function("f", image_tag="3"), pipeline("q", F)), IMAGE_HELD) for at in (F, P, Q)),
    Row("hold", "the failed pipeline tries the held image with another manifest", P,
        ours(function("f", image_tag="2"), pipeline("p", F, SPARE, T), pipeline("q", F)),
        IMAGE_HELD),
    Row("hold", "the content is another than the one that failed", P,
        ours(pipeline("p", F, SPARE)), CONTENT_HELD),
    Row("hold", "Git agrees, and changes another field", F,
        ours(function("f", description="new")), ROLLED_BACK),
    Row("skipped-file", "another name stands in one", SPARE,
        ours(without=[SPARE], skipped_file_with={"other": "other.yml.j2"}.get), LIVE),
]
# fmt: on


def each_of(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: f"{row.guard}: {row.when}")


def test_every_guard_has_rows():
    assert (
        {row.guard for row in BLOCKED}
        == {row.guard for row in PASSED}
        == {guard.name for guard in GUARDS}
    )


@pytest.mark.parametrize("desired", [ours(), WITH_SECRET])
def test_the_rows_start_from_a_cluster_that_has_converged(desired):
    assert plan(desired, applied(desired), prune=True).changes == ()


@each_of(BLOCKED)
def test_it_blocks_until_its_own_way_out_is_taken(row):
    assert row.change().block.guard == row.guard
    others = (FLAGS.keys() | ALLOWS) - row.lifted_by
    for count in range(len(row.lifted_by) or 1):
        for some in combinations(row.lifted_by, count):
            assert row.change(*some, *others).block, some
    if row.lifted_by:
        assert row.change(*row.lifted_by).block is None


@each_of(PASSED)
def test_it_lets_pass(row):
    assert row.change().block is None


@pytest.mark.parametrize(
    ("named", "hidden", "guard"),
    [
        ([], False, None),
        ([P], False, None),
        (["pipeline/x"], False, "in-use"),
        ([], True, "in-use"),
    ],
)
def test_the_cluster_may_know_of_users_that_we_have_not_seen(named, hidden, guard):
    spare = Address.parse(SPARE)
    users = {spare: frozenset(map(Address.parse, named))}
    tenant = Tenant(LIVE, users, frozenset([spare] if hidden else []))
    (delete,) = plan(NO_SPARE, LIVE, tenant=tenant, prune=True).changes
    block = delete.block
    assert (block and block.guard) == guard


def test_an_older_commit_also_blocks_creates_as_the_later_one_may_have_removed_them():
    made = plan(ours(function("gone"), without=[SPARE], require=STRICT), LATER)
    assert [(str(c.address), c.block.guard) for c in made.changes] == [
        ("function/gone", "older-commit")
    ]


@each_of([row for row in BLOCKED if row.guard != "older-commit" and row.given != NO_PRUNE])
def test_a_blocked_write_holds_up_its_users_and_every_delete_but_nothing_else(row):
    uses = [] if row.change().action is Action.DELETE or row.change().rolls else [row.address]
    pulled = [function("pulled", container_registry="hub")] if row.guard == "login" else []
    uses += [str(each.address) for each in pulled]
    added = git(function("free"), *pulled, pipeline("user", "function/free", *uses))
    desired = replace(row.desired, objects=row.desired.objects | added.objects)
    cluster = applied(git(function("old")), row.cluster)
    made = plan(desired, cluster, prune=True, replace=row.replaced, **row.given)
    stopped = set(map(str, made.stopped_by()))
    blocks_a_write = any(c.block for c in made.changes if c.action is not Action.DELETE)
    assert blocks_a_write or row.change().action is Action.DELETE
    # A new user of a held image is blocked itself, so it need not wait for the function.
    is_held = bool(uses) and row.cluster is IMAGE_HELD
    (user,) = (change for change in made.changes if change.address.name == "user")
    assert (user.block and user.block.guard) == ("hold" if is_held else None)
    assert ("pipeline/user" in stopped) == (bool(uses) and not is_held)
    assert ("function/old" in stopped) == blocks_a_write
    assert "function/free" not in stopped
    assert made.has_work


def test_a_blocked_input_gives_its_pipeline_no_reason_to_roll():
    made = plan(NEW_IMAGE, edited(LIVE, F))
    assert [str(change.address) for change in made.changes] == [F]
    assert not made.has_work


def functions(count, name="f"):
    return [function(f"{name}{number}") for number in range(count)]


@pytest.mark.parametrize(
    ("owned", "declared", "refused"),
    [
        pytest.param(1, [], True, id="nothing is declared"),
        pytest.param(4, functions(1), False, id="3 go"),
        pytest.param(5, functions(1), True, id="4 go"),
        pytest.param(20, functions(14), False, id="30% go"),
        pytest.param(20, functions(13), True, id="35% go"),
        pytest.param(2, functions(2, "new"), False, id="all are renamed"),
        pytest.param(4, functions(4, "new"), True, id="4 are renamed"),
        pytest.param(2, functions(1, "new"), True, id="all go, and fewer come"),
        pytest.param(1, [schedule("t")], True, id="all go, and another kind comes"),
    ],
)
def test_a_mass_delete_refuses_the_whole_plan(owned, declared, refused):
    theirs = applied(git(*functions(20, "theirs"), owner=THEM))
    cluster = applied(git(*functions(owned)), theirs)

    def is_refused(**options):
        found = plan(git(*declared), cluster, **options).diagnostics
        return ("error", "mass-delete") in [(each.severity, each.code) for each in found]

    assert is_refused(prune=True) == refused
    assert is_refused(prune=True, **FLAGS | {"allow_mass_delete": False}) == refused
    assert not is_refused(prune=True, allow_mass_delete=True)
    assert not is_refused()
    assert not is_refused(prune=True, rollback=True)
