"""Reading from one registry, with the login that it asks for."""

import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

import httpx

from dectl.backend.registry.docker_config import DockerConfig, RegistryLogin
from dectl.backend.registry.errors import LoginRefused, RegistryError
from dectl.backend.registry.reference import DOCKER_HUB, Reference
from dectl.backend.registry.transport import NotTls, RegistryAccess, Transport

# Without all four types, a registry answers 404 for an image that it has in another one.
_ACCEPT = (
    "application/vnd.oci.image.index.v1+json, "
    "application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)
_MOST_REDIRECTS = 3


class _Challenge(NamedTuple):
    """How a registry wants to be logged in to. `realm` is its token service, or None for Basic."""

    realm: str | None
    service: str = ""

    @classmethod
    def of(cls, response: httpx.Response) -> Self | None:
        from werkzeug.datastructures import WWWAuthenticate  # an open registry never needs it

        for text in response.headers.get_list("www-authenticate"):
            header = WWWAuthenticate.from_header(text)
            if header and header.type == "bearer" and header.get("realm"):
                return cls(header["realm"], header.get("service") or "")
            if header and header.type == "basic":
                return cls(None)
        return None


class RegistrySession:
    """Reads from one registry. Threads may share it. A refused login is not sent again."""

    def __init__(self, first: Reference, docker: DockerConfig, access: RegistryAccess) -> None:
        self._host, self._docker, self._access = first.host, docker, access
        self._transport = Transport(first.host, self._ca_files(), access)
        self._scheme = first.scheme
        self._challenge: _Challenge | None = None
        self._login: RegistryLogin | None = None
        self._tokens: dict[str, str] = {}
        self._token_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._first_contact = threading.Lock()
        self._has_answered = False
        self._failure: RegistryError | None = None

    def read(self, method: str, repository: str, path: str) -> httpx.Response:
        """Request a path under a repository.

        Other threads wait for the first request, so a dead host or a wrong password costs one try.
        """
        with self._first_contact:
            if self._failure:
                raise self._failure
            if not self._has_answered:
                try:
                    response = self._read_first(method, repository, path)
                except RegistryError as failure:
                    self._failure = failure
                    raise
                self._has_answered = True
                return response
        return self._read(method, repository, path)

    def refusal(self, what: str) -> LoginRefused:
        name = "docker.io" if self._host == DOCKER_HUB else self._host
        if self._login:
            message = f"{name} refused the login of {self._login.username} for {what}"
        else:
            message = f"{name} wants a login for {what}, and Docker's config.json has none"
        return LoginRefused.of("registry-login", message, hint=f"Run `docker login {name}`.")

    def close(self) -> None:
        self._transport.close()

    def _ca_files(self) -> list[Path]:
        folders = [Path("/etc/docker"), self._docker.folder]
        files = [self._access.ca_file] if self._access.ca_file else []
        for folder in filter(None, folders):
            files += sorted((folder / "certs.d" / self._host).glob("*.crt"))
        return files

    def _read_first(self, method: str, repository: str, path: str) -> httpx.Response:
        """Like Docker, use plain HTTP for a registry on this machine that has no TLS."""
        try:
            return self._read(method, repository, path)
        except NotTls:
            if not self._transport.is_local:
                raise
        self._scheme = "http"
        return self._read(method, repository, path)

    def _read(self, method: str, repository: str, path: str) -> httpx.Response:
        try:
            url = httpx.URL(f"{self._scheme}://{self._host}/v2/{repository}/{path}")
        except httpx.InvalidURL:
            raise RegistryError.of("bad-url", f"{self._host} is not a host") from None
        headers = self._headers(repository)
        response = self._transport.send(method, url, headers)
        if response.status_code == 401 and (challenge := _Challenge.of(response)):
            self._take_challenge(challenge)
            self._tokens.pop(repository, None)  # it may have expired
            if (renewed := self._headers(repository)) != headers:
                headers, response = renewed, self._transport.send(method, url, renewed)
            if response.status_code == 401 and challenge.realm is None:
                raise self.refusal(repository)
        return self._follow(response, headers)

    def _follow(self, response: httpx.Response, headers: dict[str, str]) -> httpx.Response:
        """Follow redirects. Another host, such as a store for blobs, does not get the login."""
        origin = response.url.scheme, response.url.netloc
        for _ in range(_MOST_REDIRECTS):
            request = response.next_request
            if not request or not self._transport.is_safe(request.url):
                break
            if (request.url.scheme, request.url.netloc) != origin:
                headers = {"Accept": _ACCEPT}
            response = self._transport.send(request.method, request.url, headers)
        return response

    def _take_challenge(self, challenge: _Challenge) -> None:
        if self._challenge is None:
            self._login = self._docker.login(self._host)
            if self._login:
                self._access.hide(self._login.secret)
                self._access.hide(self._login.encoded)
        self._challenge = challenge

    def _headers(self, repository: str) -> dict[str, str]:
        headers = {"Accept": _ACCEPT}
        if self._challenge and self._challenge.realm:
            with self._token_locks[repository]:
                token = self._tokens.get(repository) or self._token(self._challenge, repository)
                self._tokens[repository] = token
            headers["Authorization"] = f"Bearer {token}"
        elif self._challenge and self._login:
            headers["Authorization"] = f"Basic {self._login.encoded}"
        return headers

    def _token(self, challenge: _Challenge, repository: str) -> str:
        url, login = self._token_service(challenge), self._login
        query = {"service": challenge.service, "scope": f"repository:{repository}:pull"}
        if login and login.is_identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.secret}
            response = self._transport.send("POST", url, {}, query | grant | {"client_id": "dectl"})
        else:
            headers = {"Authorization": f"Basic {login.encoded}"} if login else {}
            response = self._transport.send("GET", url.copy_merge_params(query), headers)
        if response.status_code in (401, 403):
            raise self.refusal(repository)
        try:
            answer = response.raise_for_status().json()
            token: str = answer.get("token") or answer["access_token"]
            if re.fullmatch("[!-~]+", token):
                return token
        except (httpx.HTTPStatusError, ValueError, AttributeError, KeyError, TypeError):
            pass
        message = f"the token service of {self._host} gave no token (HTTP {response.status_code})"
        raise RegistryError.of("registry-answer", message)

    def _token_service(self, challenge: _Challenge) -> httpx.URL:
        try:
            if self._transport.is_safe(url := httpx.URL(challenge.realm or "")):
                return url
        except httpx.InvalidURL:
            pass
        message = f"{self._host} names a token service without HTTPS, so no login was sent"
        raise RegistryError.of("bad-url", message)
