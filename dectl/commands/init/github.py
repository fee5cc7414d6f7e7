"""`init --ci github`: workflows for one environment, at the top of the repository."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dectl.commands.init.scaffold.github import CREDENTIALS, Workflows
from dectl.git import Source
from dectl.git.ancestry import default_branch
from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.project import Environment, Project
from dectl.project.config import Config
from dectl.project.objects.secret_usage import credential_sources
from dectl.project.secrets.sources import SecretSource
from dectl.project.templates.rendering import UNDEFINED_VARIABLE
from dectl.workspace.logins import is_remote
from dectl.workspace.workspace import Workspace

_SECRET_NAME = re.compile(
    r"(?!GITHUB_|DECTL_(URL|VERIFY|CA_FILE|CONFINE)$)[A-Z_][A-Z0-9_]*", re.IGNORECASE
)
_LOGIN_IN_URL = re.compile(r"https?://[^/]*@|://[^/:]*:[^/]*@")
_NO_VARIABLES = (
    "Set a fixed value under vars in dectl.yaml. An environment that differs for each pull request "
    "needs a workflow of its own: see Previews in dectl's docs/ci.md."
)
_CREDENTIAL_HELP = dict(
    zip(CREDENTIALS, ("a tenant login", "its password", "in place of those two"), strict=True)
)


@dataclass(frozen=True)
class CiOptions:
    branch: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Ci:
    environment: Environment
    top: Path
    files: dict[str, str]
    """The text of each file, by its path from `top`."""
    variables: dict[str, str]
    """What to put in each GitHub variable; `secrets` says the same of secrets."""
    secrets: dict[str, str]
    diagnostics: tuple[Diagnostic, ...]
    github_environments: tuple[str, ...]


def plan_workflows(workspace: Workspace, tree: Source, options: CiOptions) -> Ci:
    """`tree` is the project as it will be once `init` has written its files."""
    config = Config.read(tree)
    environment = _real_environment(workspace, config)
    repository = Repository.require(workspace.root)
    objects = Project.open(tree).load(environment).desired.objects.values()
    sources = {f"secret/{name}": each for name, each in environment.secrets.items()}
    sources |= {str(address): each for address, each in credential_sources(objects).items()}
    secrets = dict(_secret_variables(environment, sources))
    workflows = Workflows(
        project=config.settings["project"],
        environment=environment.name,
        directory=repository.folder.relative_to(repository.top).as_posix(),
        branch=options.branch or default_branch(repository),
        source=options.source,
        secrets=tuple(name for name in secrets if name not in CREDENTIALS),
        has_lease=environment.lock,
    )
    _check(workflows)
    variables = {"DECTL_URL": environment.url}
    if environment.ca_file or environment.insecure_skip_verify:
        variables["DECTL_CA"] = "the cluster's certificate or its CA's, as PEM text"
    if not options.source:
        variables["DECTL_SOURCE"] = "in the repository: the Git URL or path to install dectl from"
    variables["DECTL_RUNNER"] = "in the repository, optional: a runner that reaches the cluster"
    warnings = tuple(_secret_files(environment, sources))
    secrets |= _CREDENTIAL_HELP
    used = (workflows.environment, workflows.reading_environment)
    return Ci(environment, repository.top, workflows.files(), variables, secrets, warnings, used)


def _real_environment(workspace: Workspace, config: Config) -> Environment:
    if workspace.variables:
        raise DectlError.of("usage", "init does not write --var into workflows", hint=_NO_VARIABLES)
    sections = config.settings["environments"]
    real = [name for name, own in sections.items() if not own["url"].startswith("sim:")]
    if not workspace.environment_name and len(real) > 1:
        message = f"choose the environment that CI applies: {', '.join(real)}"
        raise DectlError.of("no-environment", message, hint="Pass --env NAME.")
    try:
        environment = config.environment(
            workspace.environment_name or next(iter(real or sections)), {}
        )
    except DectlError as failure:
        raise DectlError(
            replace(found, hint=_NO_VARIABLES) if found.code == UNDEFINED_VARIABLE else found
            for found in failure.diagnostics
        ) from None
    if not is_remote(environment):
        message = f"{environment.name} is an embedded simulator, which would not outlast a CI job"
        hint = "Add or choose an environment whose url is a cluster's."
        raise DectlError.of("no-environment", message, hint=hint)
    return environment


def _secret_variables(
    environment: Environment, sources: Mapping[str, SecretSource]
) -> Iterator[tuple[str, str]]:
    for name, secret in sources.items():
        for key, place in secret.settings.get("entries", {}).items():
            if "env" not in place:
                continue
            if not _SECRET_NAME.fullmatch(place["env"]):
                message = f'"{place["env"]}" cannot name a GitHub secret'
                hint = "Use letters, digits and _; no digit or GITHUB_ first; no setting of dectl."
                raise DectlError.of("bad-secret", message, secret.location, hint)
            yield place["env"], f"{key} of {name}; only {environment.name} needs it"


def _secret_files(
    environment: Environment, sources: Mapping[str, SecretSource]
) -> Iterator[Diagnostic]:
    if environment.client_cert:
        message = "the workflows do not provide the key of client_cert"
        hint = "Add a step that writes it from a secret, inside the project."
        yield warning("secret-file-in-ci", message, hint=hint)
    for name, secret in sources.items():
        for path in sorted(secret.files):
            message = f"{name} reads {path}, which the apply workflow does not provide"
            hint = "Add a step that writes the file, or take the value from `env`."
            yield warning("secret-file-in-ci", message, secret.location, hint)


def _check(workflows: Workflows) -> None:
    source = workflows.source or ""
    if _LOGIN_IN_URL.search(source):
        hint = "Leave it out, and give Git its credentials in an earlier step."
        raise DectlError.of(
            "usage", "--dectl-source holds a login, which would be committed", hint=hint
        )
    for text in (workflows.owner, workflows.directory, workflows.branch, source):
        if "${{" in text or not text.isprintable():
            message = f"{text!r} cannot be written into a workflow as plain text"
            raise DectlError.of("bad-value", message, hint="Remove ${{ and control characters.")
