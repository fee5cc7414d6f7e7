"""`logs` and `traces` take a pattern, and `traces` a status."""

import pytest
from support.releases import ship, start

from dectl.simulator.cluster.telemetry import SECOND, add_log


@pytest.fixture
def fleet(world):
    """Three pipelines. The first has had failing events, and then five good minutes."""
    for folder in ("functions", "pipelines", "triggers"):
        world.remove(folder)
    start(world, 3)
    ship(world, "fails", code=3)
    world.dectl("rollback pipeline/scans-01 --yes")
    world.clock.sleep(300)
    return world


def test_a_status_is_looked_for_beyond_the_newest_traces(fleet):
    assert "ERROR" not in fleet.dectl("traces scans-01 --limit 2").stdout
    found = fleet.dectl("traces '*' --status error --limit 2 -o json").json["traces"]
    assert [(each["pipeline"], each["status"]) for each in found] == [("scans-01", "ERROR")] * 2
    assert "use one of OK, ERROR, UNSET" in fleet.dectl("traces scans-01 --status bad").stderr


@pytest.mark.parametrize(("command", "time"), [("logs", "time"), ("traces", "start")])
def test_a_pattern_shows_the_newest_of_all_that_match(fleet, command, time):
    with fleet.simulator.database.transaction(write=True) as store:
        for age in range(12):
            resource = {"pipeline_name": f"scans-0{age % 3 + 1}", "function_name": "ocr"}
            add_log(store, resource, round(fleet.clock.wall() - age) * SECOND, "INFO", "a line")

    def rows(name):
        return fleet.dectl(f"{command} '{name}' --limit 6 -o json").json[command]

    apart = sorted(rows("scans-02") + rows("scans-03"), key=lambda row: row[time])
    assert rows("scans-0[23]") == apart[-6:]
    assert "scans-03/ocr" in fleet.dectl(f"{command} 'pipeline/*-03'").stdout
    missed = fleet.dectl(f"{command} 'ocr-*'")
    assert missed.code == 1
    assert "no pipeline of this environment matches ocr-*" in missed.stderr


def test_a_pattern_leaves_out_pipelines_of_other_owners(fleet):
    fleet.dectl("forget pipeline/scans-03 --yes")
    found = fleet.dectl("traces 'scans-*' -o json").json["traces"]
    assert {each["pipeline"] for each in found} == {"scans-01", "scans-02"}
