"""Function code in real subprocesses."""

import fcntl
import json
import os
import textwrap
import venv
from dataclasses import replace

import pytest

from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.code import Event, Instance, Output
from dectl.simulator.events.processes import Interpreter, Subprocesses

TRACE = "0123456789abcdef" * 2
ELEMENT = {
    "id": "12345678901234",
    "source": "vastdata.com:on-photo.guid",
    "type": "vastdata.com:Element.ElementCreated",
    "subject": "vast-broker-main.photos",
    "time": "2027-01-05T08:00:01Z",
    "elementpath": "photos/in/cat.jpg",
}
FILES = {
    # Its handler runs the Python in the event, so that one process serves most tests.
    "script/main.py": """
        import logging, os, subprocess, sys, time
        import vast_runtime.vast_event
        from opentelemetry import trace
        from vast.dataengine.sdk import *
        from events.names import SIBLING

        def init(ctx):
            ctx.token = ctx.secrets["db"]["token"]

        def handler(ctx, event):
            scope = {**globals(), "ctx": ctx, "event": event, "result": None}
            exec(event.get_data(), scope)
            return scope["result"]
    """,
    "script/events/names.py": "SIBLING = 'found'",
    "batch/main.py": """
        import asyncio
        from vast.dataengine.sdk import event_batching_handler

        async def init(ctx):
            ctx.loop = asyncio.get_running_loop()

        @event_batching_handler
        async def handler(ctx, events):
            assert ctx.loop is asyncio.get_running_loop()
            events[-1].set_trigger_labels({"last": "yes"})
            return [10 // event.data for event in events if event.data != "skip"]
    """,
    "typo/main.py": "def init(ctx:\n",
    "no-init/main.py": "def handler(ctx, event): pass",
}
SCRIPT = Instance("p", "script", "script", {"COLOUR": "red"}, {"db": {"token": "s3cret"}})
BATCH = Instance("p", "batch", "batch", batching=True, log_level="ERROR")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("functions")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    return root


@pytest.fixture(scope="module")
def code(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DECTL_PASSWORD", "ours")
        patch.setenv("DECTL_KAFKA_PASSWORD", "ours")
        with Subprocesses({path.name: path for path in folder.iterdir()}.get) as processes:
            yield processes


def run(code, script, instance=SCRIPT, **attributes):
    return code.call(instance, [Event(ELEMENT | attributes, textwrap.dedent(script))], TRACE)


def value(code, expression, **attributes):
    attempt = run(code, f"result = {expression}", **attributes)
    assert attempt.error is None, attempt.traceback
    return attempt.outputs[0].data


def said(attempt, scope="user"):
    return [(log.severity, log.message) for log in attempt.logs if log.scope == scope]


def test_code_gets_its_own_settings_and_none_of_ours(code, folder):
    environment = value(code, "dict(os.environ)")
    assert environment["COLOUR"] == "red"
    assert environment["HOME"] != os.environ.get("HOME")
    assert not {"DECTL_PASSWORD", "DECTL_KAFKA_PASSWORD"} & set(environment)
    assert "s3cret" not in json.dumps([environment, value(code, "sys.argv")])
    assert value(code, "[ctx.token, SIBLING, 'dectl' in sys.modules]") == ["s3cret", "found", False]
    assert code.start(SCRIPT) is None
    assert not list(folder.rglob("__pycache__"))


def test_events_have_the_members_of_their_kind(code):
    assert value(code, "[event.type, event.subtype, event.trigger, event.topic]") == [
        "Element",
        "ElementCreated",
        "on-photo",
        "photos",
    ]
    assert value(code, "[event.as_element_event().bucket, event.object_key]") == [
        "photos",
        "in/cat.jpg",
    ]
    assert value(code, "event.get_trace_id()") == TRACE
    assert value(code, "isinstance(event, vast_runtime.vast_event.VastEvent)")
    assert not value(code, "hasattr(event, 'body') or hasattr(event, 'get_type')")
    function = {"type": "vastdata.com:Function", "source": "vastdata.com:ocr"}
    assert value(code, "[event.function_trigger, event.subtype]", **function) == ["ocr", None]
    assert "TypeError" in run(code, "event.as_schedule_event()").traceback
    assert run(code, "", subject="").error.startswith("malformed vast event: broker")
    assert run(code, "", id="one").error.startswith("malformed vast event: id")


def test_labels_merge_and_govern_a_returned_event(code):
    attempt = run(
        code,
        """
        event.set_trigger_labels({"size": "big", "Bad_Name": "x"})
        event.set_trigger_labels({"size": "small"})
        event.data = {"n": 1}
        result = event
    """,
    )
    assert attempt.outputs == (Output({"n": 1}, {"size": "small", "Bad_Name": "x"}),)
    assert sum("No link can match" in log.message for log in attempt.logs) == 1
    assert "ValueError" in run(code, "event.set_trigger_labels({})").traceback


def test_results_must_be_json(code):
    assert run(code, "result = None").outputs == (Output(None),)
    assert value(code, "[1, 2]") == [1, 2]
    assert "cannot be sent as JSON" in run(code, "result = {1}").error
    assert "cannot be sent as JSON" in run(code, "result = float('nan')").error


def test_every_kind_of_output_becomes_a_log(code):
    attempt = run(
        code,
        """
        print("100% printed", repr(sys.stdin.read()))
        ctx.logger("called")
        ctx.logger.debug("hidden")
        logging.getLogger("library").warning("%d left", 3)
        os.write(1, b"raw\\n")
        print("unfinished", end="")
    """,
    )
    assert said(attempt) == [
        ("INFO", "100% printed ''"),
        ("INFO", "called"),
        ("WARN", "3 left"),
        ("INFO", "unfinished"),
        ("INFO", "raw"),
    ]
    assert said(attempt, "vast-runtime")[-1] == ("INFO", "END EventId: 12345678901234")
    assert said(run(code, "os.system('echo again')")) == [("INFO", "again")]


def test_spans_nest_and_logs_know_theirs(code):
    attempt = run(
        code,
        """
        with ctx.tracer.start_as_current_span("outer") as span:
            span.set_attribute("pages", 2)
            with trace.get_tracer("mine").start_as_current_span("inner"):
                print("inside")
                raise OSError("full")
    """,
    )
    assert [(s.name, s.parent, s.status) for s in attempt.spans] == [
        ("outer", None, "ERROR"),
        ("inner", 0, "ERROR"),
    ]
    assert attempt.spans[0].attributes["pages"] == 2
    assert [log.span for log in attempt.logs if log.message == "inside"] == [1]
    assert attempt.error == "full"
    assert "main.py" in attempt.traceback.splitlines()[1]


def test_metrics_are_what_each_call_added(code):
    script = """
        ctx.counter("seen", description="Events").add(2)
        ctx.updowncounter("open").add(-1)
        ctx.gauge("depth").set(7)
        for size in (1, 4):
            ctx.histogram("size", unit="By").record(size)
    """
    for _ in range(2):
        assert {(m.name, m.kind, m.value, m.count) for m in run(code, script).measurements} == {
            ("seen", "Counter", 2, 1),
            ("open", "UpDownCounter", -1, 1),
            ("depth", "Gauge", 7, 1),
            ("size", "Histogram", 5, 2),
        }
    assert run(code, "").measurements == ()


def test_an_async_batch_returns_one_item_for_each_event(code):
    def batch(*data):
        return code.call(BATCH, [Event(ELEMENT, each) for each in data], TRACE)

    assert batch(1, 2).outputs == (Output(10), Output(5, {"last": "yes"}))
    assert batch(1).logs == ()
    assert batch(1, "skip").error.endswith("1 for 2")
    assert "main.py" in batch(0).traceback.splitlines()[1]


@pytest.mark.parametrize(
    ("function", "batching", "error"),
    [
        ("absent", False, "has no code"),
        ("typo", False, "main.py, line 1"),
        ("no-init", False, "init is missing"),
        ("script", True, "@event_batching_handler"),
    ],
)
def test_a_failed_start_says_why(code, function, batching, error):
    assert error in code.start(Instance("p", "broken", function, batching=batching)).error


@pytest.mark.parametrize(
    ("script", "error"), [("os._exit(3)", "status 3"), ("sys.exit(4)", "exit(4)")]
)
def test_an_exit_fails_the_attempt_and_init_runs_again(code, script, error):
    attempt = run(code, f"print('last words'); {script}")
    assert error in attempt.error
    assert said(attempt) == [("INFO", "last words")]
    assert ("INFO", "Handler is now ready to accept requests") in said(
        code.start(SCRIPT), "vast-runtime"
    )


def test_a_hang_times_out_and_takes_its_children_along(code, tmp_path):
    script = f"""
        import fcntl
        lock = open({str(tmp_path / "lock")!r}, "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.Popen(["sleep", "600"], stdout=lock)
        with ctx.start_as_current_span("stuck"):
            time.sleep(600)
    """
    attempt = run(code, script, replace(SCRIPT, deployment="slow", timeout=1))
    assert attempt.timed_out
    assert [(span.name, span.status) for span in attempt.spans] == [("stuck", "ERROR")]
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Granted only once the child is gone.


def test_an_unfit_interpreter_is_an_error(folder, tmp_path):
    with pytest.raises(SimulatorError, match="Cannot run"):
        Interpreter.named(str(tmp_path / "nothing"))
    venv.create(tmp_path, symlinks=True)
    with (
        Subprocesses(folder.joinpath, lambda *_: Interpreter(tmp_path / "bin/python")) as code,
        pytest.raises(SimulatorError, match=r"No module named.*pip install"),
    ):
        code.start(SCRIPT)


def test_an_old_botocore_gets_the_simulators_endpoint_and_keeps_quiet_about_it(tmp_path):
    files = {
        "botocore/__init__.py": "__version__ = '1.29.165'",
        "botocore/session.py": """
            import logging
            class Session:
                def create_client(self, service_name, region_name=None, endpoint_url=None):
                    logging.getLogger("botocore.credentials").info("Found credentials")
                    return endpoint_url
        """,
        "main.py": """
            from botocore.session import Session
            def init(ctx):
                print(Session().create_client("s3"), Session().create_client("s3", None, "own"))
            def handler(ctx, event): pass
        """,
    }
    (tmp_path / "botocore").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    with Subprocesses(lambda _: tmp_path) as code:
        attempt = code.start(Instance("p", "old", "old", {"AWS_ENDPOINT_URL": "simulated"}))
    assert [log.message for log in attempt.logs if log.scope == "user"] == ["simulated own"]
