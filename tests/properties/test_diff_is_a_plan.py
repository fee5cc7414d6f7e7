"""`diff` lists what `plan` would once the base is applied, whatever the two commits hold."""

import random

import pytest
from support.depth import DEPTH

PIPELINE = "pipelines/thumbnails.yaml"
DEPLOYMENT = ("manifest", "function_deployments", 1)
IGNORED = [("trigger/*", "name_suffix"), ("function/*", "image_tag"), ("*", "description")]
CHOICES = [
    ("functions/indexer.yaml", ("image_tag",), ["1.0.0", "1.1.0", "1.2.0"]),
    ("functions/indexer.yaml", ("description",), ["one", "two"]),
    ("functions/thumbnailer.yaml", ("artifact_source",), ["media/one", "media/two"]),
    ("functions/thumbnailer.yaml", ("tags",), [["a"], ["b"]]),
    ("triggers/new-photo.yaml", ("name_suffix",), [".jpg", ".png"]),
    ("triggers/new-photo.yaml", ("description",), ["one", "two"]),
    (PIPELINE, ("description",), ["one", "two"]),
    (PIPELINE, ("name",), ["thumbnails", "previews"]),
    (PIPELINE, (*DEPLOYMENT, "resources"), [{"timeout": 30}, {"timeout": 40}]),
    ("dectl.yaml", ("protect",), [[], ["pipeline/*"], ["function/indexer"]]),
    ("dectl.yaml", ("ignore",), [[{"object": each, "field": field}] for each, field in IGNORED]),
]


def vary(world, draw, count):
    for file, (*parents, key), values in draw.sample(CHOICES, count):
        with world.document(file) as part:
            for step in parents:
                part = part[step]
            part[key] = draw.choice(values)


def verdicts(run):
    return [(c["address"], c["action"], c["blocked_by"]) for c in run.json["changes"]]


@pytest.mark.parametrize("seed", range(5 * DEPTH))
def test_diff_and_plan_agree(world, seed):
    draw = random.Random(seed)
    vary(world, draw, 6)
    if seed % 3 == 0:
        with world.document(PIPELINE) as pipeline:
            pipeline["manifest"]["function_deployments"][1]["revision"] = 1
    world.commit()
    world.establish()
    for _ in range(3):
        vary(world, draw, 2)
        assert verdicts(world.dectl("diff --base main -o json")) == verdicts(world.plan("--prune"))
