"""Started by path, with the number of the socket that leads to the simulator."""

import importlib
import socket
import sys
from pathlib import Path

PACKAGE = "_dectl_host"


def main() -> None:
    # Function code may have modules named like ours, so this folder stays off the path.
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    if PACKAGE not in sys.modules:  # the Python is a wrapper that ignores PYTHONPATH
        sys.modules.pop("sitecustomize", None)
        sys.path.insert(0, str(folder / "startup"))
        importlib.import_module("sitecustomize")

    # Our own imports may be cached. Function code may not: a quick save could look unchanged.
    sys.dont_write_bytecode = False
    connection = socket.socket(fileno=int(sys.argv.pop()))
    channel = importlib.import_module(f"{PACKAGE}.channel").Channel(connection)
    try:
        runtime = importlib.import_module(f"{PACKAGE}.runtime")
    except ImportError as error:
        channel.send("done", error=str(error))
    else:
        sys.dont_write_bytecode = True
        channel.send("done")
        runtime.serve(channel)


if __name__ == "__main__":
    main()
