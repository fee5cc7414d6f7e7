"""The case of a `build` that finds every image in the registry."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.measuring import Row, side_by_side
from bench.setups import APPLY, PLAN, measuring, setting_up, size
from bench.tenant import LATENCY_MS, Project


def build(work: Path) -> Iterator[Row]:
    project = Project(work / "building", size(100))
    project.release("{{ source_tag }}")
    for name in project.names:
        code = project.folder / "functions" / name
        code.mkdir()
        (code / "main.py").write_text(f"def handler(ctx, event):\n    return {name!r}\n")
        (code / "requirements.txt").write_text("boto3\n")
    with setting_up(project) as server:
        project.dectl(server, *APPLY, "--parallelism=50").run()
    requests: list[str] = []
    with measuring(project) as server, _full_registry(requests) as url:
        project.settings["build"] = {"registry": url}
        command = replace(project.dectl(server, "build"), served=requests.copy)
        ours, plan = side_by_side(command, project.dectl(server, *PLAN))
    ratio, images = ours.seconds / plan.seconds, len(project.names)
    yield Row(
        f"`build` with nothing to build, {images} functions",
        str(ours),
        f"No-change plan of them: {plan}",
        f"{ratio:.2f}x the time",
        "at most 1x, and one request an image",
        ratio <= 1 and len(ours.requests) == images,
    )


@contextmanager
def _full_registry(requests: list[str]) -> Iterator[str]:
    """Serve a registry that has every image, and answers as slowly as the simulator does."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_HEAD(self) -> None:
            time.sleep(LATENCY_MS / 1000)
            self.send_response(200)
            self.send_header("Docker-Content-Digest", f"sha256:{'0' * 64}")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_request(self, *_: object) -> None:
            requests.append(self.requestline)

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
