"""A large project is parsed in a second process, which must change no result."""

import os
import sys

import pytest

from dectl.git import WorkingTree
from dectl.project import Project
from dectl.project.documents import ahead
from dectl.project.editing.overlay import Overlay

FUNCTION = "name: {}\ncontainer_registry: sim\nartifact_source: acme/a\nimage_tag: '1'\n"
PLAIN = {
    **{f"f{number}.yaml": FUNCTION.format(f"f{number}") for number in range(60)},
    "twice.yaml": FUNCTION.format("twice") + "image_tag: '2'\n",
    "two.yaml": FUNCTION.format("one") + "---\n" + FUNCTION.format("two") + "publish: no\n",
    "empty.yaml": "",
}
ODD = {
    "broken.yaml": "artifact_source: [\n",
    "aliased.yaml": "a: &a [1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a]\nc: [*b,*b,*b,*b,*b]\n",
    "pointer.yaml": "version https://git-lfs.github.com/spec/v1\n",
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    for name, text in (PLAIN | ODD | {"yaml.py": "raise SystemExit"}).items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.chdir(tmp_path)
    return WorkingTree(tmp_path)


def test_it_delivers_the_plain_files_and_runs_no_code_of_the_project(tree, monkeypatch):
    monkeypatch.setattr(ahead, "FEWEST_FILES", 1)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    paths = sorted(PLAIN | ODD)
    with ahead.Ahead(tree, paths) as parsed:
        assert {path for path in paths if parsed.take(path) is not None} == PLAIN.keys()


def test_a_process_that_may_use_one_core_of_many_starts_no_other(tree, monkeypatch):
    monkeypatch.setattr(ahead, "FEWEST_FILES", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    with ahead.Ahead(tree, ["f0.yaml"]) as parsed:
        assert parsed.take("f0.yaml") is None


def test_a_python_that_prints_as_it_starts_changes_nothing(tree, monkeypatch):
    alone = Project.open(tree).load(None)
    monkeypatch.setattr(ahead, "FEWEST_FILES", 1)
    greeting = "import sys; sys.stdin.buffer.read(); print('Instrumentation is on')"
    monkeypatch.setattr(ahead, "_PROGRAM", greeting)
    assert Project.open(tree).load(None) == alone


@pytest.mark.parametrize("python", [sys.executable, "false", "no-such-python"])
def test_objects_and_findings_are_the_same_even_if_it_fails(tree, monkeypatch, python):
    alone = Project.open(tree).load(None)
    monkeypatch.setattr(ahead, "FEWEST_FILES", 1)
    monkeypatch.setattr(sys, "executable", python)
    assert Project.open(tree).load(None) == alone
    assert len(alone.desired.objects) == 63
    assert {"yaml-syntax", "duplicate-key", "unreadable"} <= {d.code for d in alone.diagnostics}


def test_unsaved_edits_count_and_not_what_is_on_disk(tree, monkeypatch):
    monkeypatch.setattr(ahead, "FEWEST_FILES", 1)
    edited = Overlay(tree.root, {"f0.yaml": FUNCTION.format("renamed").encode()})
    names = {address.name for address in Project.open(edited).load(None).desired.objects}
    assert names & {"f0", "renamed"} == {"renamed"}
