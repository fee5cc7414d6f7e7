"""The error of a registry that gives no clear answer."""

from dectl.model.diagnostics import DectlError


class RegistryError(DectlError):
    """dectl could not tell whether an image is there."""


class LoginRefused(RegistryError):
    """The registry wants a login that dectl does not have."""
