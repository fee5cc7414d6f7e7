"""A project with two stages on a simulator each, and the workflow that `init` writes for it."""

from contextlib import contextmanager

from support.fleet import declare_fleet
from support.github import GitHub
from support.program import dectl_program
from support.world import World

INIT = "init --ci github --stages staging,prod"


@contextmanager
def two_stages():
    """Yield staging, whose folder holds the project, and production. They share one clock."""
    with World(None, http=True) as staging, World(None, http=True) as prod:
        prod.clock = staging.clock
        prod.holds()
        clusters = {"staging": staging, "prod": prod}
        environments = {name: {"url": each.url, "tenant": "sim"} for name, each in clusters.items()}
        declare_fleet(staging, 1, environments=environments, default_environment="staging")
        staging.commit()
        yield staging, prod


@contextmanager
def staged_github(staging, prod):
    run = staging.dectl(INIT)
    assert run.code == 0, run.output
    staging.commit()
    with dectl_program(staging.clock) as program:
        github = GitHub(staging.root, staging.scratch, program)
        github.settings = {"vars.DECTL_SOURCE": "https://git.example.com/dectl.git"}
        login = {"secrets.DECTL_USERNAME": "sim", "secrets.DECTL_PASSWORD": "sim"}
        github.environments = {
            "staging": login | {"vars.DECTL_URL": staging.url},
            "prod": login | {"vars.DECTL_URL": prod.url},
        }
        yield github


def codes(jobs):
    """The exit code of each stage that ran. pytest shows the logs if the test fails."""
    for name, job in jobs.items():
        print(name, job.log)
    return {name: job.code for name, job in jobs.items()}


def tag_in(cluster):
    return cluster.simulator.running("scans-01")["ocr"].rpartition(":")[2]
