"""A workspace whose files and settings are those of a commit that it takes from a ref."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dectl.git import CommitTree, LogEntry
from dectl.git.history import lineage
from dectl.git.remote import Followed
from dectl.model.desired import DeclaredSecret, SecretValues
from dectl.model.diagnostics import DectlError
from dectl.project import Loaded, Project
from dectl.project.objects.memo import Memo
from dectl.workspace.allowance import Allowance
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace

_MOST_TRIED = 10


class Follower(Workspace):
    """Never writes to the checkout, and reads from it only the files of secrets.

    The checkout, as it is now, fixes the cluster, the owner, and the variables and files that a
    commit may send.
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
        self._allowance = Allowance.of(started, self.project.load(started).desired)
        self._followed = Followed.find(self.root, ref)
        self._loaded: Loaded | None = None
        self.ref = self._followed.name
        self.remote = self._followed.remote
        self.commit: LogEntry | None = None
        """The commit that plans are made from."""

    def fetch(self, timeout: float = 120) -> None:
        """Bring a remote-tracking ref up to date."""
        self._followed.fetch(timeout)

    def tip(self) -> LogEntry:
        return lineage(self.root, self._followed.ref, 1)[0]

    def move_to(self, commit: LogEntry) -> None:
        """If it is broken or not allowed, raise, and stay at the last good commit.

        Having none yet, go to its nearest good ancestor.
        """
        try:
            self._take(commit)
        except DectlError:
            for older in [] if self.commit else lineage(self.root, commit.sha, _MOST_TRIED)[1:]:
                with suppress(DectlError):
                    self._take(older)
                    break
            raise

    def refresh(self) -> None:
        """A commit does not change, but the values of its secrets may."""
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
        """Any other commit is read without the values of its secrets."""
        withheld = SecretValues(None, ("value for a commit that is not followed",))
        loaded = super().load_tree(tree, memo, own_rules=own_rules)
        return _with_secrets(loaded, lambda secret: replace(secret, fetch=lambda: withheld))

    def _take(self, commit: LogEntry) -> None:
        if self.commit and self.commit.sha == commit.sha:
            return
        tree = CommitTree(self.root, commit.sha)
        project = Project.open(tree)
        environment = project.environment(self.environment.name, self.variables)
        self._allowance.check_settings(environment)
        loaded = project.load(environment, environ=self.host.environ).or_raise()
        self._allowance.check_sources(environment, loaded.desired)
        loaded = self._at_commit(project.linted(loaded, environment).or_raise(), tree.commit())
        self._loaded = replace(loaded, desired=replace(loaded.desired, require=environment.require))
        self.project, self.environment, self.commit = project, environment, commit


def _with_secrets(loaded: Loaded, change: Callable[[DeclaredSecret], DeclaredSecret]) -> Loaded:
    desired = replace(
        loaded.desired,
        secrets={name: change(each) for name, each in loaded.desired.secrets.items()},
        credentials={name: change(each) for name, each in loaded.desired.credentials.items()},
    )
    return replace(loaded, desired=desired)
