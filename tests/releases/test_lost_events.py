"""After a failure, dectl says how to list the events that were lost."""

from support.releases import ship, start


def test_a_failed_release_and_a_failed_check_name_the_command(world):
    start(world, 2)
    run = ship(world, "fails", "-e local", code=3)
    command = "dectl dead-letters scans-01 -e local"
    assert f"To list the events that failed meanwhile, run:\n  {command}\n" in run.stdout
    assert f"Lost events:  {command}\n" in world.dectl("status --check -e local").stdout
