"""`-o markdown`: one valid comment, whatever the size and whatever users wrote."""

import re

import pytest
import yaml
from markdown_it import MarkdownIt

PIPELINE = "pipelines/thumbnails.yaml"
HOSTILE = (
    'direction TB @octocat </code></details><img src=x> [a](http://x.test) ```` "]; --> #1 \x1b[31m'
)
OUR_HTML = re.compile(
    r"<!-- dectl:[\w%/:.-]* -->|</details>"
    r"|<details><summary>(<code>[^<>]*</code>: )?[\w ,;()]+</summary>"
)


def checked(run):
    """Check that the comment fits and that users' text is all code; return its code blocks."""
    assert len(run.stdout.encode()) <= 65_536
    assert "\x1b" not in run.stdout
    tokens = MarkdownIt().parse(run.stdout)
    html = [each.content.strip() for each in tokens if each.type == "html_block"]
    assert html[0] == run.stdout.splitlines()[0]
    assert all(map(OUR_HTML.fullmatch, html)), html
    assert sum(each.startswith("<details>") for each in html) == html.count("</details>")
    for inline in (child for each in tokens for child in each.children or ()):
        assert inline.type not in ("html_inline", "link_open", "image")
        assert inline.type == "code_inline" or "@" not in inline.content
    fences = [each for each in tokens if each.type == "fence"]
    assert all(run.stdout.split("\n")[each.map[1] - 1] == each.markup for each in fences)
    return fences


def many_pipelines(world, count, **changes):
    pipeline = yaml.safe_load(world.read(PIPELINE))
    repeated = {"for_each": list(range(count)), "name": "copy-{{ item }}"}
    world.write("pipelines/many.yaml", pipeline | repeated | changes)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("plan", "plan"),
        ("diff --base main", "plan"),
        ("apply --yes", "apply"),
        ("drift", "drift"),
        ("status", "status"),
        ("render", "render"),
        ("graph", "graph"),
    ],
)
def test_the_marker_is_the_same_on_success_and_failure(world, command, kind):
    world.commit()
    good = world.dectl(f"{command} -o markdown")
    world.write("pipelines/broken.yaml", "name: [")
    bad = world.dectl(f"{command} -o markdown")
    assert (good.code, bad.code) == (0, 1)
    assert "pipelines/broken.yaml" in checked(bad)[0].content
    checked(good)
    for run in (good, bad):
        assert run.stdout.startswith(f"<!-- dectl:{kind}:thumbnails/local -->\n")


@pytest.mark.parametrize(
    ("options", "owner"),
    [("-e nope", "thumbnails/nope"), ("-e prod -C nowhere", "prod"), ("--nonsense", "")],
)
def test_an_early_failure_says_as_much_as_is_known(world, options, owner):
    run = world.dectl(f"plan -o markdown {options}")
    assert run.stdout.startswith(f"<!-- dectl:plan:{owner} -->\n")
    assert checked(run)[0].content.startswith("error: ")


def test_the_marker_holds_the_prefix_and_cannot_be_closed(world):
    with world.document("dectl.yaml") as config:
        config["project"] = "a--><b>`"
        config["environments"]["local"]["name_prefix"] = "pr-7-"
    run = world.dectl("plan -o markdown")
    checked(run)
    assert run.stdout.startswith("<!-- dectl:plan:a-%2D%3E%3Cb%3E%60/local/pr-7- -->\n")


def test_600_new_pipelines_fit_with_deletions_and_blocked_objects_first(world):
    world.establish()
    many_pipelines(world, 600)
    world.remove(PIPELINE)
    world.holds(triggers=["theirs"])
    world.write("theirs.yaml", {"name": "theirs", "type": "Schedule", "cron_schedule": "0 1 * * *"})
    run = world.dectl("plan --prune -o markdown")
    deletions, blocked, changes, *details = checked(run)
    assert "600 to create" in run.stdout
    assert "pipeline/thumbnails" in deletions.content
    assert "trigger/theirs" in blocked.content
    assert len(changes.content.splitlines()) == 600
    left_out = int(re.search(r"Cut to fit: the detail of (\d+) more objects", run.stdout)[1])
    assert left_out + sum(each.info == "diff" for each in details) == 602


@pytest.mark.parametrize("text", ["語" * 100_000, "`" * 100_000], ids=["wide", "backticks"])
def test_one_huge_value_is_cut_in_the_middle(world, text):
    with world.document(PIPELINE) as pipeline:
        deployment = pipeline["manifest"]["function_deployments"][0]
        deployment["config"]["environment_variables"][0]["value"] = f"start{text}end"
    run = world.dectl("plan -o markdown")
    checked(run)
    assert re.search(r"start.*\[\d+ characters cut\].*end", run.stdout)


def test_any_number_of_errors_fits(world):
    with world.document(PIPELINE) as pipeline:
        pipeline |= {f"{'語' * 40}{number}": 1 for number in range(100)}
    for copy in range(4):
        world.write(f"pipelines/{copy}.yaml", pipeline | {"name": f"copy-{copy}"})
    run = world.dectl("plan -o markdown")
    checked(run)
    assert "Errors (500)" in run.stdout
    assert re.search(r"Cut to fit: \d+ more lines", run.stdout)


@pytest.mark.parametrize("command", ["plan", "graph", "render", "status"])
def test_names_and_descriptions_stay_text(world, command):
    with world.document(PIPELINE) as pipeline:
        pipeline |= {"name": HOSTILE, "description": f"\n```\n{HOSTILE}"}
        pipeline["manifest"]["triggers"][0]["name"] = HOSTILE
        pipeline["manifest"]["links"][0]["source"] = [HOSTILE]
    run = world.dectl(f"{command} -o markdown")
    assert run.code == 0, run.output
    assert "octocat" in run.stdout
    for graph in (each.content for each in checked(run) if each.info == "mermaid"):
        assert "direction TB" not in graph
        for label in re.findall('"(.*)"', graph):
            assert re.fullmatch(r"([\w /-]|#\d+;|<br>|\(added\))+", label)


def test_a_failed_apply_says_what_was_not_done(world):
    world.holds(images={"media/indexer:1.0.0": "crashes"})
    run = world.apply("-o markdown", code=3)
    assert checked(run)[0].content.startswith("pipeline/thumbnails: failed")
