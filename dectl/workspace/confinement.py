"""With DECTL_CONFINE, a dectl.yaml may name no file outside its project.

This is for a dectl.yaml that nobody has reviewed. Definitions, variables, fixtures, cases and
function code are always confined, by the code that reads them.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from dectl.backend.trust import is_on, operator_sets_trust
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Location, error
from dectl.model.files.desired import Desired
from dectl.project import Environment
from dectl.project.config import simulator_files
from dectl.project.objects.secret_usage import credential_sources


def check_confined(environment: Environment, root: Path, environ: Mapping[str, str]) -> None:
    if is_on(environ, "DECTL_CONFINE"):
        at = Location(CONFIG_FILE)
        _refuse_outside(((*named, at) for named in _named_files(environment, environ)), root)


def check_sources_confined(desired: Desired, root: Path, environ: Mapping[str, str]) -> None:
    if is_on(environ, "DECTL_CONFINE"):
        sources = credential_sources(desired.objects.values()).items()
        _refuse_outside(
            (
                (f"the file {path} of {address}", path, source.location)
                for address, source in sources
                for path in sorted(source.files)
            ),
            root,
        )


def _refuse_outside(named: Iterable[tuple[str, Path | str, Location]], root: Path) -> None:
    hint = "Name a file inside the project, and not a link to one elsewhere."
    errors = [
        error(
            "outside-project",
            f"{setting} leads outside the project, which DECTL_CONFINE forbids",
            location,
            hint,
        )
        for setting, path, location in named
        if not _is_inside(root / path, root)
    ]
    if errors:
        raise DectlError(dict.fromkeys(errors))


def _named_files(
    environment: Environment, environ: Mapping[str, str]
) -> Iterator[tuple[str, Path | str]]:
    """Yield a description and the path of each file that the environment names."""
    yield from ((f"the url {environment.url}", path) for path in simulator_files(environment.url))
    certificates = {
        "ca_file": None if operator_sets_trust(environ) else environment.ca_file,
        "client_cert": environment.client_cert,
        "client_key": environment.client_key,
    }
    yield from ((key, path) for key, path in certificates.items() if path)
    if environment.kafka:
        yield from ((f"kafka.{key}", path) for key, path in environment.kafka.files.items())
    for name, secret in environment.secrets.items():
        yield from ((f"the file {path} of secret/{name}", path) for path in sorted(secret.files))


def _is_inside(path: Path, root: Path) -> bool:
    """Whether the path leads into the project. `.git` is outside: it may hold a CI job's token."""
    if "\0" in str(path):
        return False
    real = Path(os.path.realpath(path))
    return real.is_relative_to(root) and ".git" not in map(str.lower, real.relative_to(root).parts)
