"""A file in another spelling asks for the same as one in the usual spelling."""

import pytest

ELEMENT = "name: t\nsource_bucket: b\nevents: ['ObjectCreated:*']\n"
FUNCTION = "name: f\nartifact_source: a/f\nimage_tag: v1\n"
HOSTED = FUNCTION + "container_registry: sim\n"
PIPELINE = """\
name: p
description: Größe 写真
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers: [{name: t, vrn: "vast:dataengine:triggers:new-photo"}]
  function_deployments:
    - {name: f, function_vrn: "vast:dataengine:functions:f", config: {log_level: DEBUG}}
  links:
    - {source: [t], destination: [f], config: {retries: 1}}
"""
NESTED = """\
name: t
config:
  source_bucket_name: b
  events: [ElementCreated]
  name_filters: {suffixes: [.jpg]}
"""
SAME = [
    *(
        (ELEMENT, f"name: t\ntype: ELEMENT\nsource_bucket_name: b\nevent: {event}\n")
        for event in ("s3:ObjectCreated:*", "vastdata.com:Element.ObjectCreated", "elementcreated")
    ),
    (ELEMENT, ELEMENT + "event: ElementCreated\n"),
    (ELEMENT + "name_suffix: .jpg\n", NESTED),
    (ELEMENT + "tags: ['a:1', b]\n", ELEMENT + "tags: {a: 1, b: }\n"),
    ("name: t\ncron_schedule: 5m\n", "name: t\ntype: Cron\nconfig: {cron_schedule: 5m}\n"),
    (HOSTED + "architecture: x86\n", HOSTED + "architecture: AMD64\nhandler: main.py\n"),
    (HOSTED + "publish: false\n", HOSTED + "is_published: no\n"),
    (HOSTED, FUNCTION + "container_registry_vrn: vast:dataengine:container-registries:sim\n"),
    (PIPELINE, PIPELINE.replace("clusters:", "cluster:").replace("DEBUG", "debug")),
    (PIPELINE, PIPELINE.replace("[t]", "t").replace("[f]", "f")),
    (PIPELINE, PIPELINE.replace("name: t,", "name: &t t,").replace("[t]", "[*t]")),
    (PIPELINE, PIPELINE.replace("{retries: 1}", "{<<: {retries: 9}, retries: 1}")),
    (PIPELINE, PIPELINE.replace("\n", "\r\n").encode("utf-8-sig")),
    (PIPELINE, PIPELINE.replace("\n", "\r\n").encode("utf-16")),
]


@pytest.mark.parametrize(("usual", "other"), SAME, ids=range(len(SAME)))
def test_another_spelling_changes_nothing(world, usual, other):
    if usual == PIPELINE:
        world.write("f.yaml", HOSTED)
    file = world.root / "my file é.yaml"
    file.write_bytes(usual.encode())
    world.establish()
    file.write_bytes(other if isinstance(other, bytes) else other.encode())
    assert world.plan("--prune").json["changes"] == []


def test_a_topic_may_be_written_as_the_api_does(world):
    world.write("t.yaml", ELEMENT + "topic: main\nbroker_name: hub\nbroker_type: Internal\n")
    usual = world.dectl("render")
    world.write("t.yaml", ELEMENT + "topic_name: main\nbroker: {name: hub, type: internal}\n")
    assert usual.code == 0
    assert sorted(world.dectl("render").stdout.split("\n")) == sorted(usual.stdout.split("\n"))


@pytest.mark.parametrize(
    ("schedule", "is_possible"),
    [
        *((each, True) for each in ("*/5 * * * *", "0 0 29 2 *", "0 9 * * MON-FRI", "90m")),
        *((each, True) for each in ("0 15 3 ? * * *", "0 0/5 * * * ?", "0 0 9 ? * 2-7 2030")),
        *((each, True) for each in ("0 0 9 ? * 6L", "0 0 9 LW * ?", "0 0 9 ? * 7#3")),
        *((each, False) for each in ("99 25 * * *", "0 0 30 2 *", "0 0 25 ? * *", "*/0 * * * *")),
    ],
)
def test_only_an_impossible_schedule_is_refused(world, schedule, is_possible):
    world.write("t.yaml", f"name: t\ncron_schedule: '{schedule}'\n")
    run = world.dectl("validate")
    assert (run.code, "no possible time" not in run.output) == (int(not is_possible), is_possible)


@pytest.mark.parametrize(
    ("text", "edit", "old", "new"),
    [
        (
            "name: t\nsource_bucket: b\nevent: 'ObjectCreated:*'\n",
            {"config.events": ["ObjectRemoved:*"]},
            "Created",
            "Removed",
        ),
        (NESTED, {"config.name_filters.suffixes": [".png"]}, ".jpg", ".png"),
        (NESTED, {"config.name_filters.suffixes": []}, "suffixes: [.jpg]", ""),
    ],
)
def test_import_edits_the_spelling_that_the_file_uses(world, text, edit, old, new):
    world.write("t.yaml", text)
    world.commit()
    world.establish()
    world.ui.edit("trigger/t", edit)
    run = world.dectl("import trigger/t")
    assert run.code == 0, run.output
    assert world.read("t.yaml") == text.replace(old, new)
