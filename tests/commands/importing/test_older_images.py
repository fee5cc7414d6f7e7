"""A deployment that runs an older image than its function's is pinned, and dectl says so."""

PIPELINE, FUNCTION = "pipelines/thumbnails.yaml", "functions/thumbnailer.yaml"


def said(run, code):
    return [found["message"] for found in run.json["diagnostics"] if found["code"] == code]


def test_the_import_and_the_next_release_both_name_the_pin(world):
    world.establish()
    assert world.dectl("forget */* --yes").code == 0
    world.ui.edit("function/thumbnailer", {"image_tag": "1.1.0"})
    world.commit()
    [pinned] = said(world.dectl("import --all -o json"), "pinned-image")
    assert 'deployment "thumbnailer" runs 1.0.0' in pinned
    world.commit()
    assert said(world.dectl("import --all -o json"), "pinned-image") == []
    assert "stays-on-image-tag" not in world.apply("--adopt").stderr

    world.edit(FUNCTION, "1.1.0", "1.2.0")
    [behind] = said(world.plan(), "stays-on-image-tag")
    assert behind.startswith("pipeline/thumbnails does not get 1.2.0 of function/thumbnailer")

    world.edit(PIPELINE, "      image_tag: 1.0.0\n", "")
    plan = world.plan()
    assert (said(plan, "stays-on-image-tag"), plan.actions["pipeline/thumbnails"]) == ([], "update")
