"""Getting a build ready: the copy of its files, its command, and that command's variables."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dectl.backend.trust import is_on
from dectl.commands.build.images import Image
from dectl.model.diagnostics import DectlError, Location
from dectl.model.files.build import DEFAULT_HANDLER, ContextFile
from dectl.model.masking import looks_like_credential
from dectl.workspace.host import Host

_PLACEHOLDER = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_IGNORE_FILES = (".gitignore", ".dockerignore")
_PATH_VARIABLES = ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "SSL_CERT_FILE", "TMPDIR")


@dataclass(frozen=True)
class StagedBuild:
    image: Image
    context: Path
    """The copy of the function's files, in which the command runs."""
    log: Path
    words: tuple[str, ...]
    environ: Mapping[str, str] = field(repr=False)


def stage(image: Image, folder: Path, host: Host) -> StagedBuild:
    """Copy an image's files into `folder`. Raise if its build could not start."""
    _refuse_unbuildable(image, host)
    context = folder / "context"
    _copy_files(image, context)
    _require_handler(image, context)
    variables = {
        "IMAGE": str(image.target),
        "BUILD_CONTEXT": str(context),
        "PLATFORMS": image.target.platform,
        "HANDLER": image.build.handler,
    }
    if image.build.command:
        words = [_filled_in(word, variables) for word in image.build.command]
    else:
        words = _vastde_command(image, context)
    program = _find_program(words[0], image, context, host)
    environ = _inherited_variables(host) | variables | {"PWD": str(context)}
    return StagedBuild(image, context, folder / "output.log", (program, *words[1:]), environ)


def _refuse_unbuildable(image: Image, host: Host) -> None:
    if "@" in image.target.tag:
        raise DectlError.of(
            "pinned-digest",
            f"{image.target} is not in the registry, and no build can promise that digest",
            image.location,
            "Give the function a new tag without a digest.",
        )
    if image.build.command and is_on(host.environ, "DECTL_CONFINE"):
        raise DectlError.of(
            "confined-command",
            f"DECTL_CONFINE forbids running the build command of {image.functions[0]}",
            image.location,
            "A branch can name any program. Build after the merge, and use --dry-run before it.",
        )


def _copy_files(image: Image, context: Path) -> None:
    """Copy the files with fixed modes, so that an image does not depend on the user's umask."""
    context.mkdir(parents=True)
    for file in image.build.files():
        _refuse_hidden_file(file, image)
        path = context / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as copy:  # where case is ignored, a.py must not replace A.py
            copy.write(file.content)
        path.chmod(0o755 if file.is_executable else 0o644)
    for folder, _, _ in os.walk(context):
        Path(folder).chmod(0o755)


def _refuse_hidden_file(file: ContextFile, image: Image) -> None:
    """Raise for an untracked hidden file, such as .env, which may hold a login."""
    is_hidden = any(name.startswith(".") for name in file.path.split("/"))
    if is_hidden and file.untracked_path and not file.path.endswith(_IGNORE_FILES):
        raise DectlError.of(
            "hidden-file",
            f"{file.untracked_path} is hidden and not in Git, "
            f"and would be pushed in the image of {image.functions[0]}",
            Location(file.untracked_path),
            "List it in .gitignore. If the image needs it and it holds no secret, add it to Git.",
        )


def _require_handler(image: Image, context: Path) -> None:
    """Raise if the handler is missing. A custom command needs it only if `source` names it."""
    handler = image.build.handler
    is_needed = not image.build.command or handler != DEFAULT_HANDLER
    if is_needed and not (context / handler).is_file():
        raise DectlError.of(
            "missing-source",
            f"the code of {image.functions[0]} has no {handler}, or Git ignores it",
            image.location,
            "Set `source` to the handler's .py file, relative to this file.",
        )


def _filled_in(word: str, variables: Mapping[str, str]) -> str:
    """Replace $NAME and ${NAME}. Any other name is left for the program to read."""
    return _PLACEHOLDER.sub(lambda match: variables.get(match[1] or match[2], match[0]), word)


def _vastde_command(image: Image, context: Path) -> list[str]:
    if not (context / "requirements.txt").is_file():
        raise DectlError.of(
            "no-requirements",
            f"{image.functions[0]} has no requirements.txt, which vastde needs",
            image.location,
            "Put one beside the handler. It may be empty.",
        )
    target, build = image.target, image.build
    words = ["vastde", "functions", "build", f"{target.registry}/{target.repository}"]
    words += ["--target", str(context), "--handlers", build.handler, "--image-tag", target.tag]
    if build.runtime:
        words += ["--version", f"{build.runtime.removeprefix('python-')}.*"]
    return [*words, "--push"]


def _find_program(name: str, image: Image, context: Path, host: Host) -> str:
    """Find the builder. A relative path means a staged file, which the source tag covers."""
    is_path = "/" in name
    search_path = host.environ.get("PATH", os.defpath)
    if found := shutil.which(context / name if is_path else name, path=search_path):
        return str(Path(found).absolute())
    if not is_path:
        problem, hint = "is not on the PATH", "Install it, or name another in `build.command`."
    elif (context / name).is_file():
        problem, hint = "is not executable", "Run `chmod +x` on it."
    else:
        problem = "does not exist"
        hint = "The command runs beside the handler. List a script of yours in `build.include`."
    raise DectlError.of("no-builder", f'the builder "{name}" {problem}', hint=hint)


def _inherited_variables(host: Host) -> dict[str, str]:
    """Leave out the cluster's login. Make paths absolute, as the builder runs in another folder."""
    inherited = {
        name: value for name, value in host.environ.items() if not _is_for_the_cluster(name)
    }
    for name in filter(inherited.get, _PATH_VARIABLES):
        inherited[name] = str((host.cwd / inherited[name]).absolute())
    return inherited


def _is_for_the_cluster(name: str) -> bool:
    if name.startswith("VAST_"):  # vastde's own variables
        return name == "VAST_USERNAME" or looks_like_credential(name)
    return name.startswith("DECTL_")
