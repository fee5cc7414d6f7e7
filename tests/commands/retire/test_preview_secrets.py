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


def test_the_hint_for_an_inherited_protect_works(world):
    declare(set_up(world), FROM_VARIABLE, protect=["pipeline/*"])
    with world.document("dectl.yaml") as config:
        config["environments"]["preview"] = {"extends": "local", "name_prefix": "pr-"}
    world.apply("-e preview")
    run = world.dectl("destroy -e preview --yes")
    assert (run.code, "`protect: []`" in run.output) == (3, True)
    with world.document("dectl.yaml") as config:
        config["environments"]["preview"]["protect"] = []
    world.apply("-e preview")
    destroy(world, "-e preview")
    world.settle()
    assert world.ui.rows("pipelines") == []
