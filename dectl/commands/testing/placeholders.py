"""Fills in a case's placeholders, and writes its `files`."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dectl.commands.testing.objects import bytes_of
from dectl.commands.testing.services import Services
from dectl.model.diagnostics import DectlError
from dectl.model.files.cases import JSON_TYPE, SERVICE_PLACEHOLDER, Case
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.s3_access import PLACEHOLDER as S3_PLACEHOLDER

_BRACES = re.compile(r"\{[\w.-]+\}")


@dataclass(frozen=True)
class Placeholders:
    """Fills in `{s3}`, `{http.NAME}`, `{tmp}` and `{here}`. Other braces stay as they are."""

    case: Case
    root: Path
    tmp: Path
    buckets: Buckets
    services: Services

    def env(self) -> dict[str, str]:
        return _filled(self.case.env, self._address_or_folder)

    def secrets(self) -> dict[str, dict[str, str]]:
        return {name: _filled(keys, self._address) for name, keys in self.case.secrets.items()}

    def write_files(self) -> None:
        """Placeholders are filled in `json` and `text`. A `file` is copied as it is."""
        for name, body in self.case.files.items():
            content = bytes_of(body.content, self.root)
            if isinstance(body.content, bytes):
                fill = (
                    self._inside_json if body.content_type == JSON_TYPE else self._address_or_folder
                )
                content = _BRACES.sub(fill, content.decode()).encode()
            try:
                (self.tmp / name).parent.mkdir(parents=True, exist_ok=True)
                (self.tmp / name).write_bytes(content)
            except OSError as problem:
                message = f'cannot write "{name}" under {{tmp}}: {problem.strerror}'
                raise DectlError.of("bad-key", message, self.case.location) from None

    def _address(self, braces: re.Match[str]) -> str:
        if braces[0] == S3_PLACEHOLDER:
            self.buckets.prepare()
            return self.buckets.function_url
        named = SERVICE_PLACEHOLDER.fullmatch(braces[0])
        if not named or named["service"] not in self.case.http:
            return braces[0]
        url = self.services.url(named["service"])
        host, port = url.removeprefix("http://").split(":")
        return {"host": host, "port": port}.get(named["part"], url)

    def _address_or_folder(self, braces: re.Match[str]) -> str:
        folders = {"{tmp}": self.tmp, "{here}": (self.root / self.case.location.file).parent}
        return str(folders.get(braces[0]) or self._address(braces))

    def _inside_json(self, braces: re.Match[str]) -> str:
        return json.dumps(self._address_or_folder(braces))[1:-1]


def _filled(values: Mapping[str, str], fill: Callable[[re.Match[str]], str]) -> dict[str, str]:
    return {name: _BRACES.sub(fill, value) for name, value in values.items()}
