"""Deleting all that a small project owns."""

import pytest
from support.tenant import FILES, declare_spares


@pytest.fixture
def world(world):
    for folder in ("pipelines", "functions", "triggers"):
        world.remove(folder)
    declare_spares(world, 3)
    world.establish()
    return world


@pytest.mark.parametrize("command", ["plan", "apply --yes"])
def test_it_is_refused_and_says_what_would_go(world, command):
    declare_spares(world, 0)
    world.write(FILES["trigger/nightly-reindex"], {"name": "other", "cron_schedule": "0 * * * *"})
    run = world.dectl(f"{command} --prune")
    assert (run.code, run.writes) == (1, [])
    assert "function/spare-0, function/spare-1, function/spare-2" in run.stderr
    assert "destroy" not in run.output
    world.apply("--prune --allow-mass-delete")
    assert world.ui.rows("functions") == []


def test_renaming_everything_is_no_mass_delete(world):
    world.write(
        "functions/spares.yaml", world.read("functions/spares.yaml").replace("spare", "new")
    )
    world.apply("--prune")
    assert {row["name"] for row in world.ui.rows("functions")} == {"new-0", "new-1", "new-2"}
