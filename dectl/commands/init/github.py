"""`init --ci github`: workflows for one environment or for stages, at the top of the repository."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dectl.commands.init.scaffold.github import CREDENTIALS, Target, Workflows
from dectl.commands.init.stages import read_stages, refuse_rivals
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
    "needs a workflow of its own: see Previews in dectl's docs/reference/ci.md."
)
_CREDENTIAL_HELP = dict(
    zip(CREDENTIALS, ("a tenant login", "its password", "in place of those two"), strict=True)
)
_REGISTRY_HELP = {
    "DECTL_REGISTRY_USERNAME": "a login for the registry; in ENV-read, one that can only pull",
    "DECTL_REGISTRY_PASSWORD": "its password or token",
}


@dataclass(frozen=True)
class CiOptions:
    branch: str | None = None
    source: str | None = None
    stages: str | None = None
    """As typed: names separated by commas."""


@dataclass(frozen=True)
class Ci:
    environments: tuple[Environment, ...]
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
    names = _environment_names(workspace, config, options.stages)
    environments = tuple(_real_environment(config, name) for name in names)
    repository = Repository.require(workspace.root)
    project = config.settings["project"]
    targets: list[Target] = []
    needs: dict[str, dict[str, str]] = {}
    warnings: list[Diagnostic] = []
    for environment in environments:
        desired = Project.open(tree).load(environment).desired
        credentials = credential_sources(desired.objects.values())
        sources = {f"secret/{name}": source for name, source in environment.secrets.items()}
        sources |= {str(address): source for address, source in credentials.items()}
        needs[environment.name] = dict(_secret_variables(sources))
        own = tuple(name for name in needs[environment.name] if name not in CREDENTIALS)
        has_source_tags = any(build.has_source_tag for build in desired.builds.values())
        builds = has_source_tags or environment.build is not None
        targets.append(Target(project, environment.name, own, environment.lock, builds))
        warnings += _secret_files(environment, sources)
    workflows = Workflows(
        project=project,
        targets=tuple(targets),
        directory=repository.folder.relative_to(repository.top).as_posix(),
        branch=options.branch or default_branch(repository),
        source=options.source,
    )
    _check(workflows)
    refuse_rivals(repository.top, workflows)
    builds = any(target.builds for target in targets)
    return Ci(
        environments=environments,
        top=repository.top,
        files=workflows.files(),
        variables=_variable_help(environments, options, builds),
        secrets=_secret_help(needs) | _CREDENTIAL_HELP | (_REGISTRY_HELP if builds else {}),
        diagnostics=tuple(dict.fromkeys(warnings)),
        github_environments=tuple(
            name for target in targets for name in (target.name, target.reading_environment)
        ),
    )


def _variable_help(
    environments: Sequence[Environment], options: CiOptions, builds: bool
) -> dict[str, str]:
    urls = ", ".join(f"{environment.url} for {environment.name}" for environment in environments)
    variables = {"DECTL_URL": urls if options.stages else environments[0].url}
    if any(environment.ca_file or environment.insecure_skip_verify for environment in environments):
        variables["DECTL_CA"] = "the cluster's certificate or its CA's, as PEM text"
    if builds:
        variables["DECTL_REGISTRY"] = "the host of the registry that images are pushed to"
    if not options.source:
        variables["DECTL_SOURCE"] = "in the repository: the Git URL or path to install dectl from"
    variables["DECTL_RUNNER"] = "in the repository, optional: a runner that reaches the cluster"
    return variables


def _secret_help(needs: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """`needs` says what each secret is for, by environment."""
    purposes = {name: purpose for own in needs.values() for name, purpose in own.items()}
    return {
        name: f"{purpose}; only for {' and '.join(env for env in needs if name in needs[env])}"
        for name, purpose in purposes.items()
    }


def _environment_names(workspace: Workspace, config: Config, stages: str | None) -> list[str]:
    if workspace.variables:
        raise DectlError.of("usage", "init does not write --var into workflows", hint=_NO_VARIABLES)
    sections = config.settings["environments"]
    if stages is not None:
        return read_stages(stages, sections, workspace.environment_name)
    real = [name for name, own in sections.items() if not own["url"].startswith("sim:")]
    if not workspace.environment_name and len(real) > 1:
        message = f"choose the environment that CI applies: {', '.join(real)}"
        hint = "Pass --env NAME, or --stages with several in the order of a release."
        raise DectlError.of("no-environment", message, hint=hint)
    return [workspace.environment_name or next(iter(real or sections))]


def _real_environment(config: Config, name: str) -> Environment:
    try:
        environment = config.environment(name, {})
    except DectlError as failure:
        raise DectlError(
            replace(diagnostic, hint=_NO_VARIABLES)
            if diagnostic.code == UNDEFINED_VARIABLE
            else diagnostic
            for diagnostic in failure.diagnostics
        ) from None
    if not is_remote(environment):
        message = f"{environment.name} is an embedded simulator, which would not outlast a CI job"
        hint = "Add or choose an environment whose url is a cluster's."
        raise DectlError.of("no-environment", message, hint=hint)
    return environment


def _secret_variables(sources: Mapping[str, SecretSource]) -> Iterator[tuple[str, str]]:
    for name, secret in sources.items():
        for key, place in secret.settings.get("entries", {}).items():
            if "env" not in place:
                continue
            if not _SECRET_NAME.fullmatch(place["env"]):
                message = f'"{place["env"]}" cannot name a GitHub secret'
                hint = "Use letters, digits and _; no digit or GITHUB_ first; no setting of dectl."
                raise DectlError.of("bad-secret", message, secret.location, hint)
            yield place["env"], f"{key} of {name}"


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
    owners = (target.owner for target in workflows.targets)
    for text in (*owners, workflows.directory, workflows.branch, source):
        if "${{" in text or not text.isprintable():
            message = f"{text!r} cannot be written into a workflow as plain text"
            raise DectlError.of("bad-value", message, hint="Remove ${{ and control characters.")
