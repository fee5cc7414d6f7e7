"""The workflows that `init` writes pass on the starter that it writes, with nothing installed.

This installs packages, so `make starter` runs it and `make test` does not.
"""

import os
import shutil
from contextlib import closing
from pathlib import Path

from support.folder import REPOSITORY, Folder
from support.github import GitHub
from support.world import World

from dectl.simulator import Simulator, serve

SECRETS = ("DECTL_USERNAME", "DECTL_PASSWORD", "S3_ENDPOINT_URL", "S3_ACCESS_KEY", "S3_SECRET_KEY")


def published_copy(folder):
    """Commit dectl's source in a repository of its own, and return the URL."""
    copy = Folder(folder)
    for name in ("dectl", "schemas"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, folder)
    copy.commit()
    return folder.as_uri()


def package_settings():
    """How this machine reaches its package index."""
    prefixes = ("PIP_", "UV_", "SSL_", "REQUESTS_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "XDG_")
    own = {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}
    folders = {"XDG_CONFIG_HOME": Path.home() / ".config", "XDG_CACHE_HOME": Path.home() / ".cache"}
    return folders | own | {"PIP_COMPILE": "false"}


def test_the_first_pull_request_its_merge_and_the_drift_check_are_green():
    with World(example=None) as world:
        assert world.dectl("init").code == 0
        cluster = Simulator(world.scratch / "prod.db", fixture=world.root / "sim.yaml")
        with closing(cluster), serve(cluster, port=0) as url:
            with world.document("dectl.yaml") as config:
                entries = {name[3:]: {"env": name} for name in SECRETS if name.startswith("S3_")}
                prod = {"url": url, "tenant": "sim", "secrets": {"s3": {"entries": entries}}}
                config["environments"]["prod"] = prod
            world.commit()
            assert world.dectl("init --ci github").code == 0
            world.commit()

            github = GitHub(world.root, world.scratch, program=None)
            github.machine = package_settings()
            github.settings = {
                "vars.DECTL_URL": url,
                "vars.DECTL_SOURCE": published_copy(world.scratch / "source"),
                **{f"secrets.{name}": "sim" if "DECTL" in name else "made-up" for name in SECRETS},
            }
            for head, first in {"acme/media": "plan", "stranger/media": "diff"}.items():
                about = {"number": 7, "head.repo.full_name": head}
                event = {f"github.event.pull_request.{key}": value for key, value in about.items()}
                job = github.run("plan", event)
                assert (job.code, list(job.environs)) == (0, [first, "validate", "test"]), job.log
                assert "1 passed" in job.log
            assert "pipeline/hello" in github.read("comments")[0]["body"]
            for name in ("apply", "drift"):
                job = github.run(name)
                assert job.code == 0, job.log
            assert list(cluster.running("hello")) == ["hello"]
