"""Function code reaches only loopback.

No test here sends anything to another machine: each raises the audit event without a socket, or
uses a server of its own, on loopback or in a network namespace that it makes.
"""

import json
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

from dectl.simulator.events.code import Event, Instance
from dectl.simulator.events.processes import Subprocesses
from dectl.simulator.host.network import HostNotAllowedError, Network

EVENT = {"id": "1", "source": "vastdata.com:f", "type": "vastdata.com:Function", "subject": "b.t"}
SCRIPT = Instance("p", "script", "script")
HANDLER = """
import multiprocessing, os, socket, subprocess, sys, urllib.request
from vast.dataengine.sdk import VastEvent

def look_up(host):
    try:
        sys.audit("socket.getaddrinfo", host, 443, 0, 0, 0)
    except Exception:
        return "caught"

def id_of(event):
    return isinstance(event, VastEvent) and event.id

def init(ctx):
    look_up(os.environ.get("AT_INIT"))

def handler(ctx, event):
    scope = {**globals(), "event": event, "result": None}
    exec(event.get_data(), scope)
    return scope["result"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("function")
    (folder / "main.py").write_text(HANDLER)
    return folder


@pytest.fixture(scope="module")
def run(folder):
    with Subprocesses(lambda _: folder) as code:

        def run(script, **settings):
            events = [Event(EVENT, textwrap.dedent(script))]
            return code.call(replace(SCRIPT, **settings), events, "1" * 32)

        yield run


def audit_events(host):
    yield from ((f"socket.{name}", (host,)) for name in ("gethostbyname", "gethostbyaddr"))
    yield "socket.getaddrinfo", (host, 443, 0, 0, 0)
    yield "socket.getnameinfo", ((host, 443),)
    for name in ("connect", "sendto", "sendmsg"):
        yield f"socket.{name}", (None, (host, 443))


def refused(network, event, args):
    try:
        network.audit(event, args)
    except HostNotAllowedError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("host", "named"),
    [
        ("Prod.invalid.", "prod.invalid"),
        (b"prod.invalid", "prod.invalid"),
        ("localhost.prod.invalid", "localhost.prod.invalid"),
        ("127.0.0.1.invalid", "127.0.0.1.invalid"),
        ("192.0.2.1", "192.0.2.1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("2001:DB8:0::1", "2001:db8::1"),
    ],
)
def test_every_way_to_another_host_is_refused(host, named):
    for event, args in audit_events(host):
        assert f"add '{named}' to allow_hosts" in refused(Network({}), event, args)
        assert not refused(Network({"DECTL_ALLOW_HOSTS": "*"}), event, args)


def test_loopback_and_unix_sockets_are_open():
    hosts = ("localhost", "LOCALHOST.", "127.8.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "")
    events = [event for host in hosts for event in audit_events(host)]
    events += [("socket.connect", (None, path)) for path in ("/run/db.sock", b"\0db")]
    events += [("socket.sendmsg", (None, None)), ("socket.getaddrinfo", (None, 80, 0, 0, 0))]
    assert [event for event in events if refused(Network({}), *event)] == []


def test_patterns_match_whole_hosts():
    network = Network({"DECTL_ALLOW_HOSTS": "*.Lab.invalid 192.0.2.1 2001:db8:0::1"})
    allowed = ["a.lab.invalid", "192.0.2.1", "2001:db8::1"]
    hosts = [*allowed, "lab.invalid", "a.lab.invalid.test", "192.0.2.10"]
    assert [h for h in hosts if not refused(network, "socket.connect", (None, (h, 1)))] == allowed


def test_a_caught_refusal_fails_that_call_only(run):
    attempt = run("result = [look_up(host) for host in ('a.invalid', 'b.invalid', 'a.invalid')]")
    assert "add 'a.invalid' to allow_hosts" in attempt.error
    assert attempt.outputs == ()
    errors = [log.message for log in attempt.logs if log.severity == "ERROR"]
    assert ["b.invalid" in message for message in errors] == [False, True]
    assert run("look_up('localhost')").error is None


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_has_the_sdk_and_the_guard(run, method):
    script = f"""
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print("id", pool.apply_async(id_of, [event]).get(60))
            pool.apply(look_up, ["pool.invalid"])
    """
    attempt = run(script)
    assert "id 1" in [log.message for log in attempt.logs], attempt.traceback
    assert "pool.invalid" in attempt.error


def test_a_child_python_is_guarded_and_keeps_its_own_sitecustomize(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.theirs = 'theirs ran'")
    child = "import sys; print(sys.theirs); sys.audit('socket.gethostbyname', 'child.invalid')"
    script = f"subprocess.run([sys.executable, '-c', {child!r}])"
    attempt = run(script, environment={"PYTHONPATH": str(tmp_path)})
    assert "child.invalid" in attempt.error
    assert "theirs ran" in [log.message for log in attempt.logs]


def test_a_caught_refusal_fails_init(run):
    assert "init.invalid" in run("", environment={"AT_INIT": "init.invalid"}).error


def test_a_proxy_on_loopback_is_closed_until_it_is_allowed(run):
    environment = {"HTTPS_PROXY": "localhost:3128"}
    script = """
        print("direct", bool(urllib.request.proxy_bypass("prod.invalid")))
        sys.audit("socket.connect", None, ("127.0.0.1", 3129))
        print("other ports are open")
        sys.audit("socket.connect", None, ("127.0.0.1", 3128))
    """
    attempt = run(script, environment=environment)
    assert "the proxy at localhost" in attempt.error
    assert {"direct True", "other ports are open"} <= {log.message for log in attempt.logs}
    attempt = run(script, environment=environment, allow_hosts=("localhost",))
    assert attempt.error is None
    assert "direct False" in [log.message for log in attempt.logs]


IN_NAMESPACE = """
import fcntl, http.server, json, socket, struct, subprocess, sys, threading
from pathlib import Path
from dectl.simulator.events.code import Event, Instance
from dectl.simulator.events.processes import Subprocesses

SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1
folder, event, scripts = Path(sys.argv[1]), *map(json.loads, sys.argv[2:])
with socket.socket() as control:
    fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    for number in (1, 2):
        address = b"lo:%d" % number, socket.AF_INET, bytes([192, 0, 2, number])
        fcntl.ioctl(control, SET_ADDRESS, struct.pack("16sH2x4s16x", *address))
(folder / "hosts").write_text("192.0.2.1 lab.invalid\\n192.0.2.2 prod.invalid\\n")
subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)

reached = []
class Server(http.server.BaseHTTPRequestHandler):
    def handle(self):
        reached.append(self.connection.getsockname()[0])
        super().handle()
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("", 0), Server)
threading.Thread(target=server.serve_forever, daemon=True).start()

instance = Instance("p", "f", "f", allow_hosts=("lab.invalid",))
with Subprocesses(lambda _: folder) as code:
    scripts = [script.replace("PORT", str(server.server_port)) for script in scripts]
    errors = [code.call(instance, [Event(event, script)], "1" * 32).error for script in scripts]
print(json.dumps([errors, reached]))
"""


def test_real_clients_reach_only_the_allowed_server_of_a_network_namespace(folder):
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    probe = " ".join([*unshare, "mount --bind /etc/hosts /etc/hosts"])
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("this machine cannot make a network namespace")
    scripts = [
        "urllib.request.urlopen('http://prod.invalid:PORT')",
        "import httpx; httpx.get('http://prod.invalid:PORT')",
        "import asyncio; asyncio.run(asyncio.open_connection('192.0.2.2', PORT))",
        "socket.socket().connect_ex(('prod.invalid', PORT))",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('192.0.2.2', PORT))",
        "urllib.request.urlopen('http://lab.invalid:PORT')",
        "socket.socket().connect(('192.0.2.2', PORT))",
    ]
    command = [sys.executable, "-c", IN_NAMESPACE, folder, json.dumps(EVENT), json.dumps(scripts)]
    done = subprocess.run([*unshare, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    errors, reached = json.loads(done.stdout)
    named = [error and error.split("'")[1] for error in errors]
    name, address = "prod.invalid", "192.0.2.2"
    assert named == [name, name, address, name, address, None, address]
    assert reached == ["192.0.2.1"]
