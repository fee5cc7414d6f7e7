import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from dectl.git import MAX_FILE_BYTES, CommitTree, WorkingTree, log, merge_base
from dectl.model.diagnostics import DectlError
from dectl.model.stamp import Commit


@pytest.fixture(autouse=True)
def isolated_git(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Tést")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        monkeypatch.setenv(f"GIT_{role}_DATE", "2025-01-02T03:04:05Z")


def git(folder, *arguments):
    command = ["git", "-c", "protocol.file.allow=always", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder, files=(), subject="Change"):
    write(folder, dict(files))
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-qm", subject)
    return git(folder, "rev-parse", "HEAD")


def refusal(call, *arguments):
    with pytest.raises(DectlError) as caught:
        call(*arguments)
    return caught.value.diagnostics[0]


@pytest.fixture
def root(tmp_path):
    """A project in a subfolder of a repository that has no commit yet."""
    folder = tmp_path / "repo" / "team [a]" / "média"
    folder.mkdir(parents=True)
    git(tmp_path / "repo", "init", "-qb", "main")
    return folder


@pytest.fixture(params=["working tree", "commit"])
def committed(request, root):
    """Commits the project and opens it, as each kind of source in turn."""

    def open_source(files=()):
        commit(root, files)
        return CommitTree(root, "HEAD") if request.param == "commit" else WorkingTree(root)

    return open_source


def test_lists_and_reads_only_the_project(committed):
    files = {"é b.yaml": "a\n\n", "d/empty.json": "", "d/x.txt": "text\n"}
    source = committed({**files, ".github/ci.yml": "ci", "../other.yaml": ""})
    assert source.paths() == sorted(files)
    assert {path: source.read(path).decode() for path in files} == files
    assert source.read("./d/../.github/ci.yml") == b"ci"
    for absent in ("absent.yaml", "d/x.txt/below.yaml"):
        with pytest.raises(FileNotFoundError):
            source.read(absent)


def test_follows_links_inside_the_project(root, committed):
    (root / "file.yaml").symlink_to("folder/a.yaml")
    (root / "folder").symlink_to(".shared")
    (root / "again").symlink_to(".")
    source = committed({".shared/a.yaml": "a"})
    assert source.paths() == ["file.yaml", "folder/a.yaml"]
    assert [source.read(path) for path in source.paths()] == [b"a", b"a"]


def test_lists_but_refuses_what_it_cannot_use(root, committed):
    links = {"out.yaml": "../x/a.yaml", "out": "../x", "loop.yaml": "loop.yaml", "gone.yaml": "no"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    source = committed({"../x/a.yaml": "", "d/big.json": " " * (MAX_FILE_BYTES + 1)})
    assert {path: refusal(source.read, path).code for path in source.paths()} == {
        "d/big.json": "file-too-large",
        "gone.yaml": "unreadable",
        "loop.yaml": "unreadable",
        "out.yaml": "outside-project",
        "out/a.yaml": "outside-project",
    }
    assert refusal(source.read, "d").code == "unreadable"
    assert refusal(source.read, "../x/a.yaml").code == "outside-project"
    assert refusal(source.read, str(root.parent / "x/a.yaml")).code == "outside-project"


def test_submodules_are_read_or_reported(tmp_path, root, committed):
    git(tmp_path, "init", "-q", "library")
    commit(tmp_path / "library", {"a.yaml": "a"})
    git(root, "submodule", "add", "-q", str(tmp_path / "library"), "lib")
    source = committed()
    assert source.paths() == ["lib/a.yaml"]
    assert source.read("lib/a.yaml") == b"a"
    git(root, "submodule", "deinit", "--force", "lib")
    source = committed()
    assert source.paths() == ["lib/"]
    for path in ("lib/", "lib/a.yaml"):
        assert "git submodule update" in refusal(source.read, path).hint


def test_working_tree_leaves_out_ignored_and_deleted_files(root):
    commit(root, {"kept.tmp": "", "deleted.yaml": ""})
    (root / "deleted.yaml").unlink()
    write(root, {"../.gitignore": "*.tmp\nout/\n", "new/a.yaml": "", "new/b.tmp": "", "out/c": ""})
    assert WorkingTree(root).paths() == ["kept.tmp", "new/a.yaml"]


@pytest.mark.parametrize("ignored_by_repository", [False, True])
def test_outside_git_ignore_files_still_apply(tmp_path, root, ignored_by_repository):
    commit(root, {"../.gitignore": "média/\n"})
    folder = root if ignored_by_repository else tmp_path / "plain"
    write(folder, {".gitignore": "\ufeff*.tmp\r\n/top.yaml\r\n", "d/.gitignore": "!keep.tmp"})
    kept = ["d/keep.tmp", "d/top.yaml"]
    skipped = ["top.yaml", "d/a.tmp", "node_modules/a.json", "env/pyvenv.cfg", "env/a.yaml"]
    write(folder, dict.fromkeys(kept + skipped, ""))
    tree = WorkingTree(folder)
    assert tree.paths() == [".gitignore", "d/.gitignore", *kept]
    assert tree.commit() is None
    assert tree.is_uncommitted("d/top.yaml")
    assert not tree.is_tracked("d/top.yaml")
    assert refusal(CommitTree, folder, "HEAD").code == "not-in-git"


def test_works_without_a_git_binary(root):
    commit(root, {"a.yaml": ""})
    script = (
        "import pathlib, dectl.git; tree = dectl.git.WorkingTree(pathlib.Path());"
        "print(tree.paths(), tree.commit())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root, env={"PATH": ""})
    assert output == b"['a.yaml'] None\n"


def test_an_unreadable_folder_is_an_error(root, monkeypatch):
    def scandir(path, real=os.scandir):  # no mode keeps root out
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    commit(root, {"locked/a.yaml": ""})
    monkeypatch.setattr(os, "scandir", scandir)
    found = refusal(WorkingTree(root).paths)
    assert found.message == "Cannot read locked/: Permission denied."


def test_a_pipe_is_refused_instead_of_waited_for(root):
    os.mkfifo(root / "pipe.yaml")
    assert "not a regular file" in refusal(WorkingTree(root).read, "pipe.yaml").message


@pytest.mark.parametrize(
    ("edits", "dirty"),
    [({"a.yaml": "2"}, True), ({"d/new.json": ""}, True), ({"a.md": "", "../b.yaml": ""}, False)],
)
def test_only_the_projects_documents_make_it_dirty(root, edits, dirty):
    assert WorkingTree(root).commit() is None
    sha = commit(root, {"a.yaml": "1"})
    write(root, edits)
    assert WorkingTree(root).commit() == Commit(sha, dirty)


def test_knows_what_a_commit_does_not_hold(root):
    sha = commit(root, {"clean": "", "edited": "", "staged": "", "gone.yml": "", ".gitignore": "x"})
    write(root, {"edited": "2", "staged": "2", "new": "", "x": ""})
    git(root, "add", "staged")
    (root / "gone.yml").unlink()
    tree = WorkingTree(root)
    names = ["clean", "edited", "staged", "gone.yml", "new", "x"]
    assert list(filter(tree.is_uncommitted, names)) == ["edited", "staged", "new", "x"]
    assert list(filter(tree.is_tracked, names)) == ["clean", "edited", "staged", "gone.yml"]
    assert tree.commit() == Commit(sha, dirty=True)


def test_reads_an_old_commit_on_a_detached_head(root):
    before_project = commit(root, {"../other.yaml": ""})
    old = commit(root, {"a.yaml": "old"})
    commit(root, {"a.yaml": "new", "b.yaml": ""})
    git(root, "checkout", "-q", "--detach")
    tree = CommitTree(root, "HEAD~1")
    assert (tree.paths(), tree.read("a.yaml"), tree.commit()) == (["a.yaml"], b"old", Commit(old))
    assert (root / "a.yaml").read_text() == "new"
    assert refusal(CommitTree, root, before_project).code == "not-in-commit"


@pytest.mark.parametrize("ref", ["mian", "", "--all", "-h", "^main", "main..main", "0" * 40])
def test_an_unknown_ref_is_named(root, ref):
    commit(root, {"a.yaml": ""})
    for call in (CommitTree, merge_base):
        assert refusal(call, root, ref).message.startswith(f'"{ref}" is not a commit')


def test_a_shallow_clone_says_how_to_fetch(tmp_path, root):
    old = commit(root, {"a.yaml": "1"})
    commit(root, {"a.yaml": "2"})
    git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "repo").as_uri(), "clone")
    assert "git fetch --unshallow" in refusal(CommitTree, tmp_path / "clone", old).hint


def test_history_follows_first_parents_that_touched_the_folder(root):
    assert log(root, 5) == []
    first = commit(root, {"a.yaml": "1"}, "First")
    git(root, "checkout", "-qb", "topic")
    commit(root, {"a.yaml": "2"})
    git(root, "checkout", "-q", "main")
    elsewhere = commit(root, {"../other.yaml": ""})
    assert merge_base(root, "topic") == first
    git(root, "merge", "-qm", "Merge «topic»", "topic")
    entries = log(root, 5)
    assert [(entry.subject, entry.parent) for entry in entries] == [
        ("Merge «topic»", elsewhere),
        ("First", None),
    ]
    assert (entries[1].sha, entries[1].author) == (first, "Tést")
    assert entries[1].date == datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert log(root, 1) == entries[:1]
