"""Clones of one repository, whose commits are made at different times."""

import os
import subprocess
from itertools import count


class Team:
    """`world` runs dectl in whichever clone was entered last."""

    def __init__(self, world):
        self.world, self._minutes, self._numbers = world, count(1), count(1)
        self.origin = world.scratch / "origin.git"
        world.commit("Start")
        world.git("clone", "--quiet", "--bare", ".", str(self.origin))

    def clone(self, *options):
        """Make a clone, and enter it."""
        folder = self.world.scratch / f"clone-{next(self._numbers)}"
        self.world.git("clone", "--quiet", *options, self.origin.as_uri(), str(folder))
        return self.enter(folder)

    def enter(self, clone):
        self.world.root = clone
        return clone

    def commit(self, *options):
        """Commit everything, a minute after the last commit."""
        self.world.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", "Change the project", *options)
        return self.world.git("rev-parse", "HEAD").strip()

    def push(self, *options):
        sha = self.commit(*options)
        self.world.git("push", "--quiet", "--force", "--set-upstream", "origin", "HEAD")
        return sha

    def git(self, *arguments):
        date = f"2026-01-02T12:{next(self._minutes):02}:00Z"
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        environ |= {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        subprocess.run(["git", *who, *arguments], cwd=self.world.root, env=environ, check=True)
