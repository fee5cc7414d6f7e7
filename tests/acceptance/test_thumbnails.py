"""The shipped example, with its real handlers: boto3, Pillow and the simulator's S3."""


def test_the_cases_pass(world):
    run = world.dectl("test")
    assert (run.code, "3 passed" in run.stdout) == (0, True), run.output


def test_without_its_prefix_the_trigger_fires_on_thumbnails_for_ever(world):
    with world.document("triggers/new-photo.yaml") as trigger:
        del trigger["name_prefix"]
    run = world.dectl("test -k resized")
    assert run.code == 3, run.output
    assert "A chain of events does not end" in run.stdout
    assert len(run.stdout.splitlines()) < 30
    cycle, cure = run.stdout.splitlines()[2:4]
    assert ("new-photo" in cycle, "thumbnailer" in cycle) == (True, True), cycle
    assert ("name_prefix" in cure, "in/" in cure) == (True, True), cure

    world.apply()
    played = world.dectl("sim put photos/in/cat.jpg --file tests/cat.jpg --state ../cluster.db")
    assert (played.code, played.stderr.splitlines()[-1].strip()) == (1, cure.strip())
