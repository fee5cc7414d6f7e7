"""The client of DataEngine's REST API."""

from dectl.backend.rest.backend import RestBackend

__all__ = ["RestBackend"]
