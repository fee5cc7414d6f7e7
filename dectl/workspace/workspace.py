"""A project folder, one of its environments, and that environment's cluster."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from dectl.backend.protocol import Backend
from dectl.backend.trust import is_on
from dectl.git import CommitTree, WorkingTree, refuse_missing_git
from dectl.model.cluster.observed import Observed
from dectl.model.diagnostics import DectlError, Diagnostic, has_errors
from dectl.model.files.desired import Desired
from dectl.model.files.lifecycle import Lifecycle
from dectl.model.masking import MASK, gives_away, looks_like_credential, sensitive_values
from dectl.model.naming import resolve
from dectl.model.stamp import Commit
from dectl.project import Environment, Loaded, Project, find_root
from dectl.project.overrides import unused_errors
from dectl.workspace.confinement import check_confined, check_sources_confined
from dectl.workspace.connecting import REST_SCHEMES, open_backend
from dectl.workspace.former_variables import was_used
from dectl.workspace.host import Host

if TYPE_CHECKING:
    from dectl.backend.rest import RestBackend
    from dectl.project.objects.memo import Memo
    from dectl.workspace.registry_memory import RegistryMemory


class Workspace:
    """A project, one environment and its cluster.

    Files are read and the connection is made on first use. Leaving the `with` block disconnects.
    """

    def __init__(
        self,
        directory: Path | str = ".",
        environment: str | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        host: Host | None = None,
    ) -> None:
        self.host = host or Host()
        self.directory = (self.host.cwd / directory).resolve()
        if not self.directory.is_dir():
            raise DectlError.of("no-project", f"{directory} is not a folder")
        self.root = find_root(self.directory) or self.directory
        self.environment_name = environment or self.host.environ.get("DECTL_ENV") or None
        self.variables = dict(variables or {})
        self.variables_used_elsewhere: set[str] = set()
        """Keys of `--var` that another environment or project of the same run uses."""
        self._cleanup = ExitStack()
        self._connected_for: Environment | None = None

    def refresh(self) -> None:
        """Forget the files and the commit, and the connection too if the settings have changed."""
        for name in ("tree", "project", "environment"):
            vars(self).pop(name, None)
        if self._connected_for is None:
            return
        with suppress(DectlError):  # the next use of the settings raises it again
            if self.environment == self._connected_for:
                return
        self.disconnect()

    @cached_property
    def tree(self) -> WorkingTree:
        return WorkingTree(self.root)

    @cached_property
    def project(self) -> Project:
        return Project.open(self.tree)

    @cached_property
    def environment(self) -> Environment:
        environment = self.project.environment(self.environment_name, self.variables)
        empty = [name for name, value in self.variables.items() if not value]
        for name in empty:
            probe = self.project.environment(environment.name, self.variables | {name: "x"})
            if probe.owner != environment.owner:  # as when CI's $PR is unset
                raise DectlError.of(
                    "empty-value", f"--var {name} is empty, but name_prefix needs it"
                )
        for name in (name for name, value in self.variables.items() if value == MASK):
            message = f"--var {name} is {MASK}, which dectl prints in place of a credential"
            raise DectlError.of("masked-value", message, hint="Give the real value.")
        check_confined(environment, self.root, self.host.environ)
        self._refuse_unused_variables(environment, or_in_history=True)
        return environment

    def require_variables_used(self) -> None:
        """Raise for a `--var` that today's files do not use, even if an earlier commit did."""
        self._refuse_unused_variables(self.environment, or_in_history=False)

    def _refuse_unused_variables(self, environment: Environment, *, or_in_history: bool) -> None:
        if keys := self.variables.keys() - self.variables_used_elsewhere:
            keys -= self.project.used_overrides(environment)
        unused = [
            key for key in keys if not (or_in_history and was_used(self.root, environment, key))
        ]
        if unused:
            raise DectlError(unused_errors(sorted(unused), [environment]))

    def share_variables(self, environments: Iterable[str | None]) -> set[str]:
        """Accept each `--var` that one of `environments` uses, and return all accepted keys."""
        if not self.variables:
            return self.variables_used_elsewhere
        for name in environments:
            with suppress(DectlError):  # using that environment reports it
                environment = self.project.environment(name, self.variables)
                self.variables_used_elsewhere |= self.project.used_overrides(environment)
        return self.variables_used_elsewhere

    def sibling(self, environment: str) -> "Workspace":
        """Another environment of the same run. A `--var` need only be used by one of the two."""
        other = Workspace(self.directory, environment, self.variables, host=self.host)
        other.variables_used_elsewhere = self.share_variables([self.environment_name, environment])
        return other

    @cached_property
    def backend(self) -> Backend:
        def desired() -> Desired:
            return self.project.load(self.environment).desired

        self._learn_secret_values()
        opened = open_backend(self.environment, self.root, self.host, desired)
        self._connected_for = self.environment
        return self._cleanup.enter_context(opened)

    @cached_property
    def registry_memory(self) -> "RegistryMemory":
        from dectl.workspace.registry_memory import RegistryMemory

        return RegistryMemory()

    def _learn_secret_values(self) -> None:
        """Give the mask the secret values that are available, since the cluster may quote them."""
        environment = self.environment
        sources = environment.secrets.values()
        values = [
            value
            for source in sources
            for value in source.readable_values(self.root, self.host.environ)
        ]
        self.host.mask.learn(
            values,
            [environment.name, environment.url, str(environment.owner), *environment.secrets],
        )

    def read_ahead(self) -> None:
        """Start reading the cluster now, so that it answers while the files are being read.

        The next `observe` gets the result. It also raises any error, so errors in files come first.
        """
        if is_on(self.host.environ, "DECTL_CONFINE"):
            return  # send nothing until the files have passed the check of confinement
        scheme = self.environment.url.partition(":")[0]
        if scheme in REST_SCHEMES and scheme not in self.host.backends:
            with suppress(DectlError, OSError):
                cast("RestBackend", self.backend).read_ahead(self.environment.owner)

    def use_name_prefix(self, prefix: str) -> None:
        """Act on what this environment owned under another `name_prefix`, until a refresh."""
        owner = self.environment.owner._replace(prefix=prefix)
        self.environment = replace(self.environment, owner=owner, lifecycle=Lifecycle())

    @property
    def is_embedded(self) -> bool:
        """Whether the cluster is the simulator in this process."""
        return self.environment.url.startswith("sim:") and "sim" not in self.host.backends

    @property
    def has_many_prefixes(self) -> bool:
        """Whether a --var chooses the name prefix, as it does for previews."""
        return any(map(self._chooses_prefix, self.variables))

    def _chooses_prefix(self, key: str) -> bool:
        """Whether the name prefix changes if this --var is left out, or has another value."""
        others = {name: value for name, value in self.variables.items() if name != key}
        prefixes = set()
        for probe in ({key: self.variables[key]}, {}, {key: "x"}, {key: "1"}, {key: "2"}):
            with suppress(DectlError):  # a template may need a number, or a word
                environment = self.project.environment(self.environment.name, others | probe)
                prefixes.add(environment.owner.prefix)
        return len(prefixes) > 1

    @property
    def identity(self) -> str:
        """The owner, the cluster and the project's folder, in one line of text."""
        environment = self.environment
        tenant = f", tenant {environment.tenant}" if environment.tenant else ""
        return f"{environment.owner} at {environment.url}{tenant} (from {self.root})"

    def load(self) -> Loaded:
        """Read what the working tree declares. Raises if any file has an error."""
        loaded = self.project.load(self.environment, environ=self.host.environ).or_raise()
        commit = self.tree.commit(self.project.files_without_objects)
        if commit and not commit.dirty and self._has_uncommitted_code(loaded.desired, commit):
            commit = commit._replace(dirty=True)
        return self._at_commit(loaded, commit)

    def _has_uncommitted_code(self, desired: Desired, commit: Commit) -> bool:
        """Whether the commit gives some function another source tag than the working tree does."""
        tagged = [
            declared
            for declared in desired.objects.values()
            if declared.code and declared.code.uses_source_tag
        ]
        if not tagged:
            return False
        tagger = self.project.reader.tagger
        with suppress(DectlError):  # the commit lacks the code
            committed = tagger.contexts_in(CommitTree(self.root, commit.sha))
            return any(
                committed.fingerprint(function) != tagger.contexts.fingerprint(function)
                for function in tagged
            )
        return True

    def load_to_apply(self, ref: str | None = None) -> Loaded:
        """Read the working tree or a commit, under today's lint, rules and `require`."""
        refuse_missing_git(self.root)
        if ref is None:
            self.require_variables_used()
        loaded = self.load() if ref is None else self.load_at(ref)
        loaded = self.project.linted(loaded, self.environment).or_raise()
        return replace(loaded, desired=replace(loaded.desired, require=self.environment.require))

    def load_offline(self) -> Loaded:
        """Read the working tree without secrets or a commit. This works without a dectl.yaml."""
        return self.project.load(self.environment if self.project.has_config else None).or_raise()

    def load_at(self, ref: str, *, own_rules: bool = False) -> Loaded:
        """Read a commit with today's owner.

        `protect` and `ignore` are today's too, unless `own_rules` asks for the commit's.
        """
        return self.load_tree(CommitTree(self.root, ref), own_rules=own_rules)

    def load_tree(self, tree: CommitTree, memo: "Memo | None" = None, *, own_rules: bool) -> Loaded:
        try:
            project = Project.open(tree, memo)
            then = project.environment(self.environment.name, self.variables)
        except DectlError as failure:
            raise _in_commit(failure.diagnostics, tree.ref) from None
        check_confined(then, self.root, self.host.environ)
        rules, owner = then if own_rules else self.environment, self.environment.owner
        loaded = project.load(
            replace(then, owner=owner, protect=rules.protect, ignore=rules.ignore),
            environ=self.host.environ,
        )
        if has_errors(loaded.diagnostics):
            raise _in_commit(loaded.diagnostics, tree.ref)
        return self._at_commit(loaded, tree.commit())

    def from_root(self, paths: Iterable[Path | str]) -> list[str]:
        """Turn paths that are relative to `directory` into paths relative to `root`."""
        return [Path(os.path.relpath(self.directory / p, self.root)).as_posix() for p in paths]

    def credential_variables(self, desired: Desired) -> set[str]:
        """The --var names whose values may be credentials, and so are never stored or shown."""
        sensitive = sensitive_values([declared.document for declared in desired.objects.values()])
        return {
            name
            for name, value in self.variables.items()
            if looks_like_credential(name, value) or gives_away(value, sensitive)
        }

    def _at_commit(self, loaded: Loaded, commit: Commit | None) -> Loaded:
        """Record the commit that the files came from. With --var, it counts as dirty."""
        check_sources_confined(loaded.desired, self.root, self.host.environ)
        if commit and self.variables:
            commit = commit._replace(dirty=True)
        return replace(loaded, desired=replace(loaded.desired, commit=commit))

    def disconnect(self) -> None:
        """Close the connection. The next use reads the credentials and connects again."""
        vars(self).pop("backend", None)
        self._connected_for = None
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()


def _in_commit(diagnostics: Iterable[Diagnostic], ref: str) -> DectlError:
    return DectlError(
        replace(problem, message=f"at {ref}: {problem.message}") for problem in diagnostics
    )


def observe_owned(workspace: Workspace, typed: Sequence[str]) -> Observed:
    """Read the environment's own objects that match the names or patterns that a user typed."""
    owner = workspace.environment.owner
    observed = workspace.backend.observe(
        lambda address, _: bool(resolve(typed, [address], owner.prefix))
    )
    owned = {address: live for address, live in observed.objects.items() if live.is_owned_by(owner)}
    return replace(observed, objects=owned)
