"""A workspace that follows a ref, and reads its files and settings from that ref's commits."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dectl.git import CommitTree, LogEntry
from dectl.git.history import first_parents
from dectl.git.remote import FollowedRef
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import DeclaredSecret, SecretValues
from dectl.project import Loaded, Project
from dectl.project.config import Environment
from dectl.project.objects.memo import Memo
from dectl.workspace.host import Host
from dectl.workspace.trusted_settings import TrustedSettings
from dectl.workspace.workspace import Workspace

_MAX_COMMITS_TRIED = 10


class Follower(Workspace):
    """Plans from a commit instead of the working tree, and never writes to the checkout.

    The checkout at the start decides the cluster, the owner, and which variables and files a commit
    may send. After that, only the files of secrets are read from it.
    """

    def __init__(
        self,
        directory: Path | str = ".",
        environment: str | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        ref: str | None = None,
        host: Host | None = None,
    ) -> None:
        super().__init__(directory, environment, variables, host=host)
        started = self.environment
        self._trusted = TrustedSettings.of(started, self.project.load(started).desired)
        self._followed = FollowedRef.find(self.root, ref)
        self._loaded: Loaded | None = None
        self.ref = self._followed.name
        self.remote = self._followed.remote
        self.commit: LogEntry | None = None
        """The commit that plans are made from."""

    def fetch(self, timeout: float = 120, cancel: threading.Event | None = None) -> None:
        """Bring a remote-tracking ref up to date."""
        self._followed.fetch(timeout, cancel)

    def tip(self) -> LogEntry:
        """The commit that the followed ref pointed to at the last fetch."""
        return first_parents(self.root, self._followed.ref, 1)[0]

    def move_to(self, commit: LogEntry) -> None:
        """Plan from `commit` from now on. If it is broken or not allowed, raise.

        The follower then stays at its last good commit. If it has none yet, it goes to the nearest
        good ancestor of `commit`.
        """
        try:
            self._load_commit(commit)
        except DectlError:
            if self.commit is None:
                self._load_nearest_good_ancestor(commit)
            raise

    def declares_the_same(self, commit: LogEntry) -> bool:
        """Whether `commit` is good, and declares for this environment what the current one does."""
        try:
            _, environment, loaded = self._read_commit(commit)
            return _plan_inputs(environment, loaded) == _plan_inputs(self.environment, self.load())
        except DectlError:
            return False

    def refresh(self) -> None:
        """Forget the values of secrets, so that they are read again. The commit stays the same."""
        if self._loaded:
            self._loaded = _with_secrets(self._loaded, replace)

    def load(self) -> Loaded:
        if self._loaded is None:
            message = f"no commit of {self.ref} has been taken"
            raise DectlError.of("no-commit", message, hint="Call move_to(tip()) first.")
        return self._loaded

    def load_to_apply(self, ref: str | None = None) -> Loaded:
        return self.load() if ref is None else super().load_to_apply(ref)

    def load_tree(self, tree: CommitTree, memo: Memo | None = None, *, own_rules: bool) -> Loaded:
        """Read another commit than the followed one, without the values of its secrets."""
        withheld = SecretValues(None, ("value for a commit that is not followed",))
        loaded = super().load_tree(tree, memo, own_rules=own_rules)
        return _with_secrets(loaded, lambda secret: replace(secret, fetch=lambda: withheld))

    def _load_nearest_good_ancestor(self, commit: LogEntry) -> None:
        for ancestor in first_parents(self.root, commit.sha, _MAX_COMMITS_TRIED)[1:]:
            with suppress(DectlError):
                self._load_commit(ancestor)
                return

    def _load_commit(self, commit: LogEntry) -> None:
        if self.commit and self.commit.sha == commit.sha:
            return
        self.project, self.environment, self._loaded = self._read_commit(commit)
        self.commit = commit

    def _read_commit(self, commit: LogEntry) -> tuple[Project, Environment, Loaded]:
        tree = CommitTree(self.root, commit.sha)
        project = Project.open(tree)
        environment = project.environment(self.environment.name, self.variables)
        self._trusted.check_settings(environment)
        loaded = project.load(environment, environ=self.host.environ).or_raise()
        self._trusted.check_sources(environment, loaded.desired)
        loaded = self._at_commit(project.linted(loaded, environment).or_raise(), tree.commit())
        desired = replace(loaded.desired, require=environment.require)
        return project, environment, replace(loaded, desired=desired)


def _plan_inputs(environment: Environment, loaded: Loaded) -> tuple[object, ...]:
    """Return all that a plan takes from a commit, apart from the commit's own name."""
    desired = loaded.desired
    values = {name: secret.values.entries for name, secret in desired.secrets.items()}
    logins = {name: login.values.entries for name, login in desired.credentials.items()}
    rest = replace(desired, commit=None, secrets={}, credentials={})
    return rest, values, logins, environment.prune, environment.allow


def _with_secrets(loaded: Loaded, change: Callable[[DeclaredSecret], DeclaredSecret]) -> Loaded:
    desired = replace(
        loaded.desired,
        secrets={name: change(secret) for name, secret in loaded.desired.secrets.items()},
        credentials={name: change(login) for name, login in loaded.desired.credentials.items()},
    )
    return replace(loaded, desired=desired)
