"""Building the images that the registry lacks."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dectl.backend.parallel import in_parallel
from dectl.backend.registry import RegistryError
from dectl.backend.registry.docker_config import DockerConfig
from dectl.backend.registry.reference import host_of
from dectl.commands.build.images import BuildReport, Image, ImageOutcome, ImageResult, choose_images
from dectl.commands.build.runner import BuildRunner
from dectl.commands.build.staging import stage
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Desired
from dectl.model.masking import looks_like_credential
from dectl.model.results import Progress
from dectl.workspace.host import Host
from dectl.workspace.registries import open_registries
from dectl.workspace.workspace import Workspace


def build_images(
    workspace: Workspace,
    addresses: Sequence[str],
    *,
    dry_run: bool,
    parallelism: int,
    on_progress: Callable[[Progress], None],
) -> BuildReport:
    """Build the missing images. All are looked up and staged before the first builder starts."""
    workspace.require_variables_used()
    loaded, host = workspace.load_offline(), workspace.host
    images = choose_images(loaded.desired, addresses)
    interrupted = False
    with open_registries(workspace) as registries:
        answers = in_parallel(registries.look_up, [image.target for image in images])
        outcomes = {
            image.target: ImageOutcome(ImageResult.PRESENT, answer.digest)
            for image, answer in zip(images, answers, strict=True)
            if answer
        }
        missing = [image for image in images if image.target not in outcomes]
        if missing and not dry_run:
            _learn_secrets(workspace, loaded.desired, missing)
            with _staging_folder(host) as folder:
                builds = [stage(image, folder / str(n), host) for n, image in enumerate(missing)]
                runner = BuildRunner(builds, registries, host, on_progress)
                try:
                    runner.run(parallelism)
                except KeyboardInterrupt:
                    interrupted = True
            outcomes |= runner.outcomes
    not_built = ImageOutcome(ImageResult.MISSING)
    results = [(image, outcomes.get(image.target, not_built)) for image in images]
    kept = [
        _kept_tag(image)
        for image, outcome in results
        if outcome.result is ImageResult.PRESENT and not image.build.has_source_tag
    ]
    return BuildReport(results, [*loaded.diagnostics, *kept], interrupted)


def _kept_tag(image: Image) -> Diagnostic:
    return warning(
        "tag-exists",
        f"{image.target} exists, so it is not built again, whatever code it holds",
        image.location,
        'For new code, give the function a new image_tag, or "{{ source_tag }}".',
    )


@contextmanager
def _staging_folder(host: Host) -> Iterator[Path]:
    parent = host.cwd / host.environ["TMPDIR"] if host.environ.get("TMPDIR") else None
    folder = tempfile.TemporaryDirectory("", "dectl-build-", parent, ignore_cleanup_errors=True)
    try:
        yield Path(folder.name).resolve()
    finally:
        try:
            folder.cleanup()
        except KeyboardInterrupt:
            folder.cleanup()
            raise


def _learn_secrets(workspace: Workspace, desired: Desired, images: Sequence[Image]) -> None:
    """Tell the mask what a builder might print: secrets, logins, and credentials in variables."""
    host = workspace.host
    secrets = [
        value
        for name, value in host.environ.items()
        if looks_like_credential(name, value) and not _is_a_path(value)
    ]
    for source in workspace.environment.secrets.values():
        secrets += source.readable_values(workspace.root, host.environ)
    for registry in {host_of(image.target.registry) for image in images}:
        with suppress(RegistryError):  # a registry that needs no login to read may have none
            if login := DockerConfig(host.environ, host.cwd).login(registry):
                secrets += [login.secret, login.encoded]
    documents = [declared.document for declared in desired.objects.values()]
    host.mask.learn(secrets, [*documents, *(str(image.target) for image in images)])


def _is_a_path(value: str) -> bool:
    """PWD and SSH_AUTH_SOCK are named like credentials, and hold only paths."""
    try:
        return value.startswith("/") and Path(value).exists()
    except OSError:
        return False
