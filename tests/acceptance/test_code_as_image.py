"""Each command sees a change of code as a change of image, or says that the tag was left behind."""

import pytest
from support.advice import paste
from support.followed import Followed
from support.source_tags import INDEXER, SOURCE_TAG, change, tags, use_source_tags

ROLLED = ["function/indexer", "pipeline/thumbnails"]
MAIN = "functions/indexer/main.py"


@pytest.fixture
def project(world):
    return use_source_tags(world)


def changed(run):
    assert run.code == 0, run.output
    return sorted(each["address"] for each in run.json["changes"])


def test_plan_diff_history_and_rollback_follow_the_code(project):
    first, old = project.commit("First"), tags(project.root)["indexer"]
    project.apply()
    project.write("shared/words.py", "WORD = 'two'\n")
    assert changed(project.plan()) == changed(project.dectl("diff -o json --base main")) == ROLLED
    project.commit("Second")
    project.apply()
    project.assert_converged()
    project.write("README.md", "Words")
    project.commit("Third")
    project.write("shared/words.py", "WORD = 'one'\n")
    project.commit("Fourth")
    commits = project.dectl("history -o json function/indexer").json["commits"]
    assert [each["subject"] for each in commits] == ["Fourth", "Second", "First"]
    run = project.dectl(f"rollback --to {first} --yes")
    assert run.code == 0, run.output
    assert old in run.output


def test_uncommitted_code_makes_the_commit_dirty(project):
    sha = project.commit()
    project.write("README.md", "Words")
    project.write("functions/indexer/build.log", "Built")
    assert project.plan().json["commit"] == sha[:12]
    project.remove("functions/indexer/requirements.txt")
    assert project.plan().json["commit"].endswith("-dirty")


def test_a_saved_plan_is_stale_once_the_code_changes(project):
    project.commit()
    project.plan("--out ../plan.json")
    project.write("shared/words.py", "WORD = 'two'\n")
    run = project.dectl("apply ../plan.json")
    assert run.code != 0
    assert "function/indexer" in run.output
    assert [request for request in run.requests if request.is_write] == []


def test_an_include_may_lie_elsewhere_in_the_repository(project):
    change(project, INDEXER, build={"include": ["../../../shared"]})
    (project.root / "apps/media").mkdir(parents=True)
    for name in ("dectl.yaml", "functions", "pipelines", "triggers"):
        (project.root / name).rename(project.root / "apps/media" / name)
    project.commit("First")
    project.apply("-C apps/media")
    project.write("shared/words.py", "WORD = 'two'\n")
    run = project.plan("-C apps/media")
    assert (changed(run), run.json["commit"][-6:]) == (ROLLED, "-dirty")
    project.commit("Second")
    commits = project.dectl("history -o json -C apps/media").json["commits"]
    assert [each["subject"] for each in commits] == ["Second", "First"]
    assert tags(project.root / "apps/media") == tags(project.root / "apps/media", "HEAD")


def test_watch_releases_a_commit_that_changes_only_code(project):
    followed = Followed(project)
    followed.start(apply=True)
    followed.round()
    project.write("shared/words.py", "WORD = 'two'\n")
    followed.push()
    assert changed(project.plan()) == ROLLED
    followed.round()
    project.assert_converged()


def test_a_failed_image_is_taken_back_with_git_revert(project):
    project.commit()
    project.apply()
    project.write("shared/words.py", "WORD = 'two'\n")
    bad = project.commit()
    project.holds(images={f"media/indexer:{tags(project.root)['indexer']}": "crashes"})
    project.write("README.md", "Words")
    project.commit()
    revert = f"git revert --no-commit -m 1 {bad[:12]}"
    assert revert in project.apply(code=3).output
    paste(project, revert)
    project.commit()
    project.apply()
    project.assert_converged()


def test_import_keeps_the_source_tag_and_the_build_settings(project):
    change(project, "dectl.yaml", defaults={"function": {"build": {"command": ["make"]}}})
    change(project, INDEXER, description="Then")
    first = project.commit()
    expected = project.read(INDEXER)
    change(project, INDEXER, description="Now")
    project.commit()
    run = project.dectl(f"import --ref {first} function/indexer")
    assert run.code == 0, run.output
    assert project.read(INDEXER) == expected
    assert SOURCE_TAG in expected


def test_a_variable_that_holds_the_source_tag_is_not_promoted(project):
    change(project, INDEXER, image_tag="{{ tag }}")
    with project.document("dectl.yaml") as config:
        config["environments"]["local"]["vars"]["tag"] = SOURCE_TAG
        prod = {"extends": "local", "url": "sim:prod.db", "vars": {"tag": "1.0"}}
        config["environments"]["prod"] = prod
    before = project.read("dectl.yaml")
    for key in ("tag", ""):
        assert (
            "tag is a source tag in local"
            in project.dectl(f"set -e prod --from local {key}").output
        )
    assert project.read("dectl.yaml") == before


def test_cases_see_includes_beside_the_handler(project):
    project.write("shared/words.py", "def check():\n    raise ValueError('from shared')\n")
    project.write("shared/data.txt", "")
    reads = "(Path(__file__).resolve().parent / 'shared/data.txt').read_text()"
    code = f"from pathlib import Path\nfrom shared import words\n{reads}\nwords.check()\n"
    project.write(MAIN, code)
    run = project.dectl("test")
    assert "ValueError: from shared" in run.output
    assert f'{project.root}/shared/words.py", line 2' in run.output
    assert "dectl-code-" not in run.output


def is_warned(world, command="plan"):
    run = world.dectl(f"{command} -o json")
    assert run.code == 0, run.output
    return [
        each["message"].split()[3]
        for each in run.json["diagnostics"]
        if each["code"] == "code-changed"
    ] == ["function/indexer"]


def test_code_changed_speaks_until_the_tag_changes_or_the_edit_is_undone(world):
    first, original = world.commit(), world.read(MAIN)
    assert not is_warned(world)
    world.write(MAIN, "# new")
    assert is_warned(world)
    world.commit()
    change(world, INDEXER, description="Reworded")
    last = world.commit()
    assert is_warned(world)
    assert is_warned(world, f"diff --base {first}")
    assert not is_warned(world, f"diff --base {last}")
    world.write(MAIN, original)
    world.commit()
    assert not is_warned(world)
    assert is_warned(world, f"plan --ref {last}")
    world.write(MAIN, "# newer")
    world.commit()
    change(world, INDEXER, image_tag="1.1.0")
    assert not is_warned(world)
    assert not is_warned(world, f"diff --base {first}")


def test_code_changed_is_silent_for_a_tag_from_the_command_line(world):
    change(world, INDEXER, image_tag="{{ tag | default('dev') }}")
    world.commit()
    world.write(MAIN, "# new")
    world.commit()
    assert is_warned(world)
    assert not is_warned(world, "plan --var tag=abc123")


def test_code_changed_has_levels(world):
    world.commit()
    world.write(MAIN, "# new")
    change(world, "dectl.yaml", lint={"code-changed": "off"})
    assert not is_warned(world)
    change(world, "dectl.yaml", lint={"code-changed": "error"})
    assert world.apply(code=1).requests == []
