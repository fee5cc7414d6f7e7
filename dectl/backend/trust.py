"""Which certificates dectl trusts for a cluster. The operator's variables override dectl.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from dectl.backend.connection import Connection, url_variable
from dectl.model.diagnostics import DectlError, Diagnostic, Location, warning


def is_on(environ: Mapping[str, str], name: str) -> bool:
    """Read a variable that is true or false. Anything else is an error, since it may be a typo."""
    value = environ.get(name, "").strip().lower()
    if value not in ("true", "1", "false", "0", ""):
        raise DectlError.of("usage", f"{name} must be true or false")
    return value in ("true", "1")


def operator_sets_trust(environ: Mapping[str, str]) -> bool:
    return is_on(environ, "DECTL_VERIFY") or bool(environ.get("DECTL_CA_FILE"))


def with_operators_trust(connection: Connection, cwd: Path) -> Connection:
    """Replace dectl.yaml's trust settings with those of DECTL_CA_FILE or DECTL_VERIFY, if set."""
    if not operator_sets_trust(connection.environ):
        return connection
    given = connection.environ.get("DECTL_CA_FILE")
    return replace(connection, ca_file=cwd / given if given else None, insecure_skip_verify=False)


def trust_warnings(written: Connection, location: Location) -> Iterator[Diagnostic]:
    """Warn if dectl.yaml's `ca_file` or `insecure_skip_verify` is ignored.

    Raise if either would let the file send the credentials for DECTL_URL to another server.
    """
    environ = written.environ
    is_loosened = written.insecure_skip_verify or written.ca_file
    if not is_loosened or written.url.startswith("sim:") or environ.get("DECTL_CA_FILE"):
        return
    key = "insecure_skip_verify" if written.insecure_skip_verify else "ca_file"
    is_left_to_the_file = environ.get("DECTL_VERIFY", "").strip()
    if operator_sets_trust(environ):
        message = f"{key} is ignored, because DECTL_VERIFY is true"
        hint = "If the system does not trust the cluster's certificate, set DECTL_CA_FILE."
        yield warning("trust-ignored", message, location, hint)
    elif environ.get(url_variable(environ, written.environment)) and not is_left_to_the_file:
        message = f"{key} lets this file decide which server gets the credentials for DECTL_URL"
        hint = "Set DECTL_CA_FILE or DECTL_VERIFY=true; or DECTL_VERIFY=false to trust this file."
        raise DectlError.of("trust-loosened", message, location, hint)
