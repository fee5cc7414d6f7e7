"""Writing files so that a full disk or a kill leaves the old content or the new, never a part."""

import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dectl.model.diagnostics import DectlError

_SYNCED_AT_ONCE = 16


def save_files(files: Mapping[Path, bytes]) -> None:
    """Write the files, replacing none until all are on disk. Symlinks and modes are kept."""
    staged: dict[Path, tuple[Path, Path]] = {}
    try:
        for path, data in files.items():
            if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
                path.write_bytes(data)
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary = target.with_name(f".dectl-{os.urandom(8).hex()}.tmp")
            with temporary.open("xb") as stream:
                staged[path] = temporary, target
                if target.exists():
                    shutil.copymode(target, temporary)
                stream.write(data)
        with ThreadPoolExecutor(_SYNCED_AT_ONCE) as pool:  # parallel syncs are much faster
            syncing = {path: pool.submit(_sync, staged[path][0]) for path in staged}
        for path in syncing:
            syncing[path].result()
        for path in list(staged):
            temporary, target = staged[path]
            temporary.replace(target)
            del staged[path]
    except OSError as problem:
        raise DectlError.of("unwritable", f"cannot write {path}: {problem.strerror}") from problem
    finally:
        for temporary, _ in staged.values():
            temporary.unlink(missing_ok=True)


def _sync(file: Path) -> None:
    with file.open("rb", buffering=0) as stream:
        os.fsync(stream.fileno())
