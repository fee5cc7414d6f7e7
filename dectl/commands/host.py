"""Where released programs import the `host` argument of `Workspace` from."""

from dectl.workspace.host import Host

__all__ = ["Host"]
