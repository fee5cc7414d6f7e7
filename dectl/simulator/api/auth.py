"""Logins and signed tokens. Nothing is stored, so logging in takes no lock."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass

from dectl.simulator.errors import Refusal
from dectl.simulator.settings import TENANT, Credentials, Settings, Switch
from dectl.simulator.state.store import Json

REFRESH_SECONDS = 24 * 3600
_ANY_TENANT = "any"


@dataclass(frozen=True)
class Gate:
    """Checks logins and tokens, at one instant."""

    credentials: Credentials
    settings: Settings
    signing_key: str
    now: float

    def log_in(self, body: Json, tenant: str | None, *, bound: bool) -> Json:
        """Check a login, and issue tokens.

        A `bound` login went to the tenant's own URL. Only its tokens work without a tenant header.
        """
        known = _same(body["username"], self.credentials.username)
        if not (known and _same(body["password"], self.credentials.password)):
            raise Refusal(401, "Invalid username/password")
        if tenant not in (None, TENANT) or (tenant and self.credentials.cluster_admin):
            raise Refusal(401, "Invalid username/password")
        return self._pair(TENANT if bound else _ANY_TENANT)

    def refresh(self, body: Mapping[str, str]) -> Json:
        return self._pair(self._scope(body["refresh"], "refresh"))

    def admit(self, authorization: str, tenant: str | None) -> None:
        scheme, _, token = authorization.partition(" ")
        match scheme:
            case "Bearer":
                scope = self._scope(token, "access")
            case "Api-Token":
                refused = Switch.API_TOKENS_REFUSED in self.settings.switches
                if refused or not _same(token, self.credentials.token):
                    raise Refusal(401, "Invalid Api Token")
                scope = _ANY_TENANT
            case "Basic":
                raise Refusal(401, "Failed to parse VMS auth jwt!")
            case _:
                raise Refusal(401, "Authentication credentials were not provided")
        if tenant is None and scope == _ANY_TENANT:
            raise Refusal(400, "No tenant was provided in request")
        if tenant not in (None, TENANT):
            raise Refusal(403, f"permission_denied: no access to tenant {tenant}")

    def _pair(self, scope: str) -> Json:
        lifetimes = {"access": self.settings.token_seconds, "refresh": REFRESH_SECONDS}
        claims = {use: f"{use}~{scope}~{self.now + life}" for use, life in lifetimes.items()}
        return {use: f"{claim}~{self._sign(claim)}" for use, claim in claims.items()}

    def _scope(self, token: str, use: str) -> str:
        claim, _, signature = token.rpartition("~")
        if _same(signature, self._sign(claim)):
            issued_for, scope, expiry = claim.split("~")
            if issued_for == use and self.now < float(expiry):
                return scope
        raise Refusal(401, "Token is invalid or expired")

    def _sign(self, claim: str) -> str:
        # The login is part of the key, so that changing it ends the tokens it issued.
        key = repr((self.signing_key, self.credentials.username, self.credentials.password))
        return hmac.new(key.encode(), claim.encode(), "sha256").hexdigest()


def _same(given: str, expected: str | None) -> bool:
    return expected is not None and hmac.compare_digest(given.encode(), expected.encode())
