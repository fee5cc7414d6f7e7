"""Translates pip's settings for uv, so that uv looks for packages where pip would."""

import configparser
import os
from collections.abc import Mapping
from pathlib import Path

from dectl.model.diagnostics import DectlError

_AS_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "cert": "SSL_CERT_FILE",
}


class PipSettings:
    """pip's variables, and the indexes and certificate in its files. The variables win."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._settings = _from_files(environ) | {
            _key(name.removeprefix("PIP_")): value
            for name, value in environ.items()
            if name.startswith("PIP_") and value
        }

    def uv_variables(self) -> dict[str, str]:
        return {
            variable: " ".join(self._settings[key].split("\n")).strip()
            for key, variable in _AS_VARIABLES.items()
            if self._settings.get(key)
        }

    def uv_options(self) -> list[str]:
        places = self._settings.get("find-links", "").split()
        options = [f"--find-links={place}" for place in places]
        if self._settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            options.append("--no-index")
        return options


def _from_files(environ: Mapping[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for file in _files(environ):
        try:
            parser.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            hint = "Fix it, or set PIP_CONFIG_FILE=/dev/null to do without pip's files."
            raise DectlError.of("install-failed", f"cannot read {file}", hint=hint) from None
    sections = (parser[name] for name in ("global", "install") if name in parser)
    settings = {_key(name): value for section in sections for name, value in section.items()}
    return {key: settings[key] for key in _AS_VARIABLES if key in settings}


def _files(environ: Mapping[str, str]) -> list[Path]:
    """pip's configuration files. Later ones override earlier ones."""
    named = environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = Path(environ.get("HOME") or Path.home())
    folders = [
        Path("/etc/xdg/pip"),
        Path("/etc"),
        home / ".pip",
        home / "Library/Application Support/pip",
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip"),
    ]
    return [*(folder / "pip.conf" for folder in folders), *([Path(named)] if named else [])]


def _key(name: str) -> str:
    return name.lower().replace("_", "-")
