"""The pytest plug-in, in pytest runs of their own, and its fixtures in this one."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/reference/pytest.md"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a") as file:
            file.write(textwrap.dedent(text))


def run_pytest(root, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *arguments]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_examples_of_the_manual_pass_and_cover_the_handlers(tmp_path):
    page = PAGE.read_text()
    for name, text in re.findall(r"```python\n# ([\w/.]+).*?\n(.*?)```", page, re.DOTALL):
        write(tmp_path, {name: text})
    [command] = re.findall(r"`pytest (--cov.*?)`", page)
    output = run_pytest(tmp_path, *command.split())
    assert "3 passed" in output
    for name in ("catalog", "notify"):
        assert re.search(rf"functions/{name}/main.py +\d+ +0 +100%", output)


def test_another_project_loads_nothing_more_and_keeps_its_real_sdk(tmp_path):
    test = """
        import sys
        from vast.dataengine.sdk import REAL

        def test_imports():
            ours = ("dectl", "cloudevents", "opentelemetry")
            loaded = {name for name in sys.modules if name.startswith(ours)}
            assert loaded == {"dectl", "dectl.pytest_plugin"}
    """
    write(tmp_path, {"test_other.py": test, "vast/dataengine/sdk.py": "REAL = True"})
    assert "1 passed" in run_pytest(tmp_path)


def test_a_conftest_can_import_the_sdk_and_a_missing_extra_is_named(tmp_path):
    conftest = """
        import sys, pytest

        path = sys.path[:]
        import dectl.simulator
        sys.path[:] = [entry for entry in path if "site-packages" not in entry]
        with pytest.raises(ImportError, match="`runtime` extra"):
            import vast_runtime.vast_event
        sys.path[:] = path
        from vast_runtime.vast_event import VastEvent
    """
    test = """
        from conftest import VastEvent

        def test_class(dectl_events):
            assert isinstance(dectl_events.schedule(), VastEvent)
    """
    write(tmp_path, {"conftest.py": conftest, "test_sdk.py": test})
    assert "1 passed" in run_pytest(tmp_path)


@pytest.mark.parametrize("marker", ["common/__init__.py", "common/other.py"])
def test_each_handler_imports_its_own_neighbours_even_late(tmp_path, dectl_load, marker):
    handler = """
        from common import early
        CALLS = []
        def init(ctx): pass
        def handler(ctx, event):
            from common import late
            CALLS.append(event)
            return early.NAME, late.NAME, len(CALLS)
    """
    for name in "ab":
        constant = f"NAME = {name!r}"
        files = {"main.py": handler, "common/early.py": constant, "common/late.py": constant}
        write(tmp_path / name, files | {marker: ""})
    first, second = dectl_load(tmp_path / "a"), dectl_load(tmp_path / "b/main.py")
    assert first.handler(None, None) == ("a", "a", 1)
    assert second.handler(None, None) == ("b", "b", 1)
    assert first.handler(None, None) == ("a", "a", 2)
    assert dectl_load(tmp_path / "a").handler(None, None) == ("a", "a", 1)
    with pytest.raises(FileNotFoundError, match=r"no handler at .*main\.py"):
        dectl_load(tmp_path)


def test_the_context_records_what_the_code_reports(dectl_ctx, caplog):
    dectl_ctx.logger("%d rows", 2)
    dectl_ctx.counter("rows").add(2, {"table": "a"})
    dectl_ctx.counter("rows").add(3, {"table": "b"})
    dectl_ctx.histogram("ms").record(1.5)
    dectl_ctx.gauge("depth").set(7)
    with dectl_ctx.start_as_current_span("work"):
        pass
    assert dectl_ctx.recorded.logs == [("INFO", "2 rows")]
    assert caplog.messages == ["2 rows"]
    for _ in range(2):
        assert dectl_ctx.recorded.metrics == {"rows": 5, "ms": 1.5, "depth": 7}
    assert [span.name for span in dectl_ctx.recorded.spans] == ["work"]
    assert dectl_ctx.get_global_ctx() is dectl_ctx


def test_each_kind_of_event_has_its_class_and_members(dectl_events):
    deleted = dectl_events.element("b", "a b", action="delete", trigger="gone", team="red")
    assert deleted.as_element_event().subtype == "ElementDeleted"
    assert (deleted.trigger, deleted.extensions["team"]) == ("gone", "red")
    assert deleted.get_data()["Records"][0]["s3"]["object"]["key"] == "a%20b"
    assert dectl_events.element("b", "k", flat=True).data == {"bucket": "b", "key": "k"}
    assert dectl_events.schedule("5 * * * *").cron_schedule == "5 * * * *"
    result = dectl_events.function({1: (2,)}, upstream="ocr")
    assert (result.function_trigger, result.data) == ("ocr", {"1": [2]})
    assert dectl_events.manual("go").as_manual_event().data == "go"
    assert [event.id for event in dectl_events.batch(deleted, result)] == [deleted.id, result.id]
    assert deleted.id != result.id
    with pytest.raises(ValueError, match="put, delete, tag, untag"):
        dectl_events.element("b", "k", action="remove")
