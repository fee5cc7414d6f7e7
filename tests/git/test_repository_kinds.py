"""Refs, logs and ancestry get the same answers in every kind of repository."""

import os
import subprocess

import pytest

from dectl.git import CommitTree, WorkingTree, log, merge_base
from dectl.git.ancestry import branch_tips, commits_missing_from, default_branch, subjects
from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError
from dectl.model.files.settings import WhyMissing
from dectl.model.stamp import Commit

IDENTITY = ("-c", "user.name=Tést", "-c", "user.email=test@example.com")


def git(folder, *arguments, given=None):
    command = ["git", *IDENTITY, *arguments]
    return subprocess.check_output(command, cwd=folder, input=given).decode().strip()


def commit(folder, text, message="Change"):
    (folder / "a.yaml").write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(params=["--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"])
def root(request, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    folder = tmp_path / "$HOME"  # a name that must not be expanded
    if subprocess.run(["git", "init", "-qb", "trunk", request.param, folder]).returncode:
        pytest.skip(f"this Git has no {request.param}")
    return folder


def test_a_repository_without_commits_has_no_history(root):
    assert (WorkingTree(root).commit(), log(root, 5), branch_tips(root, "trunk")) == (None, [], {})
    assert default_branch(Repository.require(root)) == "trunk"


def test_the_log_has_each_commits_parent_author_and_subject(root):
    first = commit(root, "1", "A subject\non two lines\n\nA body")
    git(root, "config", "i18n.commitEncoding", "x-unknown")
    second = commit(root, "2", "In an unknown encoding")
    assert [(entry.sha, entry.parent, entry.author, entry.subject) for entry in log(root, 5)] == [
        (second, first, "Tést", "In an unknown encoding"),
        (first, None, "Tést", "A subject on two lines"),
    ]
    assert subjects(root, [first[:12], "0" * 12]) == {first[:12]: "A subject on two lines"}
    assert CommitTree(root, first[:12]).read("a.yaml") == b"1"


def test_the_log_of_a_shallow_clone_ends_without_a_parent(root, tmp_path):
    commit(root, "1")
    tip = commit(root, "2")
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "clone")
    assert [(entry.sha, entry.parent) for entry in log(tmp_path / "clone", 5)] == [(tip, None)]
    assert branch_tips(tmp_path / "clone", "trunk") == {"trunk": tip, "origin/trunk": tip}
    assert default_branch(Repository.require(tmp_path / "clone")) == "trunk"


def test_ancestry_tells_newer_diverged_and_squashed_commits_apart(root):
    base = commit(root, "1")
    git(root, "checkout", "-qb", "topic")
    squashed, diverged = commit(root, "2", "Squashed later"), commit(root, "other")
    git(root, "checkout", "-q", "trunk")
    head, newer = commit(root, "2"), commit(root, "3")
    assert merge_base(root, "topic") == base
    stamped = [sha[:12] for sha in (base, squashed, diverged, head, newer, "0" * 12)]
    assert commits_missing_from(root, head, stamped) == {
        diverged[:12]: WhyMissing.DIVERGED,
        newer[:12]: WhyMissing.NEWER,
        "0" * 12: WhyMissing.NOT_IN_CLONE,
    }


def test_packed_refs_are_read_in_a_linked_worktree_whatever_their_names(root, tmp_path):
    first = commit(root, "1")
    git(root, "update-ref", "--stdin", given=b"create refs/heads/caf\xe9 HEAD\n")
    git(root, "worktree", "add", "-qb", "zoë/@x", tmp_path / "linked")
    second = commit(tmp_path / "linked", "2")
    git(root, "pack-refs", "--all")
    assert WorkingTree(tmp_path / "linked").commit() == Commit(second)
    assert branch_tips(tmp_path / "linked", "trunk") == {"trunk": first}
    assert branch_tips(root, "zoë/@x") == {"zoë/@x": second}


def test_a_branch_that_is_named_like_another_commits_hash_is_refused(root):
    first, _ = commit(root, "1"), commit(root, "2")
    git(root, "branch", first[:8])
    with pytest.raises(DectlError, match="more than one meaning"):
        CommitTree(root, first[:8])
