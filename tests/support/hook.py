"""A webhook's receiver on loopback."""

import queue
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from werkzeug import Request, Response

from dectl.simulator import serve

PATH = "/services/T0/B0/xq7Zk2vWp9"


@contextmanager
def hook(*statuses):
    """Answer with these statuses and then 200, but only while `awake` is set.

    A status may come as a pair, with its headers.
    """
    answers, posts, awake = iter(statuses), queue.Queue(), threading.Event()
    awake.set()

    @Request.application
    def receive(request):
        posts.put(request.json)
        awake.wait()
        answer = next(answers, 200) if request.path == PATH else 404
        return Response("ok", *answer) if isinstance(answer, tuple) else Response("ok", answer)

    with serve(receive, port=0, threads=2) as url:
        try:
            yield SimpleNamespace(url=url + PATH, posts=posts, awake=awake)
        finally:
            awake.set()
