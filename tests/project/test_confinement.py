"""What a dectl.yaml from a pull request can reach under DECTL_CONFINE, and what errors quote."""

import shutil

import pytest

CONFINED = {"DECTL_CONFINE": "true"}
PLANTED = "planted"


@pytest.fixture
def outside(world):
    """A folder beside the project, to which the project's `.link` leads too."""
    world.backends = {}
    folder = world.scratch / "outside"
    folder.mkdir()
    (folder / "file").write_text(f"{PLANTED}: {{{PLANTED}: {PLANTED}}}\n")
    (world.root / ".link").symlink_to(folder)
    return folder


def configure(world, **keys):
    with world.document("dectl.yaml") as config:
        config["environments"]["local"] |= keys


SETTINGS = {
    "url": lambda path: f"sim:{path}.db",
    "ca_file": str,
    "client_cert": str,
    "client_key": str,
    "fixture": str,
    "var_files": lambda path: [path],
    "secrets": lambda path: {"keys": {"file": path}},
    "secrets.entries": lambda path: {"keys": {"entries": {"KEY": {"file": path}}}},
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_no_setting_leads_outside(world, outside, setting):
    for folder in (outside, "../outside", ".link"):
        configure(world, **{setting.partition(".")[0]: SETTINGS[setting](f"{folder}/file")})
        run = world.plan(env=CONFINED, code=1)
        assert {found["code"] for found in run.json["diagnostics"]} == {"outside-project"}
        assert PLANTED not in run.output
    assert [file.name for file in outside.iterdir()] == ["file"]


def test_gits_folder_is_outside(world):
    configure(world, secrets={"keys": {"entries": {"KEY": {"file": ".git/config"}}}})
    assert "DECTL_CONFINE" in world.plan(env=CONFINED, code=1).stderr


def test_links_beside_a_database_are_not_written_through(world, outside):
    configure(world, url="sim:.dectl/local.db")
    (world.root / ".dectl").mkdir(exist_ok=True)
    (world.root / ".dectl/.gitignore").symlink_to(outside / "ignore")
    (log := world.root / ".dectl/local.db-wal").symlink_to(outside / "log")
    world.plan(env=CONFINED, code=1)
    log.unlink()
    world.plan(env=CONFINED)
    assert [file.name for file in outside.iterdir()] == ["file"]


def test_import_does_not_write_through_a_link(world, outside):
    world.apply()
    shutil.rmtree(world.root / "triggers")
    (world.root / "triggers").symlink_to(outside)
    run = world.dectl("import trigger/new-photo")
    assert (run.code, "outside the project" in run.stderr) == (1, True)
    assert [file.name for file in outside.iterdir()] == ["file"]


def test_only_confinement_limits_paths_and_never_the_operators_own(world, outside):
    configure(world, ca_file="../outside/file")
    world.plan(env=CONFINED | {"DECTL_CA_FILE": str(outside / "file")})
    configure(world, url="sim:../outside/state.db")
    world.apply(env={"DECTL_CONFINE": "false"})
    assert (outside / "state.db").exists()


@pytest.mark.parametrize(
    "text",
    [
        "keys: {planted: [planted]}",
        "keys: {planted: [], planted_too: <planted>}",
        "keys: {planted: a, planted: b}",
        "keys: {a: !planted b}",
        "keys: {a: *planted}",
        "keys: {a: b,planted}",
        "keys: {a: {{ planted }}}",
        "planted: 'planted",
        "entries: [{key: planted, value: a}, {key: planted, value: b}]",
        "name: a$planted\nentries: [{key: a, value: b}]",
    ],
)
def test_errors_quote_nothing_from_a_secret_file(world, text):
    configure(world, secrets={"keys": {"file": ".keys/file.yaml"}})
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"].setdefault("config", {})["secrets"] = ["keys"]
    world.write(".keys/file.yaml", text)
    run = world.apply(code=1)
    assert ".keys/file.yaml" in run.output
    assert PLANTED not in run.output
