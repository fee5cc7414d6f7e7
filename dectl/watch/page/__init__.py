"""The status page: one document, with its style and script inside."""

from dectl.watch.page.document import policy, render

__all__ = ["policy", "render"]
