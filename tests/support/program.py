"""A `dectl` for shell scripts to call, which neither starts up nor waits in real time."""

import io
import json
import socketserver
import sys
import tempfile
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

from dectl.cli import Terminal, main
from dectl.workspace.host import Host

_CLIENT = """
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as line:
    line.connect(sys.argv[0] + ".socket")
    line.sendall(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]).encode() + b"\\n")
    code, writes = json.load(line.makefile())
for descriptor, text in writes:
    with open(descriptor, "w", encoding="utf-8", closefd=False) as stream:
        stream.write(text)
sys.exit(code)
"""


class _Output(io.StringIO):
    """One of two streams, whose writes go to one list so that they keep their order."""

    def __init__(self, descriptor, writes):
        super().__init__()
        self._descriptor, self._writes = descriptor, writes

    def write(self, text):
        self._writes.append((self._descriptor, text))
        return len(text)


@contextmanager
def dectl_program(clock, backends=None):
    """Yield a program that has this process run its arguments, variables and folder."""

    class Command(socketserver.StreamRequestHandler):
        def handle(self):
            arguments, environ, cwd = json.loads(self.rfile.readline())
            environ = {"DECTL_NO_INSTALL": "1"} | environ
            host = Host(environ=environ, cwd=Path(cwd), clock=clock, backends=backends or {})
            writes = []
            stdout, stderr = _Output(1, writes), _Output(2, writes)
            try:
                code = main(arguments, host=host, terminal=Terminal(io.StringIO(), stdout, stderr))
            except Exception:
                code = 70  # none that a test expects
                traceback.print_exc(file=stderr)
            self.wfile.write(json.dumps([code, writes]).encode())

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "dectl")
        program.write_text(f"#!{sys.executable} -S{_CLIENT}")
        program.chmod(0o755)
        with socketserver.UnixStreamServer(f"{program}.socket", Command) as server:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield program
            finally:
                server.shutdown()
