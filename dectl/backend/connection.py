"""Where a cluster is, and the credentials for it."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from dectl.backend.clock import Clock
from dectl.model.address import normal_url
from dectl.model.diagnostics import DectlError, Location


@dataclass(frozen=True)
class Connection:
    """All that a backend is given to reach its cluster."""

    url: str
    tenant: str | None = None
    ca_file: Path | None = None
    insecure_skip_verify: bool = False
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    clock: Clock = field(default_factory=Clock)
    trace: Callable[[str], None] = lambda _: None
    """Receives one line for each request, free of credentials and bodies."""
    cluster_login: bool = False
    """Whether the user is a cluster admin, rather than one of the tenant's."""
    client_cert: Path | None = None
    client_key: Path | None = None
    environment: str = ""
    """The environment's name. Variables such as DECTL_TOKEN_PROD apply to that one alone."""


@dataclass(frozen=True)
class Login:
    tenant: str | None
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    hint: str = "Check DECTL_USERNAME, DECTL_PASSWORD and the environment's `tenant`."
    """What to do if the cluster refuses these credentials."""
    is_cluster_admin: bool = False


def login_variables(environ: Mapping[str, str], environment: str) -> tuple[str, str, str]:
    """Name the variables that hold the username, the password and the token.

    If the environment has any variable of its own, none of the shared ones is used.
    """
    user, password, token = shared = ("DECTL_USERNAME", "DECTL_PASSWORD", "DECTL_TOKEN")
    suffix = own_suffix(environment)
    own = (user + suffix, password + suffix, token + suffix)
    # The environment's URL counts too. If only that is set, as when a CI secret is missing,
    # the shared login of another cluster must not be sent there.
    return own if any(map(environ.get, (*own, f"DECTL_URL{suffix}"))) else shared


def url_variable(environ: Mapping[str, str], environment: str) -> str:
    own = f"DECTL_URL{own_suffix(environment)}"
    return own if environ.get(own) else "DECTL_URL"


def own_suffix(environment: str) -> str:
    """The ending of an environment's own variables, such as `_EU_WEST` for `eu-west`."""
    return "_" + re.sub("[^A-Z0-9]", "_", environment.upper()) if environment else ""


def find_login(connection: Connection) -> Login:
    login = _credentials(connection)
    if connection.cluster_login and not login.tenant:
        hint = "Set `tenant` for this environment."
        raise DectlError.of("no-tenant", "`login: cluster` needs a tenant to work in", hint=hint)
    if login.token:
        return login
    otherwise = (
        "For a user of the tenant, remove `login: cluster`."
        if connection.cluster_login
        else "For a cluster admin, set `login: cluster` on the environment."
    )
    hint = f"{login.hint} {otherwise}"
    return replace(login, hint=hint, is_cluster_admin=connection.cluster_login)


def _credentials(connection: Connection) -> Login:
    environ = connection.environ
    user_variable, password_variable, token_variable = login_variables(
        environ, connection.environment
    )
    username, password = environ.get(user_variable, ""), environ.get(password_variable, "")
    token = environ.get(token_variable, "").strip()
    if username and password:
        hint = f"Check {user_variable}, {password_variable} and the environment's `tenant`."
        return Login(connection.tenant, username, password, hint=hint)
    if token and not (token.isascii() and token.isprintable()):
        raise DectlError.of(
            "credentials", f"{token_variable} holds characters that no API token has"
        )
    if token:
        hint = (
            f"Check {token_variable} and the environment's `tenant`. "
            "Some clusters refuse API tokens: "
            f"set {user_variable} and {password_variable} instead."
        )
        return Login(connection.tenant, token=token, hint=hint)
    if username or password:
        given = user_variable if username else password_variable
        missing = password_variable if username else user_variable
        raise DectlError.of("credentials", f"{given} is set, but {missing} is not")
    if login := _vastde_login(connection):
        return login
    hint = (
        f"Set {user_variable} and {password_variable}, or {token_variable}, or point vastde at it."
    )
    if not user_variable.endswith(own := own_suffix(connection.environment)):
        hint += (
            f"\nFor {connection.environment} alone, set {user_variable}{own} and "
            f"{password_variable}{own}. It never uses another environment's login."
        )
    raise DectlError.of("credentials", f"no credentials for {connection.url}", hint=hint)


def check_expected_url(connection: Connection) -> None:
    """Raise if DECTL_URL is set, and is not the environment's `url`.

    This keeps a branch's dectl.yaml from sending the credentials to another server.
    """
    variable = url_variable(connection.environ, connection.environment)
    expected = connection.environ.get(variable)
    if expected and not _same_url(expected, connection.url):
        raise DectlError.of(
            "url-mismatch",
            f"{variable} is {without_userinfo(expected)}, but the environment has {connection.url}",
            hint="Nothing was sent. Choose another environment with -e, or correct one of the two.",
        )


def check_http_url(url: str) -> None:
    import httpx

    try:
        parts = urlsplit(url)
        httpx.URL(url).host.encode("idna")  # as the resolver will
        valid = bool(parts.hostname) and parts.port != 0 and not (parts.query or parts.fragment)
    except (ValueError, httpx.InvalidURL):
        valid = False
    if not valid or "@" in parts.netloc:
        raise DectlError.of(
            "bad-url",
            f"{without_userinfo(url)} is not the address of a cluster",
            hint="Write https://HOST or https://HOST:PORT, without credentials.",
        )
    if parts.scheme == "http" and not is_loopback(url):
        raise DectlError.of(
            "bad-url",
            f"{url} would send credentials unencrypted",
            hint="Use https://. Plain http:// is for a simulator on this machine only.",
        )


def is_loopback(url: str) -> bool:
    host = ""
    try:
        host = urlsplit(url).hostname or ""
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def without_userinfo(url: str) -> str:
    scheme, separator, rest = url.rpartition("://")
    return scheme + separator + rest.rpartition("@")[2]


def _same_url(one: str, other: str) -> bool:
    return normal_url(one) == normal_url(other)


def _vastde_login(connection: Connection) -> Login | None:
    """Return the login in vastde's configuration, if that is for the same cluster."""
    environ = connection.environ
    home = environ.get("HOME") or environ.get("USERPROFILE")
    if not home or not (path := Path(home, ".vast", "config.toml")).is_file():
        return None
    import tomllib

    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        auth, url = dict(config.get("auth", {})), dict(config.get("servers", {})).get("vms_url", "")
    except (OSError, ValueError, TypeError):
        # The parser's own message could quote the password.
        raise DectlError.of(
            "credentials",
            "vastde's configuration file cannot be read as TOML",
            Location(str(path)),
            "Repair it, or set DECTL_USERNAME and DECTL_PASSWORD.",
        ) from None
    username = environ.get("VAST_USERNAME") or auth.get("username")
    if not (_same_url(str(url), connection.url) and username and auth.get("password")):
        return None
    tenant = connection.tenant or environ.get("VAST_TENANT") or auth.get("tenant")
    hint = f"Check the tenant and the login in {path}, or set DECTL_USERNAME and DECTL_PASSWORD."
    return Login(str(tenant) if tenant else None, str(username), str(auth["password"]), hint=hint)
