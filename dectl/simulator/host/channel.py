"""Lines of JSON to and from the simulator, on a socket that function code has no use for."""

from __future__ import annotations

import json
import os
import queue
import signal
import socket
import threading
from typing import Any


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.set_inheritable(False)
        self.forked = False
        self._connection = connection
        self._sending = threading.RLock()
        self._requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        os.register_at_fork(after_in_child=self._leave)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: str, /, **fields: Any) -> None:
        if self.forked:
            return
        line = json.dumps([kind, fields], default=str, ensure_ascii=False) + "\n"
        with self._sending:
            self._connection.sendall(line.encode(errors="replace"))

    def receive(self) -> dict[str, Any]:
        return self._requests.get()

    def _listen(self) -> None:
        try:
            for line in self._connection.makefile("rb"):
                self._requests.put(json.loads(line))
        finally:
            # The simulator is gone, and nobody else would stop a handler that hangs.
            os.killpg(os.getpid(), signal.SIGKILL)

    def _leave(self) -> None:
        """Close the socket in a fork, which would garble it and hide its parent's exit."""
        if not self.forked:
            self.forked = True
            os.close(self._connection.detach())
