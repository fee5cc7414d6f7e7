"""What Git tracks but the checkout lacks is unread, never absent; a ref has one meaning."""

import pytest

PIPELINE = "pipelines/thumbnails.yaml"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


@pytest.fixture
def live(world):
    world.write(".gitignore", ".dectl/\n")
    world.commit()
    world.apply()
    return world


def add_empty_submodule(world, path):
    (world.root / path).mkdir(parents=True)
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}")
    world.commit()


def sparse(world):
    world.git("sparse-checkout", "set", "functions", "triggers")


def flagged(flag):
    def hide(world):
        world.git("update-index", flag, PIPELINE)
        world.remove(PIPELINE)

    return hide


def sparse_behind_a_link(world):
    world.git("mv", "pipelines", ".shared")
    (world.root / "pipelines").symlink_to(".shared")
    world.commit()
    sparse(world)


@pytest.mark.parametrize(
    "hide",
    [sparse, sparse_behind_a_link, flagged("--skip-worktree"), flagged("--assume-unchanged")],
)
def test_a_file_that_is_not_checked_out_is_not_pruned(live, hide):
    hide(live)
    run = live.apply("--prune --allow-mass-delete", code=1)
    assert f"{PIPELINE}: Git tracks it, but it is not checked out" in run.stderr
    assert run.writes == []
    assert live.plan("--ref HEAD --prune").actions == {}


@pytest.mark.parametrize("link", ["pipelines", PIPELINE])
@pytest.mark.parametrize("cause", ["a link to nothing", "as a plain file"])
def test_what_a_broken_link_leads_to_is_not_pruned(live, link, cause):
    (live.root / ".shared").mkdir()
    live.git("mv", link, ".shared/moved")
    (live.root / link).symlink_to("../" * link.count("/") + ".shared/moved")
    live.commit()
    assert live.plan("--prune").actions == {}
    if cause == "a link to nothing":
        live.remove(".shared")
    else:
        live.git("config", "core.symlinks", "false")
        (live.root / link).unlink()
        live.git("checkout", link)
    run = live.apply("--prune", code=1)
    assert (cause in run.stderr, run.writes) == (True, [])
    with live.document("dectl.yaml") as settings:
        settings["exclude"] = [link]
    assert live.plan("--prune").actions == {"pipeline/thumbnails": "delete"}


def test_a_broken_link_that_could_hold_no_objects_is_no_error(live):
    (live.root / "data").symlink_to(live.scratch / "not-mounted")
    (live.root / "notes.md").symlink_to("gone.md")
    live.commit()
    assert live.plan("--prune").actions == {}


@pytest.mark.parametrize("source", ["", "--ref HEAD"])
def test_an_lfs_pointer_is_an_error_unless_excluded(live, source):
    live.write("data/big.json", POINTER)
    live.commit()
    assert "Git LFS pointer" in live.plan(source, code=1).stderr
    with live.document("dectl.yaml") as settings:
        settings["exclude"] = ["data/"]
    live.commit()
    assert live.plan(source).actions == {}


@pytest.mark.parametrize(
    ("patterns", "code"),
    [
        ({}, 1),
        ({"exclude": ["vendor/"]}, 0),
        ({"exclude": ["vendor/lib/**"]}, 0),
        ({"exclude": ["vendor/lib/*", "!vendor/lib/ours.yaml"]}, 1),
        ({"include": ["pipelines/*", "functions/*", "triggers/*"]}, 0),
        ({"include": ["*.yaml"]}, 1),
        ({"include": ["vendor/lib/pipelines/*.yaml"]}, 1),
    ],
)
def test_an_empty_submodule_is_an_error_if_it_could_hold_objects(world, patterns, code):
    with world.document("dectl.yaml") as settings:
        settings |= patterns
    world.commit()
    add_empty_submodule(world, "vendor/lib")
    for source in ("", "--ref HEAD"):
        assert ("git submodule update" in world.plan(source, code=code).stderr) == bool(code)


def test_an_edit_that_git_is_told_to_overlook_is_not_stamped_as_the_commit(live):
    live.git("update-index", "--skip-worktree", "functions/thumbnailer.yaml")
    live.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    live.apply()
    assert "dirty" in live.dectl("status").stdout


@pytest.mark.parametrize(
    "command", ["rollback --yes --to rel", "plan --ref rel~0", "diff --base rel"]
)
def test_a_ref_with_two_meanings_is_refused(live, command):
    live.git("config", "core.warnAmbiguousRefs", "false")
    live.git("tag", "rel")
    live.git("branch", "rel")
    assert live.dectl(command).code == 0
    live.git("branch", "--force", "rel", live.commit())
    run = live.dectl(command)
    assert run.code == 1
    assert "refs/tags/rel" in run.stderr
    assert "refs/heads/rel" in run.stderr
    assert live.dectl(command.replace("rel", "refs/tags/rel")).code == 0


def test_init_does_not_exclude_what_it_could_not_read(world):
    world.remove("dectl.yaml")
    world.commit()
    sparse(world)
    assert "not checked out" in world.dectl("init").stderr
    assert "exclude" not in world.read("dectl.yaml")


def test_an_lfs_pointer_is_not_sent_as_a_secret(world):
    world.write("key.pem", POINTER)
    with world.document("dectl.yaml") as settings:
        settings["secrets"] = {"tls": {"entries": {"key": {"file": "key.pem"}}}}
    with world.document(PIPELINE) as pipeline:
        pipeline.get("manifest", pipeline).setdefault("config", {})["secrets"] = ["tls"]
    assert "Git LFS pointer" in world.apply(code=1).stderr
