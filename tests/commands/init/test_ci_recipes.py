"""The shell in the manual's CI recipes stops, or speaks up, when a command fails."""

import os
import subprocess

import pytest
import yaml
from support.github import previews, recipes

GITLAB = yaml.safe_load(recipes("yaml")[0])


@pytest.fixture
def shell(tmp_path):
    """Run a script whose programs only record their calls; those that start with `failing` fail."""
    calls = tmp_path / "calls"
    for name in ("git", "dectl", "gh"):
        (tmp_path / name).write_text(
            f'#!/bin/sh\necho "{name} $*" >>"{calls}"\n'
            f'case "{name} $*" in "$FAILING"*) echo "{name} failed" >&2; exit 1;; esac\n'
            'printf %s "$ANSWER"\n'
        )
        (tmp_path / name).chmod(0o755)

    def run(script, *options, failing="nothing", **environ):
        calls.write_text("")
        environ |= {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "HOME": tmp_path,
            "FAILING": failing,
        }
        done = subprocess.run(
            ["sh", *options, "-c", script],
            cwd=tmp_path,
            env=environ,
            capture_output=True,
            text=True,
        )
        return done, calls.read_text().splitlines()

    return run


def script_of(job):
    return "\n".join(GITLAB[job]["script"])


@pytest.mark.parametrize("job", ["staging", "prod"])
@pytest.mark.parametrize("failing", ["nothing", "git fetch", "git checkout", "dectl build"])
def test_gitlab_applies_only_what_it_checked_out_and_built(shell, job, failing):
    done, calls = shell(script_of(job), "-e", failing=failing, STAGED_COMMIT="abc")
    assert ("dectl apply --yes" in calls) == (done.returncode == 0) == (failing == "nothing")


def test_gitlab_gives_production_only_the_commit_that_passed_staging(shell, tmp_path):
    assert GITLAB["prod"]["needs"] == ["staging"]
    handed_on = tmp_path / GITLAB["staging"]["artifacts"]["reports"]["dotenv"]
    shell(script_of("staging"), "-e", failing="dectl apply", ANSWER="abc")
    assert not handed_on.exists()
    assert "dectl apply --yes" not in shell(script_of("prod"), "-e")[1]
    shell(script_of("staging"), "-e", ANSWER="abc")
    name, commit = handed_on.read_text().strip().split("=")
    assert "git checkout --detach abc" in shell(script_of("prod"), "-e", **{name: commit})[1]


@pytest.mark.parametrize(("job", "variable"), [("staging", "STAGING_ALLOW"), ("prod", "ALLOW")])
def test_gitlab_passes_a_guard_to_lift_as_one_word(shell, job, variable):
    _, calls = shell(script_of(job), "-e", STAGED_COMMIT="abc", **{variable: "$(twin)"})
    assert "dectl apply --yes --allow=$(twin)" in calls


@pytest.mark.parametrize("failing", ["nothing", "git fetch", "git -c"])
def test_gitlab_plans_only_what_the_merge_would_give(shell, failing):
    _, calls = shell("\n".join(GITLAB["plan"]["script"]), "-e", failing=failing)
    assert ("dectl plan --fail-on-blocked" in calls) == (failing == "nothing")


@pytest.mark.parametrize("failing", ["nothing", "git pull", "dectl drift"])
def test_cron_prints_only_when_something_is_wrong(shell, tmp_path, failing):
    (tmp_path / "media").mkdir()
    (tmp_path / ".dectl-login").touch()
    [line] = recipes("crontab")
    done, calls = shell(line.split(maxsplit=5)[5], failing=failing)
    assert bool(done.stdout + done.stderr) == (failing != "nothing")
    assert ("dectl drift -e prod" in calls) == (failing != "git pull")


@pytest.mark.parametrize(
    ("number", "failing", "output"),
    [("7", "gh", "numbers=[7]\n"), ("", "nothing", "numbers=[3,5]\n"), ("", "gh", "")],
)
def test_previews_take_one_pull_request_or_the_closed_ones(
    shell, tmp_path, number, failing, output
):
    file = tmp_path / "output"
    file.touch()
    script = previews()["jobs"]["choose"]["steps"][0]["run"]
    done, _ = shell(
        script, "-e", failing=failing, NUMBER=number, ANSWER="[3,5]", GITHUB_OUTPUT=file
    )
    assert (file.read_text(), done.returncode == 0) == (output, bool(output))
