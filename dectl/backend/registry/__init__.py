"""A read-only client of container registries."""

from dectl.backend.registry.client import FoundImage, RegistryClient
from dectl.backend.registry.errors import LoginRefused, RegistryError
from dectl.backend.registry.transport import RegistryAccess

__all__ = ["FoundImage", "LoginRefused", "RegistryAccess", "RegistryClient", "RegistryError"]
