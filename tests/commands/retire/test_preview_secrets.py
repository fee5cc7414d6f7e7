"""What `destroy` does with the secrets that a preview's pipelines name."""

from types import SimpleNamespace

import pytest
from support.secrets import FROM_VARIABLE, declare, held, pipeline, set_up

from dectl import Backend

COPY = "pr-keys"


@pytest.fixture
def preview(world):
    declare(set_up(world), name_prefix="pr-")
    return world


def destroy(world, options=""):
    run = world.dectl(f"destroy --yes -o json {options}", env={"KEY": ""})
    assert run.code == 0, run.output
    return " ".join(d["message"] for d in run.json["diagnostics"] if d["code"] == "secret-left")


def test_each_copy_that_it_sent_goes_and_a_hand_made_secret_is_listed(preview):
    preview.holds(secrets=["by-hand"])
    pipeline(preview, "second", ["keys", "by-hand"], namespace="default")
    preview.apply()
    assert f"secret/{COPY}" in preview.dectl("destroy").output
    left = destroy(preview)
    assert left == "secret/by-hand stays in namespace default: dectl.yaml does not declare it"
    assert held(preview, COPY) is held(preview, COPY, "default") is None
    assert held(preview, "by-hand", "default") is not None


def test_a_secret_declared_for_the_preview_alone_replaces_the_hand_made_one(world):
    world.holds(secrets=["by-hand"])
    pipeline(world, "first", ["by-hand"])
    with world.document("dectl.yaml") as config:
        config["environments"]["local"] |= {"name_prefix": "pr-"}
    world.apply()
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["secrets"] = {"by-hand": FROM_VARIABLE}
    assert "secret-detached" not in world.apply(env={"KEY": "trial"}).output
    assert world.ui.deployed("pipeline/pr-first")["config"]["secrets"] == ["pr-by-hand"]
    assert held(world, "pr-by-hand") == {"KEY": "trial"} != held(world, "by-hand")


def test_a_copy_stays_while_another_pipeline_names_it(preview):
    pipeline(preview, "second", ["keys"])
    preview.apply()
    assert preview.dectl("forget pipeline/pr-second --yes").code == 0
    assert "pipeline/pr-second names it" in destroy(preview, "--target pipeline/pr-first")
    assert held(preview, COPY) == {"KEY": "old"}


def test_a_secret_that_dectl_never_sent_stays(preview):
    preview.holds(secrets=[COPY])
    preview.apply("--skip-secrets")
    assert "no pipeline shows that dectl sent it" in destroy(preview)
    assert held(preview, COPY) is not None


def test_a_secret_without_a_prefix_stays(world):
    set_up(world).apply()
    assert "without a name_prefix" in destroy(world)
    assert held(world) == {"KEY": "old"}


def test_a_backend_need_not_delete_secrets(preview):
    preview.apply()
    connect = preview.backends["sim"]

    def plug_in(connection):
        backend = connect(connection)
        names = (name for name in vars(Backend) if not name.startswith("_"))
        return SimpleNamespace(**{name: getattr(backend, name) for name in names})

    preview.backends = {"sim": plug_in}
    assert "this backend cannot" in destroy(preview)


@pytest.mark.parametrize("case", ["named by another", "hand-made", "sent"])
def test_deleting_by_hand_is_advised_only_for_an_unused_secret_that_it_sent(world, case):
    set_up(world).holds(secrets=["by-hand"])
    pipeline(world, "first", ["by-hand" if case == "hand-made" else "keys"])
    pipeline(world, "second", ["keys"] if case == "named by another" else [])
    world.apply()
    notes = world.dectl("destroy --target pipeline/first --yes -o json").json["diagnostics"]
    (left,) = (note for note in notes if note["code"] == "secret-left")
    assert ("Delete it by hand" in (left.get("hint") or "")) == (case == "sent")
