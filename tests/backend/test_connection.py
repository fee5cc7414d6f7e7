"""Credentials, TLS, redirects and timeouts, over real sockets on loopback."""

import os
import socket
from contextlib import ExitStack
from importlib.util import find_spec

import httpx
import pytest
from support.remote import LOGIN, PASSWORD, TOKEN, Remote
from werkzeug.utils import redirect
from werkzeug.wrappers import Request, Response

from dectl.backend.connection import check_http_url
from dectl.backend.rest import client
from dectl.model.diagnostics import DectlError
from dectl.simulator import Settings, serve


@pytest.fixture
def unstarted(world):
    with ExitStack() as cleanup:
        yield Remote(world, cleanup)


@pytest.fixture
def remote(unstarted):
    return unstarted.start()


def test_a_password_wins_over_a_token_and_logs_in_to_the_tenant_once(world, remote):
    world.plan(env=LOGIN | {"DECTL_TOKEN": "wrong"})
    assert remote.logins == ["token/sim"]


def test_an_api_token_wins_over_vastde_and_needs_no_login(world, remote):
    world.plan(env=remote.vastde(remote.url) | {"DECTL_TOKEN": f"{TOKEN}\n"})
    assert remote.authorizations == {f"Api-Token {TOKEN}"}


def test_vastde_supplies_the_login_and_the_tenant(world, remote):
    remote.configure(tenant=None)
    world.plan(env=remote.vastde(f"{remote.url}/"))
    assert remote.logins == ["token/sim"]


def test_a_token_without_a_tenant_is_told_to_set_one(world, remote):
    remote.configure(tenant=None)
    run = world.dectl("plan", env={"DECTL_TOKEN": TOKEN})
    assert run.code == 1
    assert "Set this environment's `tenant` in dectl.yaml" in run.stderr


def test_vastde_credentials_for_another_cluster_are_not_sent(world, remote):
    run = world.dectl("plan", env=remote.vastde("https://other.invalid"))
    assert (run.code, remote.authorizations) == (1, set())
    assert "no credentials" in run.stderr
    assert "DECTL_USERNAME_LOCAL and DECTL_PASSWORD_LOCAL" in run.stderr


def test_half_a_login_names_the_missing_half(world, remote):
    run = world.dectl("plan", env={"DECTL_USERNAME": "robot"})
    assert (run.code, remote.authorizations) == (1, set())
    assert "DECTL_PASSWORD is not" in run.stderr


@pytest.mark.parametrize(
    ("source", "hint"),
    [("password", "Check DECTL_USERNAME"), ("token", "Check DECTL_TOKEN"), ("file", "config.toml")],
)
def test_a_refusal_hints_at_the_credentials_used(world, remote, source, hint):
    environ = {
        "password": LOGIN | {"DECTL_PASSWORD": "mistyped"},
        "token": {"DECTL_TOKEN": "mistyped"},
        "file": remote.vastde(remote.url, "mistyped"),
    }
    run = world.dectl("plan", env=environ[source])
    assert run.code == 1
    assert hint in run.stderr
    assert ("DECTL_TOKEN" in run.stderr) == (source == "token")
    assert "mistyped" not in run.output


def test_a_refused_password_is_tried_once(world, remote):
    world.plan(env=LOGIN | {"DECTL_PASSWORD": "mistyped"}, code=1)
    assert remote.logins == ["token/sim"]


def test_a_password_revoked_in_mid_run_is_tried_once(world, remote):
    remote.simulator.settings = Settings(rollout_seconds=30, token_seconds=5)
    refused = []

    def revoke(request):
        if remote.logins and "token" in request.path:
            refused.append(request.path)
            return Response(status=401)
        return None

    remote.intercept = revoke
    world.apply("--timeout 10", env=LOGIN, code=3)
    assert refused == ["/api/token/refresh/", "/api/token/sim"]


def test_a_token_that_expires_in_mid_run_is_refreshed(world, remote):
    remote.simulator.settings = Settings(rollout_seconds=30, token_seconds=20)
    world.apply(env=LOGIN)
    assert remote.logins == ["token/sim", "token/refresh"]


def test_a_refused_refresh_logs_in_again(world, remote):
    remote.simulator.settings = Settings(rollout_seconds=30, token_seconds=20)
    remote.intercept = lambda request: "refresh" in request.path and Response(status=401)
    world.apply(env=LOGIN)
    assert remote.logins == ["token/sim", "token/sim"]


def test_a_404_from_the_login_does_not_mean_that_the_pipeline_is_gone(world, remote):
    remote.simulator.settings = Settings(rollout_seconds=30, token_seconds=5)
    remote.intercept = lambda request: (
        remote.logins and "token" in request.path and Response(status=404)
    )
    run = world.apply("--timeout 10", env=LOGIN, code=3)
    assert "status unknown: cannot log in" in run.output
    assert "was deleted" not in run.output


def test_dectl_url_must_be_the_environments(world, remote):
    run = world.dectl("plan", env=LOGIN | {"DECTL_URL": "https://other.invalid"})
    assert (run.code, remote.authorizations) == (1, set())
    assert "DECTL_URL is https://other.invalid" in run.stderr
    world.plan(env=LOGIN | {"DECTL_URL": f"{remote.url}/"})


@pytest.mark.parametrize("environ", [LOGIN, {"DECTL_TOKEN": TOKEN}], ids=["password", "token"])
def test_verbose_shows_requests_and_no_credential(world, remote, environ):
    run = world.apply("-v", env=environ)
    assert "POST /api/latest/serverless/functions -> 20" in run.stderr
    sent = [header.split()[1] for header in remote.authorizations if header]
    assert sent
    assert [secret for secret in (PASSWORD, *sent) if secret in run.output] == []


def test_a_password_that_the_server_echoes_is_masked(world, remote):
    remote.intercept = lambda request: Response(b"cannot parse " + request.get_data(), 400)
    run = world.dectl("plan -v", env=LOGIN)
    assert "cannot parse" in run.stderr
    assert PASSWORD not in run.output


@pytest.mark.parametrize(
    ("certificate_for", "keys", "cause"),
    [
        ("127.0.0.1", {}, "unable to get local issuer"),
        ("vms.invalid", {"ca_file": "ca.pem"}, "mismatch"),
    ],
)
def test_a_certificate_error_says_how_to_fix_it(world, unstarted, certificate_for, keys, cause):
    unstarted.start(certificate_for).configure(**keys)
    run = world.dectl("plan", env=LOGIN)
    assert (run.code, unstarted.authorizations) == (1, set())
    assert cause in run.stderr
    assert "set `ca_file`" in run.stderr
    assert world.clock.now() == 0, "a certificate error is not retried"


@pytest.mark.parametrize(
    ("certificate_for", "keys"),
    [("127.0.0.1", {"ca_file": "ca.pem"}), ("vms.invalid", {"insecure_skip_verify": True})],
)
def test_a_trusted_or_unchecked_certificate_connects(world, unstarted, certificate_for, keys):
    unstarted.start(certificate_for).configure(**keys)
    assert world.plan(env=LOGIN).actions["pipeline/thumbnails"] == "create"


@pytest.mark.parametrize("ca_file", ["missing.pem", "notes.txt"])
def test_an_unusable_ca_file_is_named(world, unstarted, ca_file):
    world.write("notes.txt", "not a certificate")
    unstarted.start("127.0.0.1").configure(ca_file=ca_file)
    run = world.dectl("plan", env=LOGIN)
    assert run.code == 1
    assert ca_file in run.stderr


@pytest.mark.parametrize(("route", "status"), [("token", 307), ("serverless", 302)])
def test_nothing_follows_a_redirect_to_another_server(world, remote, route, status):
    arrived = []
    with serve(Request.application(lambda r: arrived.append(r) or Response()), port=0) as other:
        remote.intercept = lambda r: route in r.path and redirect(other + r.path, status)
        run = world.dectl("plan", env=LOGIN)
    assert (run.code, arrived) == (1, [])
    assert f"redirects to {other.removeprefix('http://')}" in run.stderr


def test_a_redirect_within_the_cluster_is_followed(world, remote):
    remote.intercept = lambda r: (
        r.path.endswith(("sim", "pipelines")) and redirect(f"{r.path}/", 308)
    )
    assert world.plan(env=LOGIN).actions["pipeline/thumbnails"] == "create"


def test_a_silent_server_times_out(world, unstarted, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT", httpx.Timeout(0.01))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        unstarted.configure(url=f"http://127.0.0.1:{silent.getsockname()[1]}", tenant="sim")
        run = world.dectl("plan", env=LOGIN)
    assert run.code == 1
    assert "no answer in time" in run.stderr


def test_a_cluster_admin_is_told_how_to_log_in_and_then_names_the_tenant(world):
    with ExitStack() as cleanup:
        remote = Remote(world, cleanup, cluster_admin=True).start()
        assert "set `login: cluster`" in world.plan(env=LOGIN, code=1).stderr
        remote.configure(login="cluster")
        remote.simulator.settings = Settings(rollout_seconds=30, token_seconds=20)
        world.apply(env=LOGIN)
        assert remote.logins == ["token/sim", "token", "token/refresh"]
        world.assert_converged(env=LOGIN)
        remote.configure(tenant=None)
        assert "needs a tenant" in world.plan(env=LOGIN, code=1).stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("NO_PROXY", "localhost,fd00::/8"),
        ("no_proxy", "[::1]"),
        ("ALL_PROXY", "socks4://robot:hunter2@{address}"),
        ("ALL_PROXY", "socks5://robot:hunter2@{address}"),
        ("HTTP_PROXY", "http://robot:hunter2@127.0.0.1:port"),
    ],
)
def test_an_unusable_proxy_setting_is_named(world, remote, monkeypatch, variable, value):
    if "socks5" in value and find_spec("socksio"):
        pytest.skip("SOCKS 5 is usable here")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", remote.url)  # so that no request could leave this machine
    monkeypatch.setenv(variable, value.format(address=remote.url.removeprefix("http://")))
    world.plan(env=LOGIN)  # loopback needs no proxy
    remote.configure(url="https://vms.invalid")
    run = world.plan(env=LOGIN, code=1)
    assert (variable in run.stderr, "hunter2" in run.output) == (True, False)


@pytest.mark.parametrize("url", ["https://vms..invalid", f"https://{'v' * 64}.invalid"])
def test_a_host_that_no_resolver_takes_is_a_bad_url(url):
    with pytest.raises(DectlError, match="not the address of a cluster"):
        check_http_url(url)
