"""What waits for what: the plan shows it, and the apply follows it."""


def test_a_block_skips_in_the_apply_what_the_plan_said_it_would(world):
    world.establish()
    world.ui.edit("function/indexer", {"description": "by hand"})
    world.edit("pipelines/thumbnails.yaml", "name: thumbnails", "name: previews")
    planned = world.plan("--prune").json["changes"]
    results = world.apply("--prune -o json", code=3).json["results"]
    skipped = {"pipeline/previews": "function/indexer", "pipeline/thumbnails": "function/indexer"}
    for said in planned, results:
        assert {c["address"]: c["skipped_for"] for c in said if c["skipped_for"]} == skipped
    assert [c["reason_code"] for c in planned] == ["edited", "new", "undeclared"]
    assert [(r["result"], r["code"]) for r in results] == [
        ("blocked", "drift"),
        ("skipped", None),
        ("skipped", None),
    ]


def test_a_failure_has_a_code_and_keeps_what_was_to_go(world):
    world.establish()
    world.holds(images={"media/indexer:1.1.0": "crashes"})
    world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
    world.edit("pipelines/thumbnails.yaml", "name: thumbnails", "name: previews")
    results = world.apply("--prune -o json", code=3).json["results"]
    assert [(r["result"], r["code"], r["skipped_for"]) for r in results] == [
        ("done", None, None),
        ("failed", "rollout", None),
        ("skipped", None, "pipeline/previews"),
    ]
