"""Each function's own packages, from wheels built here; and the life of its process."""

import fcntl
import os
import pty
import subprocess
import sys
import zipfile
from pathlib import Path

import cloudevents
import pytest
from support.world import World

from dectl.local.pip_settings import PipSettings
from dectl.local.requirements_file import Requirements, read_requirements

DECTL = [sys.executable, "-m", "dectl"]
FILE = "functions/old/requirements.txt"
FLOW = """
name: flow
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:k8s
namespace: media
manifest:
  triggers: [{name: hourly, vrn: "vast:dataengine:triggers:hourly"}]
  function_deployments:
    - {name: old, function_vrn: "vast:dataengine:functions:old"}
    - {name: new, function_vrn: "vast:dataengine:functions:new"}
  links:
    - {source: [hourly], destination: [old, new], config: {retries: 1}}
"""


def wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in {
            **files,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }.items():
            archive.writestr(path, text)


def handler(project, name, body):
    text = f"def init(ctx): pass\ndef handler(ctx, event):\n    {body}\n"
    project.write(f"functions/{name}/main.py", text)


def expect(project, **returned):
    stubs = {name: {} for name in ("old", "new") if name not in returned}
    case = {"name": "it", "tick": "hourly", "stubs": stubs, "expect": {"returned": returned}}
    project.write(
        "tests/flow.test.yaml", {"pipeline": "flow", "cases": [case, case | {"name": "2"}]}
    )


@pytest.fixture
def project(tmp_path):
    for version in ("1", "2"):
        wheel(tmp_path, "tiny", version, {"tiny.py": f"VERSION = {version}"})
    # These two stand for the host's packages, and lead to the copies that the tests have.
    wheel(
        tmp_path, "cloudevents", "1.10.1", {"ours.pth": str(Path(cloudevents.__path__[0]).parent)}
    )
    wheel(tmp_path, "opentelemetry_sdk", "1.39", {})
    with World(None) as world:
        world.write("dectl.yaml", {"project": "demo", "environments": {"dev": {"url": "sim:x.db"}}})
        world.write("flow.yaml", FLOW)
        world.write("hourly.yaml", {"name": "hourly", "cron_schedule": "0 * * * *"})
        for name, runtime in [
            ("old", "python-3.6"),
            ("new", "python-3.11"),
        ]:
            image = {"container_registry": "hub", "artifact_source": name, "image_tag": "1"}
            world.write(f"functions/{name}.yaml", {"name": name, "runtime": runtime, **image})
            handler(world, name, "import tiny; return tiny.VERSION")
        world.environ |= {
            "DECTL_NO_INSTALL": "",
            "DECTL_CACHE_DIR": str(tmp_path / "cache"),
            "UV_CACHE_DIR": str(tmp_path / "uv"),
            "UV_NO_CONFIG": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(tmp_path),
        }
        yield world


def test_conflicting_pins_are_installed_once_and_only_by_a_run(project, tmp_path, monkeypatch):
    (project.root / FILE).write_bytes(
        "# pins\r\ntiny==1\r\ncloudevents==1.10.1\r\n".encode("utf-16")
    )
    project.write("functions/new/requirements.txt", "\ufeff-r ../shared.txt\n")
    project.write("functions/shared.txt", "tiny==2\n")
    expect(project, old=[1], new=[2])
    assert project.dectl("validate").code == 0
    project.dectl("plan")
    assert not (tmp_path / "cache").exists()

    cold = project.dectl("test")
    assert cold.code == 0, cold.output
    assert cold.stderr.count("Installing functions/") == 2
    assert cold.stderr.count("Python 3.6 is too old") == 1
    assert len(list(tmp_path.glob("cache/venvs/*/lib/*/site-packages/__pycache__/tiny.*"))) == 2

    next(tmp_path.glob("cache/venvs/*/lib/*/site-packages/tiny.py")).unlink()
    mended = project.dectl("test -k it")
    assert (mended.code, mended.stderr.count("Installing")) == (0, 1)

    monkeypatch.setitem(sys.modules, "uv", None)
    warm = project.dectl("test -k it")
    assert (warm.code, "Installing" in warm.stderr) == (0, False)
    project.write("functions/shared.txt", "tiny==1\n")
    changed = project.dectl("test -k it")
    assert (changed.code, "./dectl[runtime]" in changed.stderr) == (1, True)


def test_a_failed_install_is_tried_once_and_leaves_nothing(project, tmp_path):
    project.write(FILE, "tiny==3\n")
    expect(project, old=[1])
    run = project.dectl("test")
    assert (run.code, run.stderr.count("Installing")) == (3, 1)
    assert f"cannot install {FILE}" in run.stdout
    assert "tiny==3" in run.stdout
    assert [path for path in tmp_path.glob("cache/venvs/*") if path.is_dir()] == []

    for option in ("--no-install", f"--python {sys.executable}"):
        run = project.dectl(f"test -k it {option}")
        assert (run.code, "Installing" in run.stderr) == (3, False)
        assert f"No module named 'tiny': add its package to {FILE}" in run.stdout


@pytest.mark.parametrize(("value", "installs"), [("False", True), ("0", True), ("true", False)])
def test_the_variable_that_turns_installs_off_may_say_false(project, value, installs):
    project.write(FILE, "tiny==3\n")
    expect(project, old=[1])
    project.environ["DECTL_NO_INSTALL"] = value

    assert ("Installing" in project.dectl("test -k it").stderr) == installs


def test_a_version_on_a_later_index_fails_only_its_functions_cases(project, tmp_path):
    for index, version in ("main", "1"), ("extra", "2"):
        (folder := tmp_path / index / "split").mkdir(parents=True)
        wheel(folder, "split", version, {"tiny.py": f"VERSION = {version}"})
        name = f"split-{version}-py3-none-any.whl"
        (folder / "index.html").write_text(f'<a href="{name}">{name}</a>')
    project.environ |= {
        "PIP_NO_INDEX": "",
        "PIP_INDEX_URL": (tmp_path / "main").as_uri(),
        "PIP_EXTRA_INDEX_URL": (tmp_path / "extra").as_uri(),
    }
    project.write(FILE, "split==1\n")
    project.write("functions/new/requirements.txt", "split==2\n")
    cases = [
        {"name": name, "tick": "hourly", "stubs": {other: {}}, "expect": {"returned": {name: [n]}}}
        for name, other, n in [("old", "new", 1), ("new", "old", 2)]
    ]
    project.write("tests/flow.test.yaml", {"pipeline": "flow", "cases": cases})
    run = project.dectl("test")
    assert (run.code, "1 passed, 1 failed" in run.stdout) == (3, True), run.output
    assert "set UV_INDEX_STRATEGY=unsafe-best-match" in run.stdout
    project.environ["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    assert project.dectl("test").code == 0


def test_the_constraints_of_project_toml_apply(project):
    project.write(FILE, "tiny\n")
    descriptor = project.root / "functions/old/project.toml"
    setting = '[[io.buildpacks.build.env]]\r\nname = "PIP_CONSTRAINT"\r\nvalue = "{}"\r\n'
    for version, path in (1, "/workspace/pins.txt"), (2, "/builder/own.txt pins.txt"):
        descriptor.write_text(setting.format(path), "utf-8-sig")
        project.write("functions/old/pins.txt", f"tiny=={version}\n")
        expect(project, old=[version])
        run = project.dectl("test -k it")
        assert run.code == 0, run.output
    for text, message in [
        (setting.format("/workspace/gone.txt"), "gone.txt"),
        ("[[io.buildpacks", "functions/old/project.toml"),
        ("io.buildpacks.build.env = 3", "functions/old/project.toml"),
    ]:
        descriptor.write_text(text)
        run = project.dectl("test -k it")
        assert (run.code, message in run.stdout) == (3, True), run.output


def test_the_libraries_of_custom_deps_can_be_imported(project):
    project.write(FILE, "")
    project.write("libs/my words/words/__init__.py", "WORD = 'one'")
    wheel(project.root / "libs", "packed", "1", {"packed.py": "WORD = 'wheel'"})
    listing = (
        "\ufeff# ours\r\n../../libs/my words/words/\r\n\r\n../../libs/packed-1-py3-none-any.whl"
    )
    project.write("functions/old/customDeps", listing)
    handler(project, "old", "import packed, words; return [packed.WORD, words.WORD]")
    expect(project, old=[["wheel", "one"]])
    run = project.dectl("test -k it")
    assert run.code == 0, run.output
    project.write("functions/old/customDeps", "# ours\n../gone")
    assert "functions/old/customDeps:2: ../gone does not exist" in project.dectl("test").stdout


def test_what_aptfile_lists_and_this_machine_lacks_is_named_once(project):
    project.write("functions/old/Aptfile", "# tools\r\nsh\r\nno-such-tool=1.2\r\n:repo:deb x y\r\n")
    handler(project, "old", "return 1")
    expect(project, old=[1])
    run = project.dectl("test")
    assert (run.code, run.stderr.count("cannot find no-such-tool on")) == (0, 1), run.output
    assert ("functions/old/Aptfile" in run.stderr, "cannot find sh" in run.stderr) == (True, False)


def test_a_failed_start_is_told_once(project):
    project.write("functions/old/main.py", "def init(ctx): 1 / 0\ndef handler(ctx, event): pass")
    project.write("flow.yaml", FLOW.replace("retries: 1", "retries: 10"))
    expect(project, old=[1])
    story = project.dectl("test -k it").stdout.partition("trigger hourly fired")[2]
    steps = [line for line in story.splitlines() if "s  " in line and "division by zero" in line]
    assert (len(steps), story.count("division by zero")) == (1, 2), story
    assert "dead letter from old: it could not start" in story


def test_pkg_resources_is_traced_to_setuptools(project):
    project.write(FILE, "")
    project.write("functions/old/main.py", "import pkg_resources")
    expect(project, old=[1])
    assert f"add setuptools<81 to {FILE}" in project.dectl("test -k it").stdout


def test_pips_files_name_the_index_unless_its_variables_do(tmp_path):
    (tmp_path / ".pip").mkdir()
    (tmp_path / ".pip/pip.conf").write_text(
        "[install]\nindex_url = file:///a%40b\ncert = old.pem\n"
        "extra-index-url =\n  file:///c\n  file:///d\n[global]\nindex-url = file:///general\n"
    )
    assert PipSettings({"HOME": str(tmp_path), "PIP_CERT": "new.pem"}).uv_variables() == {
        "UV_INDEX_URL": "file:///a%40b",
        "UV_EXTRA_INDEX_URL": "file:///c file:///d",
        "SSL_CERT_FILE": "new.pem",
    }


def test_a_broken_pip_file_is_named_and_not_quoted(project, tmp_path):
    (tmp_path / "pip.conf").write_text("index-url = file://me:hunter2@/a")
    project.environ["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
    project.write(FILE, "tiny==1\n")
    expect(project, old=[1])
    run = project.dectl("test")
    assert (run.code, "pip.conf" in run.stderr, "hunter2" in run.output) == (1, True, False)


@pytest.mark.parametrize(
    ("line", "start"), [("-e ../../words", "functions/work"), ("./words", "copies/of/work")]
)
def test_a_function_with_includes_installs_from_where_its_paths_lead(tmp_path, line, start):
    own, copy = tmp_path / "functions/work", tmp_path / "copies/of/work"
    for folder in (tmp_path / "words", copy / "words", own):
        folder.mkdir(parents=True)
    for folder in (own, copy):
        (folder / "requirements.txt").write_text(line)
    assert read_requirements(copy, own).file.parent == tmp_path / start


def test_an_environment_follows_includes_and_local_packages_but_not_comments(tmp_path):
    file = tmp_path / "requirements.txt"
    (tmp_path / "lib/build").mkdir(parents=True)
    file.write_text("-c pins.txt\n./lib[fast]\n-r requirements.txt\n")
    for path, text, matters in [
        ("pins.txt", "tiny<2", True),
        ("pins.txt", "# why\r\ntiny<2  # really\r\n", False),
        ("lib/code.py", "x = 1", True),
        ("lib/build/code.py", "x = 1", False),
    ]:
        before = Requirements(file).inputs
        (tmp_path / path).write_text(text)
        assert (Requirements(file).inputs != before) == matters, path


def test_breakpoint_needs_pdb_and_then_has_the_terminal(project):
    handler(project, "old", "answer = 6 * 7; breakpoint()\n    return answer")
    expect(project, old=[43])
    assert "run `dectl test --pdb`" in project.dectl("test -k it").stdout

    ours, theirs = pty.openpty()
    os.write(ours, b"!answer += 1\nc\nq\n")
    done = subprocess.run(
        [*DECTL, "test", "--pdb"], cwd=project.root, stdin=theirs, capture_output=True
    )
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, b"dectl plan" in done.stderr) == (130, False)
    assert done.stderr.count(b"-> return answer") == 2
    assert done.stderr.count(b"(Pdb) ") == 3


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the host itself must notice")
@pytest.mark.timeout(60)
def test_a_handler_stuck_in_c_code_dies_when_dectl_is_killed(project, tmp_path):
    os.mkfifo(tmp_path / "began")
    lock = f"import fcntl; held = open('{tmp_path}/lock', 'w'); fcntl.flock(held, fcntl.LOCK_EX)"
    # PyDLL keeps the interpreter's lock, and the shell reports only once that is so.
    stuck = f"import ctypes; ctypes.PyDLL(None).system(b'echo > {tmp_path}/began; sleep 90')"
    handler(project, "old", f"{lock}; {stuck}")
    expect(project, old=[1])
    with subprocess.Popen(
        [*DECTL, "test"], cwd=project.root, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as dectl:
        (tmp_path / "began").read_text()
        dectl.kill()
    with (tmp_path / "lock").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # granted only once the handler is gone
