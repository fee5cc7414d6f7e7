"""A world whose project is pushed to a remote, and a watcher in a clone of its own."""

import dectl
from dectl.watch.events import Observer
from dectl.watch.loop import Watcher
from dectl.watch.state import WatchOptions
from dectl.workspace.host import Host


class Followed:
    def __init__(self, world):
        self.world, self.clone, self.events = world, world.scratch / "clone", []
        self.first = world.commit()
        world.git("clone", "--quiet", "--bare", "--template=", ".", "../origin")
        world.git("clone", "--quiet", "--template=", "../origin", "../clone")

    def push(self, message="Change the project"):
        sha = self.world.commit(message)
        self.world.git("push", "--quiet", "--force", "../origin", "main")
        return sha

    def in_clone(self, *arguments):
        return self.world.git("-C", str(self.clone), *arguments)

    def start(self, *observers, variables=None, **options):
        world = self.world
        host = Host(environ=world.environ, clock=world.clock, backends=world.backends)
        workspace = world._cleanup.enter_context(
            dectl.Follower(self.clone, None, variables, host=host)
        )
        observers = [*observers, Observer(on_event=self.events.append)]
        self.workspace = workspace
        self.watcher = Watcher(workspace, WatchOptions(**options), observers)
        return self.watcher

    def round(self):
        """Its result, and the kinds of its alerts; `requests` and `status` are then its own."""
        self.events.clear()
        earlier = len(self.world.requests)
        result = self.watcher.run_round().result
        self.requests, self.status = (
            self.world.requests[earlier:],
            self.watcher.state.json(self.world.clock.wall()),
        )
        return result, [event.kind for event in self.events if event.is_alert]

    @property
    def writes(self):
        return [str(request) for request in self.requests if request.is_write]

    def once(self, options=""):
        return self.world.dectl(f"watch --once -C ../clone {options}")
