"""`history --cluster` credits a commit only with what that commit holds."""

PIPELINE, FUNCTION = "pipeline/thumbnails", "function/thumbnailer"
TIMEOUT = "manifest.function_deployments.thumbnailer.resources.timeout"


def origins(world, address, options=""):
    run = world.dectl(f"history {address} --cluster -o json {options}")
    assert (run.code, run.writes) == (0, []), run.output
    return [
        (each["revision"], each["origin"], each["subject"], bool(each["deployed_in"]))
        for each in run.json["revisions"]
    ]


def test_releases_and_edits(world):
    world.commit("First")
    world.establish()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    second = world.commit("Second")
    world.apply()
    first = (1, "matches-commit", "First", False)
    for address in (PIPELINE, FUNCTION):
        assert origins(world, address) == [(2, "dectl", "Second", True), first]

    world.ui.edit(FUNCTION, {"description": "adds no revision"})
    assert origins(world, FUNCTION)[0] == (2, "matches-commit", "Second", True)
    world.ui.edit(FUNCTION, {"image_tag": "hotfix"})
    assert origins(world, FUNCTION)[0] == (3, "outside", None, False)

    world.ui.edit(PIPELINE, {TIMEOUT: 99})
    world.ui.edit(PIPELINE, {TIMEOUT: 98}, deploy=False)
    assert origins(world, PIPELINE) == [
        (4, "outside", None, False),
        (3, "outside", None, True),
        (2, "dectl", "Second", False),
        first,
    ]
    text = world.dectl(f"history {PIPELINE} --cluster").stdout
    assert f"written by dectl from commit {second[:12]}  Second" in text
    for said in ("user sim  (deployed, Ready)", "(saved, not deployed)", "timeout: 60 -> 99"):
        assert said in text
    assert "1 (image 1.0.0) -> 2 (image 1.1.0)" in text

    world.edit("pipelines/thumbnails.yaml", "timeout: 60", "timeout: 99")
    world.edit("functions/thumbnailer.yaml", "1.1.0", "hotfix")
    world.git("commit", "-qam", "Import the hotfix", "--date=2026-01-02T12:00:00Z")
    world.apply("--overwrite-drift")
    assert origins(world, PIPELINE)[1] == (3, "unknown", None, False)
    assert origins(world, FUNCTION)[0] == (3, "unknown", None, True)


def test_an_edit_to_an_ignored_field_is_not_dectls(world):
    world.write(
        "dectl.yaml",
        world.read("dectl.yaml") + f"ignore: [{{object: {PIPELINE}, field: {TIMEOUT}}}]\n",
    )
    world.commit("First")
    world.establish()
    world.ui.edit(PIPELINE, {TIMEOUT: 99})
    assert origins(world, PIPELINE) == [(2, "outside", None, True), (1, "dectl", "First", False)]


def test_a_long_history_is_read_only_as_far_as_it_is_shown(world):
    world.establish()
    for timeout in range(1, 12):
        world.ui.edit(PIPELINE, {TIMEOUT: timeout})
    world.configure(max_page=3)
    run = world.dectl(f"history {PIPELINE} --cluster --limit 2 -o json")
    assert run.json["has_more"]
    assert [each["changes"][0]["after"] for each in run.json["revisions"]] == [11, 10]
    assert sum("pipeline-revisions" in str(request) for request in run.requests) <= 2
    world.configure("revision-filters-ignored", "newest-first", max_page=3)
    assert [row[0] for row in origins(world, PIPELINE, "--limit 2")] == [12, 11]


def test_other_kinds_and_mistakes(world):
    world.commit("First")
    world.establish()
    assert origins(world, "trigger/new-photo") == [(None, "dectl", "First", False)]
    world.remove(".git")
    assert "(not in this clone)" in world.dectl("history trigger/new-photo --cluster").stdout
    world.ui.edit("trigger/new-photo", {"description": "edited"})
    assert origins(world, "trigger/new-photo") == [(None, "outside", None, False)]
    for address, said in {
        "": "needs an address",
        "pipeline/thumbnail": f'Did you mean "{PIPELINE}"?',
        "function/*": "matches 2 objects",
        "secret/s3": "nothing about a secret",
    }.items():
        run = world.dectl(f"history {address} --cluster")
        assert (run.code, said in run.stderr) == (1, True), run.output


def test_the_image_that_is_put_back_after_a_failure_is_not_credited_to_the_release(world):
    world.holds(images={"media/thumbnailer:1.1.0": "crashes"})
    world.commit("First")
    world.establish()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.commit("Second")
    world.apply(code=3)
    assert origins(world, FUNCTION)[:2] == [
        (3, "matches-commit", "First", False),
        (2, "matches-commit", "Second", True),
    ]
