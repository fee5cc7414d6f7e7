"""A project's folder, as its author edits and commits it."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import yaml

REPOSITORY = Path(__file__).parents[2]
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in [
        ("NAME", "Test"),
        ("EMAIL", "test@example.com"),
        ("DATE", "2026-01-01T12:00:00Z"),
    ]
}


class Folder:
    def __init__(self, root):
        self.root = root
        root.mkdir()

    def copy(self, source):
        """Lay a directory's files over the project."""
        skipped = shutil.ignore_patterns(".dectl", "__pycache__")
        shutil.copytree(source, self.root, ignore=skipped, dirs_exist_ok=True)

    def example(self, name):
        self.copy(REPOSITORY / "examples" / name)

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def write(self, path, content):
        """Write text, dedented, or anything else as YAML."""
        is_text = isinstance(content, str)
        text = dedent(content) if is_text else yaml.dump(content, Dumper=_DUMPER, sort_keys=False)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def edit(self, path, old, new):
        """Replace the one place that reads `old`."""
        text = self.read(path)
        assert text.count(old) == 1, f"{path} holds {old!r} {text.count(old)} times"
        (self.root / path).write_text(text.replace(old, new), encoding="utf-8")

    @contextmanager
    def document(self, path):
        """Yield a YAML file's data, and write it back as the block leaves it."""
        data = yaml.load(self.read(path), _LOADER)
        yield data
        self.write(path, data)

    def remove(self, path):
        target = self.root / path
        if target.is_dir():
            shutil.rmtree(target)
        else:
            target.unlink()

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            env={"PATH": os.environ["PATH"], **_GIT_ENVIRONMENT},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, message="Change the project"):
        """Commit everything and return the sha, which is the same on every run."""
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.git("add", "--all")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD").strip()
