"""`history` shares work between commits: the answers are the plain way's, for far less work."""

import random
import subprocess
from collections import Counter

import pytest
from support.depth import DEPTH

from dectl.commands.history.history import history
from dectl.git import log
from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Desired
from dectl.model.naming import resolve
from dectl.plan.between import changes_between
from dectl.project.documents import parsing
from dectl.project.objects import declared
from dectl.report.plan import change_json
from dectl.workspace.host import Host
from dectl.workspace.past import cached_commit_reader, desired_at
from dectl.workspace.workspace import Workspace
from tests.support.folder import Folder

REGISTRY = {"container_registry": "sim", "artifact_source": "acme/code"}


def bucket(name):
    return {"type": "Element", "source_bucket": name, "events": ["ObjectCreated:*"]}


def pipeline(name, function, **deployment):
    return {
        "name": name,
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
        "manifest": {
            "triggers": [{"name": "in", "vrn": f"vast:dataengine:triggers:{name}"}],
            "function_deployments": [
                {"name": "run", "function_vrn": f"vast:dataengine:functions:{function}"}
                | deployment
            ],
            "links": [{"source": ["in"], "destination": ["run"]}],
        },
    }


class Story:
    """A project, and a method for each way in which a commit can change it."""

    def __init__(self, root, size, prefix=""):
        self.folder, self.at = Folder(root), "deploy"
        self.tags = {f"f{n}": "1.0" for n in range(size)}
        self.variables = {"tags": self.tags, "extras": ["x"], "loud": "no"}
        environment = {"url": "sim:x.db", "var_files": ["vars.yaml"], "name_prefix": prefix}
        self.settings = {"project": "story", "vars": {"n": 1}, "environments": {"e": environment}}
        for n in range(size):
            tag = f"{{{{ tags.f{n} }}}}"
            self.write(f"f{n}.yaml", {"name": f"f{n}", **REGISTRY, "image_tag": tag})
            self.write(f"t{n}.yaml", {"name": f"p{n}", **bucket(f"bucket{n}")})
            self.write(f"p{n}.yaml", pipeline(f"p{n}", f"f{n // 2}"))
        each = {"for_each": "{{ extras }}", "name": "{{ item }}", "image_tag": "v{{ n }}"}
        self.write("each.yaml", each | REGISTRY | {"description": "{{ 'A' if loud else 'a' }}"})
        self.commit()

    def write(self, path, content):
        self.folder.write(f"{self.at}/{path}", content)

    def commit(self):
        self.write("dectl.yaml", self.settings)
        self.write("vars.yaml", self.variables)
        self.folder.commit()

    def workspace(self):
        return Workspace(self.folder.root / self.at, host=Host(environ={}))

    def variable_file(self, n):
        self.tags[f"f{n % 3}"] = f"1.{n}"

    def settings_variable(self, n):
        self.settings["vars"]["n"] = n

    def defaults(self, n):
        self.settings["defaults"] = {"deployment": {"resources": {"timeout": n + 1}}}

    def items(self, n):
        self.variables["extras"] = ["x", f"y{n % 2}"]

    def unquoted_word(self, _):
        """`no` equals "no", yet only one of them is false."""
        self.commit()
        self.folder.edit(f"{self.at}/vars.yaml", "'no'", "no")
        self.folder.commit()

    def pinned_tag(self, n):
        self.write("p1.yaml", pipeline("p1", "f0", image_tag=f"2.{n % 2}"))

    def other_function(self, n):
        self.write("p0.yaml", pipeline("p0", f"f{n % 3}"))

    def protection(self, n):
        self.settings["protect"] = [f"pipeline/p{n % 3}"]

    def renamed_file(self, n):
        (old,) = (self.folder.root / self.at).glob("f0*.yaml")
        old.rename(old.with_name(f"f0-{n}.yaml"))

    def renamed_pipeline(self, n):
        old = self.settings.get("moved", [{"to": "pipeline/p2"}])[0]["to"]
        self.settings["moved"] = [{"from": old, "to": f"pipeline/q{n}"}]
        self.write("p2.yaml", pipeline(f"q{n}", "f2"))

    def moved_project(self, n):
        self.folder.git("mv", self.at, f"place-{n}")
        self.at = f"place-{n}"

    def merge(self, n):
        self.folder.git("checkout", "-qb", f"side-{n}")
        self.variable_file(n)
        self.commit()
        self.folder.git("checkout", "-q", "main")
        self.folder.git("merge", "-q", "--no-ff", "--no-edit", f"side-{n}")

    def broken_file(self, n):
        self.write("more.yaml", {"name": "more", "artifact_source": "a", "image_tag": [n]})
        self.variable_file(n)
        self.commit()
        self.folder.remove(f"{self.at}/more.yaml")

    def broken_variable(self, _):
        tag = self.tags.pop("f2")
        self.commit()
        self.tags["f2"] = tag

    def link(self, n):
        self.write(f".kept/{n}.yaml", {"name": "linked", **bucket(f"bucket{n}")})
        link = self.folder.root / self.at / "link.yaml"
        link.unlink(missing_ok=True)
        link.symlink_to(f".kept/{n}.yaml")

    def twin(self, n):
        self.write("a.yaml", {"name": "p1", **bucket(f"twin{n}")})
        self.commit()
        self.folder.remove(f"{self.at}/a.yaml")

    def chart(self, _):
        self.write("sub/templates/x.yaml", {"name": "xc", **REGISTRY, "image_tag": "1"})
        self.commit()
        self.write("sub/Chart.yaml", {"apiVersion": "v2", "name": "sub"})
        self.commit()
        self.folder.remove(f"{self.at}/sub/Chart.yaml")

    def link_target(self, n):
        self.link(n)
        self.commit()
        self.write(f".kept/{n}.yaml", {"name": "xl", **REGISTRY, "image_tag": str(n)})

    EDITS = (
        *(variable_file, settings_variable, defaults, items, unquoted_word, pinned_tag, link),
        *(other_function, protection, renamed_file, renamed_pipeline, moved_project, merge),
        *(broken_file, broken_variable, twin, chart, link_target),
    )


def plain_history(workspace):
    """Each commit read on its own, and all of it planned: newest first, with both versions."""
    found, before = [], Desired(workspace.environment.owner, {})
    for entry in reversed(log(workspace.root, 1000)):
        try:
            after = desired_at(workspace, entry.sha)
        except DectlError:
            found.append((entry.sha, None, None, None))
            continue
        found.append((entry.sha, before, after, changes_between(before, after)))
        before = after
    return found[::-1]


def about(typed, plain):
    for sha, before, after, changes in plain:
        if changes is None:
            yield sha, None
            continue
        wanted = resolve([typed], before.addresses | after.addresses, after.owner.prefix)
        own = [change for change in changes if change.address in wanted]
        followed = {address for change in own for address in change.needs} - wanted
        if own:
            yield (
                sha,
                [change_json(c) for c in (*(c for c in changes if c.address in followed), *own)],
            )


@pytest.mark.parametrize("seed", range(DEPTH))
def test_the_answers_are_those_of_reading_and_planning_each_commit_whole(tmp_path, seed):
    chance = random.Random(seed)
    story = Story(tmp_path / "story", 3, prefix="" if seed % 2 else "pr-")
    for n, edit in enumerate(chance.sample(Story.EDITS * min(DEPTH, 2), 18 * min(DEPTH, 2))):
        edit(story, n)
        story.commit()
    workspace = story.workspace()
    plain = plain_history(workspace)
    assert [changes for *_, changes in plain].count(None) in (3, 6)

    for typed in ("pipeline/p1", "pipeline/p2", "function/[xy]*"):
        releases, _ = history(workspace, typed, 1000)
        found = [(r.commit.sha, r.changes and list(map(change_json, r.changes))) for r in releases]
        assert found == list(about(typed, plain))
        assert len(found) > 3

    past = cached_commit_reader(workspace)  # as stamps ask: in any order, by short hashes
    for sha, _, after, _ in chance.sample(plain, 8):
        then = past(sha[:12])
        assert (then and then.objects) == (after and after.objects)


def test_a_commit_parses_and_checks_only_the_files_that_it_changes(tmp_path, monkeypatch):
    story, commits, work = Story(tmp_path / "story", 10), 12, Counter()
    for n in range(commits):
        if n % 2:
            story.tags["f9"] = f"2.{n}"
        else:
            story.write("t9.yaml", {"name": "p9", **bucket(f"other{n}")})
        story.commit()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: work.update([name]) or real(*a, **k))

    count(parsing, "compose")
    count(declared, "respell")
    count(Repository, "run")
    releases, _ = history(story.workspace(), "pipeline/p0", 1000)

    assert len(releases) == 1
    objects = 31
    assert work["respell"] == objects + commits
    assert work["compose"] <= 2 * objects + 3 * commits  # with the two files of settings
    assert work["run"] < commits


@pytest.mark.parametrize("indent", ["- " * 3000, "[" * 6000])
def test_a_long_and_deep_file_is_a_broken_commit(tmp_path, indent):
    story = Story(tmp_path / "story", 1)
    story.write("deep.yaml", indent + "x")
    story.commit()

    releases, _ = history(story.workspace(), "pipeline/p0")

    assert [each.changes is None for each in releases] == [True, False]


def test_the_search_reaches_an_old_commit_or_says_where_it_stopped(tmp_path, monkeypatch):
    story = Story(tmp_path / "story", 1)
    first = log(story.folder.root, 1)[0].sha
    stream = "".join(
        "commit refs/heads/main\ncommitter A <a@example.com> now\ndata 0\n"
        + ("" if n else f"from {first}\n")
        + f"M 100644 inline deploy/notes.txt\ndata 3\n{n:03}\n"
        for n in range(210)
    )
    words = ["git", "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(words, input=stream, text=True, cwd=story.folder.root, check=True)

    releases, warnings = history(story.workspace(), "pipeline/p0")
    assert ([each.commit.sha for each in releases], warnings) == ([first], [])

    monkeypatch.setattr("dectl.commands.history.history.COMMITS_SEARCHED", 3)
    releases, warnings = history(story.workspace(), "pipeline/p0")
    assert (releases, [each.code for each in warnings]) == ([], ["history-cut"])
