"""The cases of `history` and `rollback`, in a repository with a long history."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from bench import objects
from bench.measuring import SLOW_RUNS, Cost, Row, measure, side_by_side
from bench.setups import APPLY, applied, measuring, size
from bench.tenant import Project

COMMITS = 1000
Files = dict[str, objects.Document]


def history(work: Path) -> Iterator[Row]:
    """Few commits change the pipeline, so the search runs back to the one that declared it."""
    own = Project(work / "history-files", size(300))
    shared = Project(work / "history-variables", size(300))
    tags = dict.fromkeys(shared.names, "1.0.0")
    for name in shared.names:
        shared.write(f"functions/{name}.yaml", objects.function(name, f"{{{{ tags['{name}'] }}}}"))
    shared.write("vars.yaml", {"tags": tags})

    def set_variable(name: str, tag: str) -> Files:
        tags[name] = tag
        return {"vars.yaml": {"tags": tags}}

    for case, project, edit in (
        ("a function", own, _set_tag),
        ("a variable", shared, set_variable),
    ):
        command = project.dectl(None, "history", f"pipeline/{project.names[0]}")
        if project is shared:
            environment = {"url": "sim:unused.db", "var_files": ["vars.yaml"]}
            project.write("dectl.yaml", {"project": "shared", "environments": {"b": environment}})
            project.git("commit", "--quiet", "--all", "--message=Read the variables")
        _add_commits(project, edit)
        if f"pipeline/{project.names[0]}: newly declared" not in (found := command.run()):
            raise RuntimeError(f"history did not reach the oldest commit:\n{found}")
        (ours,) = side_by_side(command, runs=SLOW_RUNS)
        yield Row(
            f"`history ADDRESS`, 900 objects, 1,000 commits that each change {case}",
            str(ours),
            "",
            f"{ours.seconds:.1f} s",
            "under 10 s",
            ours.seconds < 10,
        )


def rollback(work: Path) -> Iterator[Row]:
    young, old = applied(work, "rollback-young", 300), applied(work, "rollback-old", 300)
    _add_commits(old, _set_tag)
    target = f"pipeline/{old.names[0]}"

    def undo_release(project: Project) -> Cost:
        for path, document in _set_tag(project.names[0], "2.0.0").items():
            project.write(path, document)
        with measuring(project, rollout_seconds=3) as server:
            project.dectl(server, *APPLY, f"--target={target}").run()
            return measure(project.dectl(server, "rollback", target, "--yes"))

    ours, base = undo_release(old), undo_release(young)
    ratio = ours.cpu_seconds / base.cpu_seconds  # the rollout would hide any growth
    yield Row(
        "`rollback` of one pipeline, 900 objects, 1,000 commits",
        f"{ours.cpu_seconds:.2f} s of CPU",
        f"A few commits: {base.cpu_seconds:.2f} s",
        f"{ratio:.2f}x the time",
        "at most 1.5x",
        ratio <= 1.5,
    )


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
