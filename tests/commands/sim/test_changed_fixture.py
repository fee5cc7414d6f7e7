"""Which commands notice a change of the fixture, and how soon."""

import pytest


@pytest.fixture
def applied(world):
    world.backends = {}
    with world.document("dectl.yaml") as settings:
        settings["environments"]["local"]["fixture"] = "sim.yaml"
    world.write("sim.yaml", 'traffic: {"*": 2}\n')
    world.apply()
    return world


@pytest.mark.parametrize(
    "command", ["plan", "validate", "validate --all", "validate sim.yaml", "sim advance 1s"]
)
def test_a_bad_key_fails_every_command_that_reads_the_fixture(applied, command):
    applied.write("sim.yaml", "# a typo\ntrafic: {}\n")
    run = applied.dectl(command)
    assert run.code == 1
    assert "sim.yaml:2" in run.output
    assert "Did you mean 'traffic'?" in run.output


def test_a_bad_fixture_stops_neither_a_reset_nor_a_check_of_other_files(applied):
    applied.write("sim.yaml", "trafic: {}\n")
    assert applied.dectl("validate pipelines").code == 0
    assert applied.dectl("sim reset --yes").code == 0


def test_new_failures_show_in_status_once_their_retries_have_had_time(applied):
    applied.clock.sleep(120)
    applied.write("sim.yaml", 'traffic: {"*": 2}\nfailures: {"*": 100%}\n')
    codes = []
    for seconds in (0, 14, 7):
        applied.clock.sleep(seconds)
        codes.append(applied.dectl("status --check").code)
    assert codes == [0, 0, 2]

    applied.write("sim.yaml", 'traffic: {"*": 10}\n')
    assert applied.dectl("status --check").code == 2
    applied.clock.sleep(3)
    assert applied.dectl("status --check").code == 0
