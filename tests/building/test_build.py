"""From code to a running pipeline, with Debian's registry, and crane or buildah as the builder."""

import io
import subprocess
import tarfile
from contextlib import contextmanager

import pytest
from support.builder import build_settings, results, staging_variables
from support.manual import blocks
from support.registry import Registry, program, write_login
from support.world import World

NAMES = ("archive", "invoices", "receipts")


@contextmanager
def paperwork(auth):
    """The example, with a registry of its own."""
    program("crane")
    with World("paperwork") as world, Registry(world.scratch, auth) as registry:
        world.edit("dectl.yaml", "127.0.0.1:5000", registry.host)
        world.environ |= staging_variables(world) | registry.environ
        if auth == "token":
            use_buildah(world, registry)
        world.commit()
        yield world, registry


def use_buildah(world, registry):
    """crane refuses a token service on loopback, so that registry gets the other builder."""
    program("buildah")
    store = f"{world.scratch}/buildah/$$"  # one for each run of the shell
    buildah = f"buildah --storage-driver vfs --root {store}/root --runroot {store}/run"
    script = (
        "printf 'FROM scratch\\nCOPY . /\\n' | "
        f"{buildah} build --network none --platform $PLATFORMS --tag $IMAGE --file - . && "
        f"{buildah} push --cert-dir {registry.ca_file.parent} $IMAGE"
    )
    world.environ["REGISTRY_AUTH_FILE"] = str(registry.docker_config / "config.json")
    world.environ["BUILDAH_ISOLATION"] = "chroot"
    with build_settings(world) as settings:
        settings["command"] = ["sh", "-c", script]


def built(world):
    run = world.dectl("build -o json")
    assert run.code == 0, run.output
    return [name for name, result in results(run).items() if result == "built"]


def rolled(world):
    changes = world.apply("-o json").json["changes"]
    addresses = (change["address"].partition("/") for change in changes)
    return [name for kind, _, name in addresses if kind == "pipeline"]


def images(world):
    return {name: world.simulator.running(name)["reader"] for name in NAMES}


@pytest.mark.parametrize("auth", ["open", "htpasswd", "token"])
def test_only_changed_code_is_built_and_old_images_are_found_again(auth):
    with paperwork(auth) as (world, registry):
        assert built(world) == rolled(world) == list(NAMES)
        first_commit, first_images = world.git("rev-parse", "HEAD").strip(), images(world)

        world.edit("functions/archive/main.py", "archived", "stored")
        world.commit()
        assert built(world) == rolled(world) == ["archive"]
        assert images(world)["archive"] != first_images["archive"]
        assert built(world) == []
        second_images = images(world)

        world.edit("shared/names.py", ".stem", ".stem.upper()")
        world.commit()
        assert built(world) == rolled(world) == ["invoices", "receipts"]

        world.git("revert", "--no-edit", "HEAD")
        assert built(world) == []
        assert rolled(world) == ["invoices", "receipts"]
        assert images(world) == second_images

        run = world.dectl(f"rollback --to {first_commit} --yes")
        assert run.code == 0, run.output
        assert images(world) == first_images
        assert [len(registry.tags(f"paperwork/{name}")) for name in NAMES] == [2, 2, 2]


def test_the_image_holds_the_handler_and_what_it_includes():
    with paperwork("open") as (world, _):
        (image,) = world.dectl("build function/invoices -o json").json["images"]
        export = ["crane", "export", f"{image['image']}@{image['digest']}", "-"]
        with tarfile.open(
            fileobj=io.BytesIO(subprocess.check_output(export, env=world.environ))
        ) as tar:
            files = {
                each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()
            }
        assert files == {
            "main.py": world.read("functions/invoices/main.py"),
            "requirements.txt": "",
            "shared/names.py": world.read("shared/names.py"),
        }


@pytest.mark.parametrize("auth", ["htpasswd", "token"])
def test_a_refused_login_builds_nothing(auth):
    with paperwork(auth) as (world, registry):
        write_login(registry.docker_config, registry.host, "not-the-password")
        run = world.dectl("build -o json")
        assert (run.code, run.codes) == (1, ["registry-login"])
        assert "building" not in run.stderr


def test_the_failure_in_the_manual_is_real():
    with paperwork("open") as (world, registry):
        with build_settings(world) as settings:
            settings["command"] = ["sh", "-c", "echo no space left on device; exit 1"]
        run = world.dectl("build function/archive")
        assert run.code == 3
        assert run.stdout.replace(registry.host, "registry.example.com") in blocks(
            "building", "text"
        )
