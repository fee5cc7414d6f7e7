"""What a run costs, in requests and imports. Seconds belong to the benchmark."""

import os
import subprocess
import sys

import pytest
from support.world import World

PLAN_REQUESTS = 9  # a login, six lists, and two lists of revisions
PLANNING = 2 * PLAN_REQUESTS - 1  # an apply plans twice, and logs in once
LEASING = 6  # taking and releasing it, each between two reads


def declare(world, count):
    """Write a project of `count` pipelines, each with a function and a trigger of its own."""
    world.write("dectl.yaml", {"project": "p", "environments": {"e": {"url": "sim:x"}}})
    for number in range(count):
        function, trigger = f"f{number}", f"t{number}"
        manifest = {
            "triggers": [{"name": "t", "vrn": f"vast:dataengine:triggers:{trigger}"}],
            "function_deployments": [
                {"name": "f", "function_vrn": f"vast:dataengine:functions:{function}"}
            ],
            "links": [{"source": ["t"], "destination": ["f"], "config": {"retries": 1}}],
        }
        place = {
            "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
            "namespace": "dev",
        }
        image = {"container_registry": "sim", "artifact_source": function, "image_tag": "v1"}
        world.write(f"p{number}.yaml", {"name": f"p{number}", **place, "manifest": manifest})
        world.write(f"{function}.yaml", {"name": function, **image})
        world.write(f"{trigger}.yaml", {"name": trigger, "cron_schedule": "0 3 * * *"})


@pytest.mark.parametrize("count", [3, 15])
def test_a_plan_and_drift_cost_the_same_at_any_size_and_age(count):
    with World(None) as world:
        declare(world, count)
        world.apply()
        world.edit("f0.yaml", "v1", "v2")
        assert len(world.plan().requests) == PLAN_REQUESTS
        world.apply()
        assert len(world.plan().requests) == PLAN_REQUESTS
        assert len(world.dectl("drift").requests) == PLAN_REQUESTS


def test_a_small_project_does_not_read_the_revisions_of_a_crowded_tenant():
    with World(None) as world:
        world.holds(functions={f"other-{number}": 1 for number in range(60)})
        declare(world, 3)
        world.apply()
        paths = [request.path for request in world.plan().requests if "function" in request.path]
        assert sorted(paths) == ["functions", *(f"functions/f{n}/revisions" for n in range(3))]


def test_what_a_first_apply_and_a_small_change_cost():
    def counted(run):
        leases = sum(each.is_lease or "dectl-lease-" in str(each.query) for each in run.requests)
        return len(run.requests) - leases - PLANNING, leases - LEASING

    with World(None) as world:
        world.configure(rollout_seconds=0.1)
        declare(world, 3)
        # Four writes for each pipeline, a read after each save, a poll, and three reads once Ready.
        # One at a time, no poll or lease check is shared. An empty tenant has no revisions to list.
        assert counted(world.apply("--parallelism 1")) == (3 * 11 - 4, 3 * 4)
        world.settle()
        world.edit("p0.yaml", "retries: 1", "retries: 2")
        # A save, a deploy, two polls, and two reads each before and after the save and once Ready.
        # Then one read of traces. The record's two writes each take a lease check and two reads.
        assert counted(world.apply()) == (10 + 1, 2 + 2 * 4)


def test_waiting_longer_costs_no_requests_for_each_pipeline():
    def requests(seconds):
        with World(None) as world:
            world.configure(rollout_seconds=seconds)
            declare(world, 10)
            return len(world.apply().requests)

    polls_in_100_seconds = 100 / 5
    assert requests(200) - requests(100) < 3 * polls_in_100_seconds


def test_a_plan_without_changes_imports_nothing_that_it_does_not_need():
    with World(None, http=True) as world:
        declare(world, 1)
        world.apply()
        world.settle()
        environment = {"url": world.url, "tenant": "sim"}
        world.write("dectl.yaml", {"project": "p", "environments": {"e": environment}})
        world.commit()
        program = (
            "import sys, dectl.cli;"
            "dectl.cli.main(['plan', '-e', 'e', '--detailed-exitcode']); print(*sys.modules)"
        )
        run = subprocess.run(
            [sys.executable, "-c", program],
            cwd=world.root,
            env={"PATH": os.environ["PATH"], "DECTL_TOKEN": "sim"},
            capture_output=True,
            text=True,
        )
    summary, modules = run.stdout.splitlines()
    assert summary.startswith("No changes"), run.stderr
    libraries = {
        "deepdiff",
        "jinja2",
        "croniter",
        "werkzeug",
        "sqlite3",
        "pydantic",
        "opentelemetry",
    }
    own = {
        "dectl.simulator",
        "dectl.apply.runner",
        "dectl.report.markdown",
        "dectl.cli.commands.sim",
        "dectl.project.editing.splicing",
    }
    assert (libraries | own).intersection(modules.split()) == set()
