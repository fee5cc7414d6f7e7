"""Long histories, and the import of a whole tenant."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from bench import objects
from bench.measuring import (
    FIRST_RELEASE,
    SLOW_RUNS,
    Row,
    first_release,
    measure,
    side_by_side,
)
from bench.setups import APPLY, applied, measuring, setting_up, size
from bench.tenant import Project

COMMITS = 1000
Files = dict[str, objects.Document]


def history(work: Path) -> Iterator[Row]:
    """One old commit changed the pipeline, so the search runs as far back as it ever does."""
    own = Project(work / "history-files", size(300))
    shared = Project(work / "history-variables", size(300))
    tags = dict.fromkeys(shared.names, "1.0.0")
    for name in shared.names:
        shared.write(f"functions/{name}.yaml", objects.function(name, f"{{{{ tags['{name}'] }}}}"))
    shared.write("vars.yaml", {"tags": tags})
    shared.environment["var_files"] = ["vars.yaml"]

    def set_variable(name: str, tag: str) -> Files:
        tags[name] = tag
        return {"vars.yaml": {"tags": tags}}

    for case, project, edit in (("a function", own, _set_tag), ("a variable", shared, set_variable)):
        command = project.dectl(None, "history", f"pipeline/{project.names[0]}")
        _add_commits(project, edit)
        (ours,) = side_by_side(command, runs=SLOW_RUNS)
        yield Row(
            f"`history ADDRESS`, 900 objects, 1,000 commits that each change {case}",
            str(ours),
            "",
            f"{ours.seconds:.1f} s",
            "under 5 s",
            ours.seconds < 5,
        )


def rollback(work: Path) -> Iterator[Row]:
    young, old = applied(work, "rollback-young", 300), applied(work, "rollback-old", 300)
    _add_commits(old, _set_tag)
    for project in (young, old):
        with setting_up(project) as server:
            for tag in ("2.0.0", "3.0.0"):
                for path, document in _set_tag(project.names[0], tag).items():
                    project.write(path, document)
                project.dectl(server, *APPLY, f"--target=pipeline/{project.names[0]}").run()
    with measuring(old) as server, measuring(young) as other:
        ours, base = side_by_side(
            old.dectl(server, "rollback", f"pipeline/{old.names[0]}", "--dry-run"),
            young.dectl(other, "rollback", f"pipeline/{young.names[0]}", "--dry-run"),
            runs=SLOW_RUNS,
        )
    ratio = ours.seconds / base.seconds
    yield Row(
        "`rollback --dry-run`, 900 objects, 1,000 commits",
        str(ours),
        f"A few commits: {base}",
        f"{ratio:.2f}x the time",
        "at most 1.5x",
        ratio <= 1.5,
    )


def importing(work: Path) -> Iterator[Row]:
    """Each side writes the files of a project that has only its dectl.yaml left."""
    tenant = applied(work, "import", 3000)
    tenant.git("rm", "-r", "--quiet", "functions", "triggers", "pipelines")
    tenant.git("update-ref", "-d", "HEAD")
    tenant.git("reflog", "expire", "--expire=now", "--all")
    tenant.git("gc", "--quiet", "--prune=now")  # or it would read the stamped commit too
    new, old = tenant.copy(work / "import-new"), tenant.copy(work / "import-old")
    with measuring(tenant) as server:
        ours = measure(new.dectl(server, "import", "--all"))
        theirs = measure(first_release(old.dectl(server, "import", "--all")))
    is_same = _files(new) == _files(old) and len(_files(new)) == 3 * len(tenant.names)
    yield Row(
        "`import --all`, 9,000 objects",
        str(ours),
        f"{FIRST_RELEASE}: {theirs}",
        f"{theirs.seconds / ours.seconds:.1f}x as fast, {'the same' if is_same else 'other'} files",
        "3x as fast, the same files",
        is_same and ours.seconds * 3 <= theirs.seconds,
    )


def _files(project: Project) -> dict[Path, bytes]:
    found = project.folder.glob("*/*.yaml")
    return {path.relative_to(project.folder): path.read_bytes() for path in found}


def _set_tag(name: str, tag: str) -> Files:
    return {f"functions/{name}.yaml": objects.function(name, tag)}


def _add_commits(project: Project, edit: Callable[[str, str], Files]) -> None:
    """Release the functions in turn, and check the last commit out."""
    branch = (project.folder / ".git/HEAD").read_text().split()[-1]
    stream, count = [], size(COMMITS)
    for number in range(count):
        stream.append(f"commit {branch}\ncommitter Benchmark <bench@example.com> now\n")
        stream.append(_data(f"Release {number}") + ("" if number else f"from {branch}^0\n"))
        name = project.names[number % len(project.names)]
        for path, document in edit(name, f"1.{number + 1}.0").items():
            text = yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False)
            stream.append(f"M 100644 inline {path}\n{_data(text)}")
    words = ["git", "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(words, input="".join(stream), text=True, cwd=project.folder, check=True)
    project.git("reset", "--quiet", "--hard")


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
