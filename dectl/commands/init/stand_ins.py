"""Replaces the services that a pipeline's code is set up to reach with a case's local ones."""

import ast
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from dectl.git import Source
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Document
from dectl.model.forms.pipeline import deployments, references
from dectl.model.forms.shapes import Spec
from dectl.model.masking import looks_like_credential

_URL = re.compile(r"https?://(?:[^/@]*@)?(?P<host>[^/?#]+)(?P<path>[^?#]*).*")
_WORDS_FOR_AN_ADDRESS = frozenset({"url", "uri", "endpoint"})
_MADE_UP = "made-up"


class StandIns:
    """The `http`, `env`, `secrets` and `files` of a first case. No credential is copied into it."""

    def __init__(
        self, source: Source, pipeline: Spec, places: Sequence[str], code: Iterable[ast.Module]
    ) -> None:
        """`places` are the folders of the pipeline's code, and `code` is their parsed files."""
        self._source, self._places = source, places
        self._http: Document = {}
        self._files: Document = {}
        nodes = [node for module in code for node in ast.walk(module)]
        variables = dict(_variable_defaults(nodes))
        for section in (pipeline["manifest"], *deployments(pipeline).values()):
            variables |= section["config"].get("environment_variables", {})
        self._env = {
            name: local
            for name, value in variables.items()
            if (local := self._local_url(name, value) or self._local_file(value))
        }
        listed = {used.name for used in references(pipeline) if used.kind is Kind.SECRET}
        self._secrets: dict[str, Document] = {}
        for secret, key in sorted(set(_secret_keys(nodes))):
            if secret in listed:
                is_address = _WORDS_FOR_AN_ADDRESS.intersection(_words(key))
                value = self._service(f"{secret} {key}") if is_address else _MADE_UP
                self._secrets.setdefault(secret, {})[key] = value

    def sections(self) -> Document:
        sections = {
            "http": self._http,
            "env": self._env,
            "secrets": self._secrets,
            "files": self._files,
        }
        return {key: section for key, section in sections.items() if section}

    def _local_url(self, name: str, value: str) -> str | None:
        url = _URL.fullmatch(value)
        return self._service(name, url["host"]) + url["path"] if url else None

    def _service(self, name: str, host: str = "") -> str:
        """The placeholder for S3 if the setting or its host says S3, and else for an HTTP stub."""
        if "s3" in _words(f"{name} {host}"):
            return "{s3}"
        stub = "_".join(word for word in _words(name) if word not in _WORDS_FOR_AN_ADDRESS)
        stub = stub if stub[:1].isalpha() else f"service{stub}"
        self._http[stub] = {}
        return f"{{http.{stub}}}"

    def _local_file(self, value: str) -> str | None:
        """If a variable names a JSON file of the code, the path of a copy with local addresses."""
        name = posixpath.basename(value)
        paths = [
            path
            for path in (self._source.paths() if name.endswith(".json") else ())
            if posixpath.basename(path) == name
            and any(map(PurePosixPath(path).is_relative_to, self._places))
        ]
        with suppress(DectlError, FileNotFoundError, ValueError, RecursionError):
            originals = [json.loads(self._source.read(path)) for path in paths]
            if "://" in str(originals) and all(each == originals[0] for each in originals):
                self._files[name] = {"json": self._localised(originals[0], "")}
                return f"{{tmp}}/{name}"
        return None

    def _localised(self, value: Any, name: str, *, is_credential: bool = False) -> Any:
        """Replace URLs and credentials in a JSON value. `name` holds the keys that lead to it."""
        if isinstance(value, dict):
            return {
                key: self._localised(
                    part, f"{name} {key}", is_credential=is_credential or looks_like_credential(key)
                )
                for key, part in value.items()
            }
        if isinstance(value, list):
            return [self._localised(part, name, is_credential=is_credential) for part in value]
        if is_credential:
            return _MADE_UP
        if not isinstance(value, str):
            return value
        has_password = looks_like_credential("", value)
        return self._local_url(name, value) or (_MADE_UP if has_password else value)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _variable_defaults(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each variable that the code reads with a default, and the last text in that default."""
    for node in nodes:
        match node:
            case ast.Call(
                func=ast.Name(id="getenv") | ast.Attribute(attr="getenv" | "get") as reader,
                args=[ast.Constant(value=str(name)), default],
            ) if ast.unparse(reader).endswith(("environ.get", "getenv")):
                texts = (each for each in ast.walk(default) if isinstance(each, ast.Constant))
                if last := max(texts, key=lambda at: (at.lineno, at.col_offset), default=None):
                    yield name, str(last.value)


def _secret_keys(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each `ctx.secrets["NAME"]["KEY"]` in the code, also where a variable holds the secret."""

    def secret_in(node: ast.AST) -> str | None:
        match node:
            case ast.Subscript(
                value=ast.Attribute(attr="secrets"), slice=ast.Constant(value=str(name))
            ):
                return name
        return None

    held: dict[str, set[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and (secret := secret_in(node.value)):
            held.setdefault(ast.unparse(node.targets[0]), set()).add(secret)
    for node in nodes:
        match node:
            case ast.Subscript(value=mapping, slice=ast.Constant(value=str(key))):
                secret = secret_in(mapping)
                secrets = {secret} if secret else held.get(ast.unparse(mapping), set())
                yield from ((name, key) for name in secrets)
