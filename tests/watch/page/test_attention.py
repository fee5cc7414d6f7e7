from support.fleet import declare_fleet, release
from support.followed import Followed
from support.world import World

from dectl.watch.page.document import render


def test_the_title_names_what_waits_what_is_held_and_a_broken_commit():
    with World(example=None) as world:
        declare_fleet(world, 1)
        followed = Followed(world)
        watcher = followed.start()

        def page():
            followed.round()
            return render(watcher.state, world.clock.wall()).partition("</title>")[0]

        assert "<title>3 changes wait" in page()
        world.apply()
        release(world, "2.0")
        followed.push()
        world.apply()
        assert "<title>All is well" in page()
        assert world.dectl("rollback pipeline/scans-01 --yes").code == 0
        assert " held" in page()
        world.write("functions/ocr.yaml", {"name": "ocr", "image_tga": "3.0"})
        followed.push()
        assert "<title>The latest commit cannot be used" in page()
