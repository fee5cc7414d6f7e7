"""A clone that is behind cannot undo a colleague's work, and ordinary work needs no flag."""

import shutil

import pytest
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.team import Team
from support.tenant import blocks
from support.ways_out import paste_command, way_out


@pytest.fixture
def team(world):
    declare_fleet(world, 2)
    with world.document("dectl.yaml") as project:
        project["environments"]["local"]["prune"] = True
    team = Team(world)
    team.clone()
    world.apply()
    return team


def fix_and_add(world):
    release(world, "1.1")
    declare_pipeline(world, "theirs")


def only_delete(world):
    world.remove("pipelines/scans-02.yaml")


@pytest.mark.parametrize("work", [fix_and_add, only_delete])
@pytest.mark.parametrize("has_own_commit", [False, True])
@pytest.mark.parametrize("has_fetched", [False, True])
def test_a_stale_clone_changes_nothing_until_it_pulls(
    world, team, work, has_own_commit, has_fetched
):
    stale = team.clone()
    team.clone()
    work(world)
    team.push()
    world.apply()
    world.settle()
    team.enter(stale)
    if has_own_commit:
        declare_pipeline(world, "scans-01", resources={"timeout": 9})
        team.commit()
    if has_fetched:
        world.git("fetch", "--quiet")
    assert set(blocks(world).values()) == {"older-commit"}
    assert world.apply(code=3).wrote == []
    team.git("pull", "--quiet", "--rebase")
    world.apply()


def test_fetching_a_colleagues_revert_does_not_let_a_stale_clone_undo_it(world, team):
    release(world, "1.1")
    team.push()
    world.apply()
    stale = team.clone()
    declare_pipeline(world, "mine")
    team.commit()
    team.clone()
    release(world, "1.0")  # the very files of the first commit
    team.push()
    world.apply()
    team.enter(stale)
    world.git("fetch", "--quiet")
    assert set(blocks(world).values()) == {"older-commit"}


@pytest.mark.parametrize("is_pushed", [False, True])
def test_a_new_branch_from_an_old_main_cannot_undo_main(world, team, is_pushed):
    stale = team.clone()
    team.clone()
    release(world, "1.1")
    team.push()
    world.apply()
    team.enter(stale)
    world.git("switch", "--quiet", "--create", "mine")
    declare_pipeline(world, "mine")
    if is_pushed:
        team.push()
        world.git("fetch", "--quiet")
    else:
        team.commit()
    assert set(blocks(world).values()) == {"older-commit"}
    team.git("pull", "--quiet", "--rebase", "origin", "main")
    world.apply()
    assert set(running(world).values()) == {"1.1"}


def test_files_without_git_cannot_undo_a_commit(world, team):
    old = team.clone()
    shutil.rmtree(old / ".git")
    team.clone()
    release(world, "1.1")
    team.push()
    world.apply()
    team.enter(old)
    assert set(blocks(world).values()) == {"older-commit"}
    world.apply("--allow older-commit")
    assert set(running(world).values()) == {"1.0"}


def test_a_hotfix_that_was_picked_into_main_is_not_missing(world, team):
    mine = team.clone()
    declare_pipeline(world, "mine")
    team.commit()
    team.clone()
    world.git("switch", "--quiet", "--create", "hotfix")
    release(world, "1.1")
    hotfix = team.push()
    world.apply()
    team.enter(mine)
    world.git("fetch", "--quiet")
    team.git("cherry-pick", hotfix)
    world.apply()


def test_a_pushed_commit_may_be_amended_and_applied_before_the_next_push(world, team):
    world.git("switch", "--quiet", "--create", "feature")
    team.push()
    team.commit()
    release(world, "1.1")
    team.push()
    world.apply()
    release(world, "1.2")
    team.commit("--amend")
    world.apply()


def test_a_preview_follows_its_branch_backwards_but_main_stays_guarded(world, team):
    with world.document("dectl.yaml") as project:
        project["environments"]["local"]["name_prefix"] = "pr-{{ pr }}-"
    world.edit("triggers/new-scan.yaml", "source_bucket: scans", "source_bucket: previews")
    team.push()
    for branch, code in [("main", 3), ("feature", 0)]:
        world.git("switch", "--quiet", "--force-create", branch)
        for tag in ("1.1", "1.2"):
            release(world, f"{tag}-{branch}")
            team.push()
        world.apply(f"--var pr={branch}")
        world.git("reset", "--quiet", "--hard", "HEAD~")
        world.apply(f"--var pr={branch}", code=code)


@pytest.mark.parametrize("way", ["rollback", "flag", "setting"])
def test_going_back_on_purpose(world, team, way):
    first = world.git("rev-parse", "HEAD").strip()
    release(world, "1.1")
    team.push()
    world.apply()
    world.git("checkout", "--quiet", first)
    text = way_out(world, "function/ocr", "older-commit")
    if way == "rollback":
        paste_command(world, text, "rollback")
    elif way == "flag":
        world.apply("--allow older-commit")
        declare_pipeline(world, "scans-01", resources={"timeout": 9})
        world.apply()  # the older commit is now the last applied one
    else:
        with world.document("dectl.yaml") as project:
            project["environments"]["local"]["allow"] = ["older-commit"]
        world.apply()
    assert set(running(world).values()) == {"1.0"}


def test_the_embedded_simulator_serves_whatever_is_checked_out(world, team):
    world.backends.clear()
    first = world.git("rev-parse", "HEAD").strip()
    release(world, "1.1")
    team.push()
    world.apply()
    world.git("checkout", "--quiet", first)
    world.apply()


def test_an_odd_environment_name_is_quoted_in_the_way_out(world, team):
    with world.document("dectl.yaml") as project:
        project["environments"] = {"eu-prod": project["environments"]["local"] | {"prune": False}}
        project["default_environment"] = "eu-prod"
        project["vars"] = {"note": "none"}
    world.write(
        "triggers/daily.yaml", 'name: daily\ncron_schedule: 0 3 * * *\ndescription: "{{ note }}"'
    )
    first = team.push()
    options = "--adopt-from fleet/local --var 'note=a b; c'"
    world.apply(options)
    release(world, "1.1")
    team.push()
    world.apply(options)
    world.git("checkout", "--quiet", first)
    paste_command(world, way_out(world, "function/ocr", "older-commit", options), "rollback")


def test_a_team_squashes_force_pushes_and_checks_out_shallowly_with_no_flag(world):
    declare_fleet(world, 2)
    world.edit(
        "triggers/new-scan.yaml", "source_bucket: scans", 'source_bucket: "scans-{{ environment }}"'
    )
    with world.document("dectl.yaml") as project:
        shared = project["environments"].pop("local")
        project["default_environment"] = "prod"
        project["environments"] = {
            "prod": shared | {"require": {"branch": "main"}},
            "staging": shared | {"name_prefix": "staging-"},
            "preview": shared | {"name_prefix": "pr-{{ pr }}-"},
        }
    team = Team(world)

    def in_ci(branch, *runs):
        team.clone("--depth=1", "--branch", branch)
        for options in runs:
            world.apply(options)
            world.assert_converged(options)

    in_ci("main", "-e staging", "-e prod")
    laptop = team.clone()
    world.git("switch", "--quiet", "--create", "feature")
    release(world, "1.1")
    team.push()
    in_ci("feature", "-e preview --var pr=1", "-e preview --var pr=2", "-e staging")

    team.enter(laptop)
    release(world, "1.2")
    team.push("--amend")
    in_ci("feature", "-e preview --var pr=1")

    team.enter(laptop)
    for tag in ("1.3", "1.4"):  # amended between two applies, and not pushed yet
        release(world, tag)
        team.commit(*(["--amend"] if tag == "1.4" else []))
        world.apply("-e staging")
    world.git("switch", "--quiet", "main")
    world.git("merge", "--quiet", "--squash", "feature")
    world.write("README.md", "Scans.")
    release(world, "1.5")
    team.push()
    world.apply("-e staging")
    in_ci("main", "-e staging", "-e prod")
    assert running(world) == {"scans-01": "1.5", "scans-02": "1.5"}
    assert world.dectl("destroy -e preview --var pr=1 --yes").code == 0
    assert world.dectl("drift -e prod").code == 0
