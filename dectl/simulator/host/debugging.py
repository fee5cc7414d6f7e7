"""What `breakpoint()` does; PYTHONBREAKPOINT names one of these."""

from __future__ import annotations

import os
import pdb
import signal
import sys
from functools import cache


def refuse(*_: object, **__: object) -> None:
    raise RuntimeError("the code reached breakpoint(): run `dectl test --pdb`, or remove it")


def stop(*_: object, **__: object) -> None:
    _debugger().set_trace(sys._getframe(1))


class _Debugger(pdb.Pdb):
    def set_quit(self) -> None:
        """End as Ctrl-C would: a mere failure would be retried, and stop here again."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


@cache
def _debugger() -> pdb.Pdb:
    keyboard, screen = map(int, os.environ["DECTL_TERMINAL"].split())
    return _Debugger(stdin=os.fdopen(keyboard), stdout=os.fdopen(screen, "w", 1), nosigint=True)
