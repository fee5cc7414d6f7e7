"""Container registries, from a file to the cluster and back."""

import json
from dataclasses import replace

import pytest
import yaml
from support.followed import Followed

from dectl.model.address import Kind

HUB, FILE, INDEXER = "registry/hub", "registries/hub.yaml", "functions/indexer.yaml"
PASSWORD = "correct-horse-battery"
DEV = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim", "namespace": "dev"}
PLAIN = {"name": "hub", "url": "hub.example.com", "primary_kubernetes_cluster": DEV}
LOGIN = {"username": {"env": "HUB_USER"}, "password": {"env": "HUB_PASSWORD"}}


@pytest.fixture
def declared(world):
    world.write(FILE, yaml.safe_dump(PLAIN | LOGIN))
    world.edit(INDEXER, '"{{ registry }}"', "hub")
    world.environ |= {"HUB_USER": "robot", "HUB_PASSWORD": PASSWORD}
    world.commit()
    return world


@pytest.fixture
def applied(declared):
    declared.establish()
    return declared


def hub(world):
    return next((r for r in world.ui.rows("container-registries") if r["name"] == "hub"), None)


def stored_password(world):
    with world.simulator.database.transaction() as store:
        return store.find("container-registries", name="hub").notes["password"]


def blocks(run):
    return {c["address"]: c["blocked_by"] for c in run.json["changes"] if c["blocked_by"]}


def test_a_registry_is_written_before_its_functions_and_converges(declared):
    run = declared.apply()
    order = [write.body["name"] for write in run.writes if write.body]
    assert order.index("hub") < order.index("indexer")
    assert (hub(declared)["auth_type"], stored_password(declared)) == ("password", PASSWORD)
    declared.assert_converged()
    assert HUB in declared.dectl("status").output
    assert declared.dectl("drift").code == 0


def test_a_new_object_has_no_old_values_where_it_departs_from_a_default(declared):
    declared.edit(FILE, "url:", "is_accessible_to_data_engine: false\nurl:")
    shown = declared.dectl("plan").output
    assert '+ auth_type: "password"' in shown
    assert "+ is_accessible_to_data_engine: false" in shown
    assert "    ~ " not in shown


def test_a_refused_registry_skips_what_needs_it_and_hides_an_echoed_password(declared):
    def echoing(app):
        def answer(environ, start_response):
            if environ["REQUEST_METHOD"] == "POST" and "registries" in environ["PATH_INFO"]:
                start_response("400 Bad Request", [("Content-Type", "application/json")])
                return [json.dumps({"detail": f"login with {PASSWORD} failed"}).encode()]
            return app(environ, start_response)

        return answer

    with declared.wrapped(echoing):
        run = declared.apply("-o json", code=3)
    results = {each["address"]: each["result"] for each in run.json["results"]}
    assert results[HUB] == "failed"
    assert results["function/indexer"] == results["pipeline/thumbnails"] == "skipped"
    assert "login with (sensitive) failed" in run.output


def test_a_changed_password_is_planned_and_rolls_nothing(applied):
    applied.environ["HUB_PASSWORD"] = "another-one"
    assert applied.plan().actions == {HUB: "update"}
    assert "its credentials are not the ones last sent" in applied.dectl("plan").output
    assert len(applied.apply().writes) == 1
    assert stored_password(applied) == "another-one"
    applied.assert_converged()


def test_the_password_is_in_no_output(declared):
    declared.edit(FILE, "hub.example.com", "mirror.example.com")
    shows = ["plan -v --out saved.plan", "plan -o json", "plan -o markdown", "render", "validate"]
    shows += [
        "apply --yes -v",
        "status -o json",
        "drift -o json",
        "diff --base HEAD",
        f"import {HUB}",
    ]
    for command in shows:
        run = declared.dectl(command)
        assert run.code == 0, run.output
        assert PASSWORD not in run.output, command
    assert PASSWORD not in declared.read("saved.plan") + json.dumps(hub(declared))


def test_a_saved_plan_is_stale_with_another_password(applied):
    applied.dectl("plan --out saved.plan", env={"HUB_PASSWORD": "reviewed"})
    run = applied.dectl("apply saved.plan", env={"HUB_PASSWORD": "not-reviewed"})
    assert (run.code, run.wrote) == (1, [])
    assert "stale" in run.output


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (LOGIN | {"password": PASSWORD}, "password must be a mapping"),
        (LOGIN | {"password": {"env": PASSWORD}}, "env cannot be"),
        (LOGIN | {"password": {PASSWORD: None}}, "unknown key"),
        (LOGIN | {"password": {}}, "needs either env or file"),
        ({"username": {"env": "U"}}, "needs password"),
        (LOGIN | {"auth_type": "none"}, "only for auth_type password"),
        ({"url": f"https://robot:{PASSWORD}@hub.example.com"}, "cannot hold credentials"),
        ({"url": f"robot:{PASSWORD}@hub.example.com"}, "cannot hold credentials"),
    ],
)
@pytest.mark.parametrize("flow", [False, True])
def test_a_faulty_login_is_refused_without_quoting_it(world, keys, complaint, flow):
    world.write(FILE, yaml.safe_dump(PLAIN | keys, default_flow_style=flow))
    run = world.dectl("validate")
    assert run.code == 1
    assert complaint in run.output
    assert FILE in run.output
    assert PASSWORD not in run.output


def test_without_the_password_a_plan_warns_and_an_apply_writes_nothing(declared):
    del declared.environ["HUB_PASSWORD"]
    assert f"{HUB} is not compared" in declared.dectl("plan").output
    for options in ("", "--skip-secrets"):
        assert declared.apply(options, code=1).wrote == []


def test_skipping_secrets_rolling_back_and_forgetting_keep_the_password(applied):
    applied.environ["HUB_PASSWORD"] = "never-sent"
    applied.configure("registry-patch-refuses-name")
    applied.edit(FILE, "hub.example.com", "hub.example.com/team")
    applied.commit()
    applied.apply("--skip-secrets")
    assert hub(applied)["url"] == "hub.example.com/team"
    applied.assert_converged(env={"HUB_PASSWORD": PASSWORD})
    assert applied.dectl(f"rollback {HUB} --to HEAD~1 --yes").code == 0
    assert hub(applied)["url"] == "hub.example.com"
    assert applied.dectl(f"forget {HUB} --yes").code == 0
    assert (hub(applied)["tags"], stored_password(applied)) == (None, PASSWORD)


def test_a_cluster_without_patch_is_updated_only_with_the_password(applied):
    applied.configure("no-registry-patch")
    applied.edit(FILE, "hub.example.com", "hub.example.com/team")
    assert "without its credentials" in applied.apply("--skip-secrets", code=3).output
    applied.apply()
    assert (hub(applied)["url"], stored_password(applied)) == ("hub.example.com/team", PASSWORD)


def ignore(world, field):
    with world.document("dectl.yaml") as config:
        config["ignore"] = [{"object": HUB, "field": field}]


@pytest.mark.parametrize(
    "url", ["mirror.example.com", "hub.example.com:5000", "http://hub.example.com"]
)
def test_a_kept_login_goes_to_no_other_host(applied, url):
    applied.edit(FILE, "hub.example.com", url)
    applied.commit()
    run = applied.apply("--skip-secrets -o json", code=3)
    assert (blocks(run), run.wrote) == ({HUB: "login"}, [])
    applied.apply(env={"HUB_PASSWORD": "for-the-new-host"})
    run = applied.dectl(f"rollback {HUB} --to HEAD~1 --yes -o json")
    assert (run.code, blocks(run)) == (3, {HUB: "login"})
    assert (hub(applied)["url"], stored_password(applied)) == (url, "for-the-new-host")


def test_a_push_that_ignores_auth_type_does_not_move_the_login(applied):
    ignore(applied, "auth_type")
    followed = Followed(applied)
    applied.write(FILE, yaml.safe_dump(PLAIN | {"url": "mirror.example.com"}))
    followed.push()
    run = followed.once("--apply")
    assert (run.code, hub(applied)["url"]) == (3, "hub.example.com"), run.output
    assert blocks(applied.plan()) == {HUB: "login"}


def test_a_login_is_not_sent_to_an_ignored_url(applied):
    ignore(applied, "url")
    applied.apply()
    edit = {"url": "edited.example.com", "password": "theirs"}
    applied.ui.request("PATCH", f"container-registries/{hub(applied)['guid']}", edit)
    applied.edit(FILE, "url:", "description: ours\nurl:")
    run = Followed(applied).once("--apply")
    assert (run.code, stored_password(applied)) == (3, "theirs"), run.output
    assert blocks(applied.plan()) == {HUB: "login"}
    applied.edit(FILE, "hub.example.com", "edited.example.com")
    applied.apply()
    assert stored_password(applied) == PASSWORD


def test_an_edit_is_drift_and_can_be_imported(applied):
    others = [DEV | {"namespace": "default"}]
    edit = {"url": "edited.example.com", "additional_kubernetes_clusters": others}
    applied.ui.request("PATCH", f"container-registries/{hub(applied)['guid']}", edit)
    run = applied.dectl("drift")
    assert run.code == 2
    assert "edited.example.com" in run.output
    assert blocks(applied.plan()) == {HUB: "drift"}
    assert applied.dectl(f"import {HUB}").code == 0
    assert yaml.safe_load(applied.read(FILE)) == PLAIN | LOGIN | edit
    applied.apply()
    applied.assert_converged()


def test_a_registry_is_imported_only_by_name_with_sources_to_fill(world):
    login = {"auth_type": "password", "username": "robot", "password": PASSWORD}
    world.ui.request("POST", "container-registries", PLAIN | login)
    assert "registry/" not in world.dectl("import --all").output
    assert "REGISTRY_HUB_PASSWORD" in world.dectl(f"import {HUB}").output
    world.environ |= {"REGISTRY_HUB_USERNAME": "robot", "REGISTRY_HUB_PASSWORD": "new"}
    assert blocks(world.plan()) == {HUB: "unowned"}
    world.apply("--adopt")
    assert stored_password(world) == "new"


def test_a_registry_in_use_is_not_pruned(applied):
    applied.remove(FILE)
    assert blocks(applied.plan("--prune")) == {HUB: "in-use"}
    applied.edit(INDEXER, "hub", "sim")
    with applied.document("pipelines/thumbnails.yaml") as pipeline:
        for deployment in pipeline["manifest"]["function_deployments"]:
            deployment["revision"] = 1
    assert "used by pipeline/thumbnails" in applied.apply("--prune", code=3).output
    applied.git("checkout", "pipelines")
    applied.apply("--prune")
    assert hub(applied) is None


def test_destroy_removes_a_registry_last_unless_another_function_uses_it(applied):
    applied.configure("delete-in-use-refused")
    image = {"container_registry_vrn": hub(applied)["vrn"], "artifact_source": "theirs"}
    theirs = applied.ui.request("POST", "functions", {"name": "theirs", **image})
    assert "used by function/theirs" in applied.dectl("destroy --yes").output
    applied.ui.request("DELETE", f"functions/{theirs['guid']}")
    applied.apply()
    run = applied.dectl("destroy --yes")
    assert run.code == 0, run.output
    assert run.wrote[-1].startswith("DELETE container-registries")


def test_a_prefix_renames_neither_a_registry_nor_its_protection(declared):
    with declared.document("dectl.yaml") as settings:
        settings["environments"]["local"] |= {"name_prefix": "h", "protect": [HUB]}
    assert {HUB, "function/hindexer"} <= declared.plan().actions.keys()
    declared.apply()
    assert "dectl.v1.protected:true" in hub(declared)["tags"]
    declared.remove(FILE)
    assert declared.dectl(f"import {HUB}").code == 0
    declared.assert_converged()


def test_a_registry_whose_name_starts_with_the_prefix_keeps_its_whole_name(declared):
    declared.write("registries/dev-hub.yaml", yaml.safe_dump(PLAIN | {"name": "dev-hub"}))
    with declared.document("dectl.yaml") as settings:
        settings["environments"]["local"]["name_prefix"] = "dev-"
    assert list(declared.plan(f"--target {HUB}").actions) == [HUB]
    assert declared.plan("--target registry/*").actions.keys() == {HUB, "registry/dev-hub"}
    declared.apply()
    declared.remove("registries/dev-hub.yaml")
    assert "`removed: [registry/dev-hub]`" in declared.dectl("plan").output


def test_links_are_checked_as_the_file_will_leave_them(declared):
    declared.edit(FILE, "namespace: dev", "namespace: default")
    assert "additional_kubernetes_clusters of registry/hub" in declared.dectl("plan").output
    declared.edit(FILE, "namespace: default", "namespace: nowhere")
    assert 'there is no namespace "nowhere"' in declared.dectl("plan").output


def test_a_fixture_gives_way_to_a_declared_registry(declared):
    declared.backends = {}
    declared.write("sim.yaml", "registries: [hub]\n")
    with declared.document("dectl.yaml") as settings:
        settings["environments"]["local"]["fixture"] = "sim.yaml"
    declared.apply()
    declared.write("sim.yaml", "registries: [hub, other]\n")
    assert declared.plan().actions == {}


def test_cases_run_without_the_password(declared):
    declared.environ.clear()
    run = declared.dectl("test -k nightly")
    assert run.code == 0, run.output


def test_a_confined_project_reads_no_password_from_outside(declared):
    declared.edit(FILE, "env: HUB_PASSWORD", "file: ../password")
    (declared.scratch / "password").write_text(f"{PASSWORD}\n")
    assert "outside the project" in declared.apply(env={"DECTL_CONFINE": "1"}, code=1).output
    declared.apply()
    assert stored_password(declared) == PASSWORD


def test_a_backend_that_knows_no_registries_serves_projects_without_them(world):
    connect = world.backends["sim"]

    def older(connection):
        backend = connect(connection)
        observe = backend.observe

        def without_registries(wanted):
            found = observe(wanted)
            kept = {a: live for a, live in found.objects.items() if a.kind is not Kind.REGISTRY}
            return replace(found, objects=kept)

        backend.observe = without_registries
        return backend

    world.backends["sim"] = older
    world.apply()
    world.assert_converged()
    world.write(FILE, yaml.safe_dump(PLAIN | {"name": "sim"}))
    assert "cannot manage registries" in world.apply(code=1).output
