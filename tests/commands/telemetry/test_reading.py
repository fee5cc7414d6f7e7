"""`logs` and `traces` show all that was asked for, or say what they left out."""

import pytest
from support.releases import ship, start

from dectl.simulator.cluster.telemetry import SECOND, add_log


def log(world, count):
    world.establish()
    world.clock.sleep(2000)
    resource = {"pipeline_name": "thumbnails", "function_deployment_name": "indexer"}
    first = round(world.clock.wall() - count) * SECOND
    with world.simulator.database.transaction(write=True) as store:
        for number in range(count):
            add_log(store, resource, first + number * SECOND, "INFO", f"line {number}", "user")


def test_small_pages_do_not_shorten_the_log(world):
    log(world, 250)
    world.configure(max_page=5)
    found = world.dectl("logs thumbnails --limit 200 -o json").json
    assert [line["message"] for line in found["logs"]] == [f"line {n}" for n in range(50, 250)]
    assert found["diagnostics"] == []


def test_a_search_that_stops_says_where(world):
    log(world, 1010)
    world.configure(max_page=1)
    run = world.dectl("logs thumbnails --limit 1005")
    lines = run.stdout.splitlines()
    assert (run.code, len(lines)) == (0, 1000)
    assert f"the search stopped at {lines[0][:19]} UTC" in run.stderr
    assert "--severity or --trace-id for logs" in run.stderr


@pytest.mark.parametrize("switches", [[], ["no-span-attributes"]])
def test_a_failed_trace_shows_its_error(world, switches):
    for folder in ("functions", "pipelines", "triggers"):
        world.remove(folder)
    start(world, 1)
    ship(world, "fails", code=3)
    world.configure(*switches)
    traces = world.dectl("traces scans-01 -o json").json["traces"]
    command = f"traces scans-01 {next(t['id'] for t in traces if t['status'] == 'ERROR')}"
    error = next(s["error"] for s in world.dectl(f"{command} -o json").json["spans"] if s["error"])
    assert error["type"] == "RuntimeError"
    shown = world.dectl(command).stdout
    assert shown.count("failed: RuntimeError: the fixture says that this image fails") == 1
    assert all(line in shown for line in error["stack"].splitlines())
