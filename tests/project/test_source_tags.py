"""What `{{ source_tag }}` covers, and that a working tree and its commit agree on it."""

import os
import random
import re
import shutil

import pytest
from support.depth import DEPTH
from support.folder import Folder
from support.source_tags import (
    INDEXER,
    SOURCE_TAG,
    THUMBNAILER,
    change,
    desired_of,
    staged,
    tags,
    use_source_tags,
)

from dectl.model.diagnostics import DectlError

CODE = "functions/indexer"
NAMES = ["a.py", "b.txt", "run.sh", "lib/c.py", "lib/.hidden/d", "e f/ü*.csv", "-g", "data.bin"]
CONTENTS = [b"", b"one\n", b"one\ntwo\n", b"one", b"\0\r\n\xff", b"\0\n\xff", "é\n".encode()]


@pytest.fixture
def project(world):
    return use_source_tags(world)


def commit_keeps_the_tags(project, root=None):
    root = root or project.root
    before = tags(root), staged(root, "indexer")
    project.commit()
    assert (tags(root), staged(root, "indexer")) == before
    assert (tags(root, "HEAD"), staged(root, "indexer", "HEAD")) == before
    return before[0]


def edit_at_random(project, dice):
    file = project.root / dice.choice([CODE, "shared"]) / dice.choice(NAMES)
    action = dice.choice(["write", "write", "write", "run bit", "remove", "rename", "command"])
    if action == "command":
        command = ["make", dice.choice("abc")]
        change(project, INDEXER, build={"include": ["../shared"], "command": command})
    elif action == "write" or not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(dice.choice(CONTENTS))
    elif action == "run bit":
        file.chmod(file.stat().st_mode ^ 0o100)
    elif action == "rename":
        file.rename(file.with_name("renamed"))
    else:
        file.unlink()


@pytest.mark.parametrize("seed", range(3 * DEPTH))
def test_the_tag_follows_the_staged_files_and_the_command_and_nothing_else(project, seed):
    dice, seen = random.Random(seed), set()
    project.commit()
    for _ in range(12):
        edit_at_random(project, dice)
        (build,) = (b for a, b in desired_of(project.root).builds.items() if a.name == "indexer")
        seen.add((tags(project.root)["indexer"], (tuple(build.files()), build.command)))
        if dice.random() < 0.3:
            project.commit()
    assert len({tag for tag, _ in seen}) == len({inputs for _, inputs in seen}) == len(seen) > 3

    expected = commit_keeps_the_tags(project), staged(project.root, "indexer")
    for setting in ("core.autocrlf=true", "core.autocrlf=input", "core.fileMode=false"):
        clone = project.scratch / setting
        project.git("clone", "--quiet", "--template=", "-c", setting, ".", str(clone))
        for file in (file for top in (CODE, "shared") for file in (clone / top).rglob("*")):
            os.utime(file, (0, dice.randrange(2**31)))
            file.chmod(0o777 if "fileMode" in setting else file.stat().st_mode | 0o020)
        assert (b"\r\n" in (clone / CODE / "main.py").read_bytes()) == setting.endswith("true")
        assert (tags(clone), staged(clone, "indexer")) == expected
    shutil.rmtree(project.root / ".git")
    assert (tags(project.root), staged(project.root, "indexer")) == expected


def test_a_tag_stays_the_same_in_later_releases(tmp_path):
    folder = Folder(tmp_path / "p")
    folder.write("dectl.yaml", "project: p\nenvironments: {e: {url: 'sim:x'}}")
    function = {"name": "f", "container_registry": "r", "artifact_source": "a"}
    folder.write("f.yaml", function | {"image_tag": SOURCE_TAG})
    folder.write("functions/f/main.py", "pass\n")
    assert tags(folder.root) == {"f": "src-c0f64a8d4116"}


@pytest.mark.parametrize(
    "values", [{"runtime": "python-3.11"}, {"architecture": "arm"}, {"source": "indexer/other.py"}]
)
def test_what_else_decides_the_image_changes_the_tag(project, values):
    project.write(f"{CODE}/other.py", "")
    before = tags(project.root)
    change(project, INDEXER, **values)
    after = tags(project.root)
    assert after["indexer"] != before["indexer"]
    assert after["thumbnailer"] == before["thumbnailer"]


def test_environments_share_a_tag_unless_their_commands_differ(project):
    with project.document("dectl.yaml") as config:
        config["build"] = {"command": ["make"], "registry": "one.example.com"}
        for name, own in {
            "same": {"build": {"registry": "two.example.com"}, "name_prefix": "pr-"},
            "other": {"build": {"command": ["bake"]}},
        }.items():
            config["environments"][name] = {"extends": "local", "url": f"sim:{name}.db", **own}
    local, same, other = (tags(project.root, None, name) for name in ("local", "same", "other"))
    assert local["indexer"] == same["pr-indexer"] != other["indexer"]
    desired = desired_of(project.root)
    images = {str(desired.image_target(address)) for address in desired.builds}
    assert f"one.example.com/media/indexer:{local['indexer']}" in images


def test_dectls_own_files_and_by_products_are_no_code(project):
    project.write("main.py", "")
    project.write(".gitignore", "*.tmp\n")
    change(project, INDEXER, source="..", build=None)
    with project.document("dectl.yaml") as config:
        config["secrets"] = {"keys": {"entries": {"KEY": {"file": "{{ environment }}.key"}}}}
    before = commit_keeps_the_tags(project)
    change(project, INDEXER, description="Reworded")
    change(project, "dectl.yaml", protect=["pipeline/*"])
    change(project, "tests/thumbnails.test.yaml", env={})
    for path in ("build.log", "a.tmp", "__pycache__/main.pyc", "local.key", ".dectl/local.db"):
        project.write(path, "new")
    project.write("plan.json", '{"format": "dectl-plan", "format_version": 1}')
    assert commit_keeps_the_tags(project) == before
    project.write("labels.yaml", "[cat, dog]")
    assert tags(project.root)["indexer"] != before["indexer"]


@pytest.mark.parametrize("written", ["local.txt", "./{{ environment }}.txt", "{{ who }}.txt"])
def test_the_file_with_a_registrys_password_is_no_code(project, written):
    project.write("main.py", "")
    project.write("local.txt", "hunter2")
    with project.document("dectl.yaml") as config:  # the preview needs --var who=NAME
        config["environments"]["local"].setdefault("vars", {})["who"] = "other"
        config["environments"]["preview"] = {"url": "sim:other.db"}
    change(project, INDEXER, source="..", build=None)
    project.write(
        "registries/hub.yaml",
        f"""
name: hub
url: registry.example.com
primary_kubernetes_cluster:
  kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
  namespace: dev
username: {{env: HUB_USER}}
password: {{file: "{written}"}}
""",
    )
    files = staged(project.root, "indexer")
    assert "main.py" in files
    assert "local.txt" not in files


def test_a_secrets_file_whose_path_needs_a_var_is_no_code(project):
    for name in ("key-41.txt", "key-42.txt", "labels.txt"):
        project.write(f"{CODE}/{name}", "text")
    with project.document("dectl.yaml") as config:
        secret = {"entries": {"KEY": {"file": CODE + "/key-{{ pr }}.txt"}}}
        config["environments"]["preview"] = {"url": "sim:other.db", "secrets": {"keys": secret}}
    files = staged(project.root, "indexer")
    assert {"main.py", "labels.txt"} <= set(files)
    assert not {"key-41.txt", "key-42.txt"} & set(files)


def test_excluded_data_that_looks_like_an_object_is_code(project):
    project.write(f"{CODE}/model.yaml", "name: small\nimage_tag: v1\n")
    change(project, "dectl.yaml", exclude=["model.yaml"])
    assert "model.yaml" in staged(project.root, "indexer")


def test_the_tag_passes_through_defaults_variables_and_for_each(project):
    plain = tags(project.root)
    with project.document("dectl.yaml") as config:
        config["vars"]["tag"] = SOURCE_TAG
        function = {"image_tag": "v-{{ tag[:10] }}", "build": {"include": ["shared"]}}
        config["defaults"] = {"function": function}
    project.remove(THUMBNAILER)
    project.write(
        INDEXER,
        {"for_each": ["indexer", "thumbnailer"], "name": "{{ item }}"}
        | {"container_registry": "sim", "artifact_source": "{{ item }}"},
    )
    found = tags(project.root)
    assert found["indexer"] == f"v-{plain['indexer'][:10]}" != found["thumbnailer"]
    assert re.fullmatch("v-src-[0-9a-f]{6}", found["thumbnailer"])


def test_a_variable_of_the_same_name_wins(project):
    project.remove(CODE)
    with project.document("dectl.yaml") as config:
        config["vars"]["source_tag"] = "1.2"
    assert tags(project.root) == {"indexer": "1.2", "thumbnailer": "1.2"}
    assert not any(build.has_source_tag for build in desired_of(project.root).builds.values())


def test_links_are_staged_as_what_they_lead_to(project):
    project.write("libs/common/a.py", "A = 1\n")
    (project.root / CODE / "common").symlink_to("../../libs/common")
    (project.root / CODE / "b.py").symlink_to("common/a.py")
    before = commit_keeps_the_tags(project)
    files = staged(project.root, "indexer")
    assert files["common/a.py"] == files["b.py"] == (b"A = 1\n", False)
    project.write("libs/common/a.py", "A = 2\n")
    assert tags(project.root)["indexer"] != before["indexer"]


def test_a_folder_may_become_a_link_or_a_file(project):
    for name in ("one", "two"):
        project.write(f"{CODE}/{name}/words.py", "old")
    project.commit()
    project.remove(f"{CODE}/one")
    project.remove(f"{CODE}/two")
    (project.root / CODE / "one").symlink_to("../../shared")
    project.write(f"{CODE}/two", "a file")
    commit_keeps_the_tags(project)


def test_custom_deps_outside_the_folder_are_hashed_and_staged(project):
    project.write("libs/geo/setup.py", "")
    (project.root / CODE / "customDeps").write_bytes(b"# ours\r\n../../libs/geo/\r\n./own\r\n")
    before = commit_keeps_the_tags(project)
    files = staged(project.root, "indexer")
    assert files["customDeps"][0] == b"# ours\n./geo\n./own\n"
    assert "geo/setup.py" in files
    project.write("libs/geo/setup.py", "# new")
    assert tags(project.root)["indexer"] != before["indexer"]


def test_line_endings_count_as_git_will_store_them(project):
    kept, converted = (project.root / CODE / name for name in ("kept.txt", "run.bat"))
    kept.write_bytes(b"one\r\n")
    project.commit()
    project.write(".gitattributes", "* text=auto\n*.bat eol=crlf\n")
    kept.write_bytes(b"one\r\ntwo\r\n")
    converted.write_bytes(b"one\r\n")
    commit_keeps_the_tags(project)
    files = staged(project.root, "indexer")
    assert (files["kept.txt"][0], files["run.bat"][0]) == (b"one\r\ntwo\r\n", b"one\n")


def test_a_filtered_file_is_staged_as_checked_out_and_a_pointer_never(project):
    project.commit()
    pointer = "echo version https://git-lfs.github.com/spec/v1; cksum"
    project.git("config", "filter.large.clean", pointer)
    project.write(".gitattributes", "*.bin filter=large\n")
    project.write(f"{CODE}/model.bin", "weights")
    before = tags(project.root)
    assert staged(project.root, "indexer")["model.bin"][0] == b"weights"
    project.commit()
    project.git("clone", "--quiet", "--template=", ".", "../clone")
    assert tags(project.scratch / "clone") == tags(project.root, "HEAD") == before
    with pytest.raises(DectlError, match=r"model\.bin is a Git LFS pointer"):
        staged(project.scratch / "clone", "indexer")


def test_a_submodule_counts_by_its_files(project):
    library = Folder(project.scratch / "library")
    library.write("a.py", "A = 1\n")
    library.commit()
    project.commit()
    add = ("-c", "protocol.file.allow=always", "submodule", "add", "--quiet")
    project.git(*add, str(library.root), f"{CODE}/library")
    before = commit_keeps_the_tags(project)
    project.write(f"{CODE}/library/a.py", "A = 2\n")
    assert tags(project.root)["indexer"] != before["indexer"]
    project.git("clone", "--quiet", "--template=", ".", "../clone")
    for ref in (None, "HEAD"):
        with pytest.raises(DectlError, match="submodule with functions/indexer/library"):
            tags(project.scratch / "clone", ref)


def test_a_file_that_is_edited_after_hashing_is_not_staged(project):
    project.commit()
    project.write("shared/words.py", "WORD = 'two'\n")
    (build,) = (b for a, b in desired_of(project.root).builds.items() if a.name == "indexer")
    project.write("shared/words.py", "WORD = 'three'\n")
    with pytest.raises(DectlError, match="changed after its source tag"):
        list(build.files())


def link(target):
    return lambda project: (project.root / CODE / "link").symlink_to(target)


def include(path):
    return lambda project: change(project, INDEXER, build={"include": [path]})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda project: project.remove(CODE), "functions/indexer is not a folder of code"),
        (include("../shard"), "shard does not exist"),
        (include("../../elsewhere"), "../elsewhere leads outside the repository"),
        (include("/shared"), "/shared leads outside the repository"),
        (include(".."), "holds the project itself"),
        (include("thumbnailer/main.py"), "there is another main.py"),
        (lambda p: p.write(f"{CODE}/customDeps", "../../../x"), "leads outside the repository"),
        (link("../../.."), "leads outside the repository"),
        (link("gone"), "leads to nothing"),
        (link("link"), "loop of links"),
        (link(".."), "leads to a folder that holds it"),
        (lambda p: change(p, INDEXER, build={"command": [SOURCE_TAG]}), "has no value here"),
        (lambda p: change(p, "dectl.yaml", build={"command": [SOURCE_TAG]}), "has no value here"),
        (lambda p: change(p, "triggers/new-photo.yaml", tags=[SOURCE_TAG]), "has no value here"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, mistake, message):
    mistake(project)
    project.commit()
    for command in ("validate", "plan --ref HEAD"):
        run = project.dectl(command)
        assert run.code == 1, run.output
        assert message in run.output
        assert re.search(r"(\.yaml|customDeps):\d+", run.output)


def test_without_source_tags_no_code_is_read(world):
    (world.root / CODE / "link.py").symlink_to("gone.py")
    include("../../elsewhere")(world)
    world.commit()
    assert "build:" not in world.dectl("render").output
    world.apply()
    change(world, INDEXER, source="thumbnailer", build={"command": ["make"]})
    world.assert_converged()
