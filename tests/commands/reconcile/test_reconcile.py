"""Plan and apply, judged by what the cluster received and what it runs."""

import threading

import pytest
from support.world import World

PIPELINE = "pipeline/thumbnails"
PIPELINE_FILE = "pipelines/thumbnails.yaml"
ROLL = ["PUT pipelines/thumbnails", "POST pipeline/thumbnails/deploy"]
RUNNING = {"thumbnailer": "media/thumbnailer:1.0.0", "indexer": "media/indexer:1.0.0"}


def add_pipeline(world, name, function):
    manifest = {
        "triggers": [{"name": "in", "vrn": "vast:dataengine:triggers:new-photo"}],
        "function_deployments": [
            {"name": "work", "function_vrn": f"vast:dataengine:functions:{function}"}
        ],
        "links": [{"source": ["in"], "destination": ["work"], "config": {"retries": 1}}],
    }
    place = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim"}
    world.write(f"{name}.yaml", {"name": name, **place, "namespace": "dev", "manifest": manifest})


def by_name(items):
    return {item["name"]: item for item in items}


def pins(manifest):
    return {each["name"]: each["revision"] for each in manifest["function_deployments"]}


def stamps(body):
    return dict(tag.removeprefix("dectl.v1.").split(":", 1) for tag in body["tags"])


def test_apply_creates_in_dependency_order_and_converges(each_world):
    *inputs, save, deploy = each_world.apply().wrote
    assert sorted(inputs) == [
        "POST functions indexer",
        "POST functions thumbnailer",
        "POST triggers/element new-photo",
        "POST triggers/schedule nightly-reindex",
    ]
    assert (save, deploy) == ("POST pipelines thumbnails", "POST pipeline/thumbnails/deploy")
    assert each_world.ui.read(PIPELINE)["status"] == "Ready"
    assert each_world.simulator.running("thumbnails") == RUNNING
    each_world.assert_converged()


def test_functions_and_triggers_are_sent_whole(world):
    run = world.apply()
    assert run.body("POST functions indexer") | {"tags": []} == {
        "name": "indexer",
        "description": "Records thumbnails in the search index",
        "tags": [],
        "container_registry_vrn": "vast:dataengine:container-registries:sim",
        "artifact_source": "media/indexer",
        "artifact_type": "image",
        "image_tag": "1.0.0",
        "is_published": True,
    }
    assert run.body("POST triggers/element new-photo") | {"tags": []} == {
        "name": "new-photo",
        "description": "A JPEG arrived under in/",
        "tags": [],
        "source_types": ["S3"],
        "config": {
            "source_bucket_name": "photos",
            "events": ["ObjectCreated:*"],
            "name_filters": {"prefixes": ["in/"], "suffixes": [".jpg"]},
        },
    }


def test_a_small_change_sends_the_whole_pipeline_with_its_defaults(world):
    created = world.apply().body("POST pipelines thumbnails")
    world.edit(PIPELINE_FILE, "timeout: 60", "timeout: 90")
    run = world.apply()
    assert run.wrote == ROLL
    sent = run.body(ROLL[0])
    assert set(sent["manifest"]) == {"config", "triggers", "function_deployments", "links"}
    deployments = by_name(created["manifest"]["function_deployments"])
    deployments["thumbnailer"]["resources"]["timeout"] = 90
    assert sent == created | {"tags": sent["tags"]}
    defaults = {"min_cpu": "100m", "max_memory": "256Mi", "max_concurrency": 10}
    assert defaults.items() <= deployments["indexer"]["resources"].items()


def test_every_object_is_stamped_in_the_request_that_writes_it(world):
    sha = world.commit()
    saves = [write.body for write in world.apply().writes if write.body]
    assert len(saves) == 5
    for body in saves:
        assert stamps(body)["owner"].startswith("thumbnails/local@")
        assert stamps(body)["commit"] == sha[:12]
    assert len({stamps(body)["digest"] for body in saves}) == 5


def test_a_commit_is_marked_when_it_is_not_what_was_applied(world):
    sha = world.commit()
    body = world.apply("--var bucket=scans").body("POST triggers/element new-photo")
    assert stamps(body)["commit"] == f"{sha[:12]}-dirty"


def test_a_commit_that_changes_no_object_plans_nothing(world):
    world.commit()
    world.apply()
    world.write("README.md", "Thumbnails\n")
    world.commit()
    world.assert_converged()


def test_a_new_image_rolls_exactly_the_pipelines_that_follow_it(each_world):
    world = each_world
    add_pipeline(world, "follows", "thumbnailer")
    add_pipeline(world, "unrelated", "indexer")
    add_pipeline(world, "pinned", "thumbnailer")
    world.edit("pinned.yaml", "- name: work\n", "- name: work\n    revision: 1\n")
    world.establish()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    changed = ["function/thumbnailer", "pipeline/follows", PIPELINE]
    assert world.plan().actions == dict.fromkeys(changed, "update")
    run = world.apply()
    assert run.wrote[0] == "PUT functions/thumbnailer"
    follows = ["PUT pipelines/follows", "POST pipeline/follows/deploy"]
    assert sorted(run.wrote[1:]) == sorted(ROLL + follows)
    assert pins(run.body(ROLL[0])["manifest"]) == {"thumbnailer": 2, "indexer": 1}
    assert world.simulator.running("follows") == {"work": "media/thumbnailer:1.1.0"}
    assert world.simulator.running("pinned") == {"work": "media/thumbnailer:1.0.0"}
    world.assert_converged()


def test_other_spellings_are_no_change(each_world):
    world = each_world
    world.edit(PIPELINE_FILE, "max_cpu: 1000m", "max_cpu: 500m")
    world.apply()
    with world.document(PIPELINE_FILE) as pipeline:
        pipeline["tags"] = None
        manifest = pipeline["manifest"]
        thumbnailer, indexer = manifest["function_deployments"]
        thumbnailer["resources"] |= {"max_cpu": 0.5, "max_memory": "0.5Gi"}
        indexer["resources"] = {"min_cpu": "100m", "max_concurrency": 10, "num_workers": 20}
        for section in manifest.values():
            section.reverse()
        manifest["config"] = {"environment_variables": [], "secrets": None}
    world.edit("functions/indexer.yaml", "image_tag:", "publish: true\nimage_tag:")
    world.edit("triggers/new-photo.yaml", "name_suffix: .jpg", "name_suffix: [.jpg]")
    world.assert_converged()


@pytest.mark.parametrize(
    ("path", "marker"),
    [
        (("manifest", "links", 1), "triggerLabelValue"),
        (("manifest", "links", 1, "conditional_trigger_labels"), "triggerLabelValue"),
        (("manifest", "config"), "shared-keys"),
        (("manifest", "function_deployments", 0, "config"), "THUMBNAIL_SIZE"),
        (("manifest", "function_deployments", 0, "resources", "max_memory"), "512Mi"),
        (("description",), "each new photo"),
    ],
    ids=["link", "condition", "section", "variables", "setting", "description"],
)
def test_what_is_removed_from_git_leaves_the_cluster(each_world, path, marker):
    def live():
        return str([world.ui.read(PIPELINE), world.ui.deployed(PIPELINE)])

    world = each_world
    world.holds(secrets=["shared-keys"])
    world.edit(PIPELINE_FILE, "manifest:\n", "manifest:\n  config: {secrets: [shared-keys]}\n")
    world.establish()
    assert marker in live()
    with world.document(PIPELINE_FILE) as node:
        for key in path[:-1]:
            node = node[key]
        del node[path[-1]]
    assert world.plan().actions == {PIPELINE: "update"}
    assert world.apply().wrote == ROLL
    assert marker not in live()
    world.assert_converged()


def test_a_pipeline_saved_but_not_deployed_is_deployed(each_world):
    world = each_world
    world.establish()
    world.ui.edit(PIPELINE, deploy=False)
    assert world.plan().actions == {PIPELINE: "deploy"}
    assert world.apply().wrote[-1] == ROLL[1]
    assert world.ui.revisions(PIPELINE)[-1]["deployed"]
    world.assert_converged()


def test_a_change_saved_on_the_cluster_too_is_shown_against_what_runs(world):
    timeout = "manifest.function_deployments.thumbnailer.resources.timeout"
    world.establish()
    world.edit(PIPELINE_FILE, "timeout: 60", "timeout: 90")
    world.ui.edit(PIPELINE, {timeout: 90}, deploy=False)
    [change] = world.plan().json["changes"]
    assert change["fields"] == [{"path": timeout, "before": 60, "after": 90}]
    assert "saved but not deployed" in change["reason"]


def test_force_new_revision_is_sent_only_when_true_since_5_5_refuses_the_key(world):
    world.edit("functions/indexer.yaml", "image_tag:", "force_new_revision: true\nimage_tag:")
    assert "force_new_revision: Extra inputs are not permitted" in world.apply(code=3).output
    world.edit("functions/indexer.yaml", "true", "false")
    assert "force_new_revision" not in world.apply().body("POST functions indexer")


def test_a_crashing_image_exits_3_with_the_clusters_reason(each_world):
    each_world.holds(images={"media/indexer:1.0.0": "crashes"})
    run = each_world.apply(code=3)
    assert each_world.ui.read(PIPELINE)["reason"] in run.output
    assert each_world.plan().actions == {PIPELINE: "deploy"}


def test_a_hanging_image_times_out_and_stays_in_the_plan(each_world):
    each_world.holds(images={"media/indexer:1.0.0": "hangs"})
    assert "timed out" in each_world.apply("--timeout 20", code=3).output
    assert 20 <= each_world.clock.now() < 40
    assert each_world.plan().actions == {PIPELINE: "deploy"}


def test_a_failure_skips_only_its_dependants(each_world):
    world = each_world
    add_pipeline(world, "independent", "thumbnailer")
    world.holds(images={"media/indexer:1.0.0": "missing"})
    world.apply(code=3)
    assert world.ui.read(PIPELINE) is None
    assert world.ui.read("pipeline/independent")["status"] == "Ready"
    assert world.plan().actions == {"function/indexer": "create", PIPELINE: "create"}


@pytest.mark.usefixtures("every_core")
def test_independent_objects_are_written_side_by_side(each_world):
    both_arrived = threading.Barrier(2, timeout=20)

    def hold_functions_until_both_arrive(app):
        def middleware(environ, start_response):
            if environ["REQUEST_METHOD"] == "POST" and "/functions" in environ["PATH_INFO"]:
                both_arrived.wait()
            return app(environ, start_response)

        return middleware

    each_world.wrap(hold_functions_until_both_arrive)
    each_world.apply()
    assert not both_arrived.broken


def test_an_unowned_object_is_blocked_until_adopted(each_world):
    world = each_world
    world.establish()
    world.ui.edit(PIPELINE, keep_tags=False)
    world.edit("functions/indexer.yaml", "Records", "Keeps")
    blocks = {change["address"]: change["blocked_by"] for change in world.plan().json["changes"]}
    assert blocks == {"function/indexer": None, PIPELINE: "unowned"}
    assert world.apply(code=3).wrote == ["PUT functions/indexer"]
    assert world.apply("--adopt").wrote == ROLL
    world.assert_converged()


@pytest.mark.parametrize(
    ("options", "selected"),
    [
        ("--target function/indexer", "function/indexer"),
        ("--target 'trigger/*'", "trigger/new-photo trigger/nightly-reindex"),
        ("--target pipeline/small", "function/thumbnailer pipeline/small trigger/new-photo"),
        (
            "--exclude function/indexer --exclude trigger/nightly-reindex",
            "function/thumbnailer pipeline/small trigger/new-photo",
        ),
    ],
)
def test_only_the_selection_is_applied(world, options, selected):
    add_pipeline(world, "small", "thumbnailer")
    everything = set(world.plan().actions)
    assert sorted(world.plan(options).actions) == selected.split()
    world.apply(options)
    assert set(world.plan().actions) == everything - set(selected.split())


@pytest.mark.parametrize("flag", ["--target", "--exclude"])
def test_a_misspelt_address_stops_the_run(world, flag):
    run = world.apply(f"{flag} pipeline/thumbnail", code=1)
    assert PIPELINE in run.stderr
    assert run.wrote == []


def test_a_plan_as_json(world):
    world.establish()
    world.edit(PIPELINE_FILE, "timeout: 60", "timeout: 90")
    document = world.plan("--detailed-exitcode", code=2).json
    assert (document["format_version"], document["diagnostics"]) == (1, [])
    [change] = document["changes"]
    assert (change["address"], change["action"], change["blocked_by"]) == (PIPELINE, "update", None)
    assert change["reason"]
    [field] = change["fields"]
    assert (field["path"], field["before"], field["after"]) == (
        "manifest.function_deployments.thumbnailer.resources.timeout",
        60,
        90,
    )


@pytest.mark.parametrize("command", ["validate", "render", "plan", "apply --yes"])
def test_invalid_files_give_json_too_and_no_request(world, command):
    world.edit("functions/indexer.yaml", "description:", "descripton:")
    run = world.dectl(f"{command} -o json")
    assert (run.code, run.requests, run.json["format_version"]) == (1, [], 1)
    [finding] = run.json["diagnostics"]
    assert finding.keys() >= {"code", "message"}
    place = finding["severity"], finding["file"], finding["line"]
    assert place == ("error", "functions/indexer.yaml", 2)


def test_a_failed_apply_gives_one_json_document(world):
    world.holds(images={"media/indexer:1.0.0": "crashes"})
    run = world.apply("-o json", code=3)
    assert run.json["format_version"] == 1
    assert "RevisionMissing" in run.stdout


@pytest.mark.parametrize(
    "command",
    [
        "plna",
        "plan --detailed-exitcode --nonsense",
        "plan --detailed-exitcode -e nowhere",
        "plan --var novalue",
        "plan -o xml",
        "apply --yes --parallelism 0",
        "apply --yes --timeout soon",
    ],
)
def test_a_usage_error_exits_1(world, command):
    run = world.dectl(command)
    assert (run.code, run.stdout, run.requests) == (1, "", [])
    assert run.stderr


def test_a_usage_error_gives_json_too(world):
    run = world.dectl("plan -o json --nonsense")
    assert run.code == 1
    assert "--nonsense" in run.json["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    ("tty", "answer", "applied"),
    [(True, "yes\n", True), (True, "no\n", False), (True, "", False), (False, "yes\n", False)],
)
def test_apply_needs_a_yes_from_a_terminal(world, tty, answer, applied):
    run = world.dectl("apply", tty=tty, stdin=answer)
    assert (run.code == 0, bool(run.writes)) == (applied, applied)


@pytest.mark.parametrize("command", ["plan", "apply --yes", "status"])
@pytest.mark.parametrize("tty", [True, False])
def test_colour_is_for_terminals_only(world, command, tty):
    assert ("\x1b[" in world.dectl(command, tty=tty, env={"TERM": "xterm"}).output) == tty


@pytest.mark.parametrize("command", ["validate", "render", "plan", "status"])
def test_reading_commands_never_write(world, command):
    run = world.dectl(command)
    assert run.code == 0
    assert not any(request.is_write for request in run.requests)


def test_a_sim_url_needs_no_set_up(world):
    world.backends.clear()
    assert world.apply().requests == []
    assert (world.root / ".dectl" / "local.db").is_file()
    assert world.plan().actions == {}
    world.remove(".dectl")
    assert world.plan().actions[PIPELINE] == "create"


@pytest.mark.parametrize(
    "credentials", [{"DECTL_USERNAME": "sim", "DECTL_PASSWORD": "sim"}, {"DECTL_TOKEN": "sim"}]
)
def test_an_http_url_takes_credentials_from_the_environment(credentials):
    with World(http=True) as world:
        world.edit("dectl.yaml", "url: sim:.dectl/local.db", f"tenant: sim\n    url: {world.url}")
        assert world.apply(code=1).requests == []
        world.environ |= credentials
        world.apply()
        assert world.simulator.running("thumbnails") == RUNNING
        world.assert_converged()
