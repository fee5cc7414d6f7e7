"""The backends under contract: the simulator, or on request a scratch tenant."""

import os
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import trustme
import yaml
from contract.tenant import Tenant
from support.clock import VirtualClock

from dectl.backend.clock import Clock
from dectl.simulator import Simulator, serve
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace


def pytest_addoption(parser):
    parser.addoption(
        "--scratch-tenant",
        action="store_true",
        help="write to the cluster that the CONTRACT_* variables name, not to the simulator",
    )


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        scratch = metafunc.config.getoption("--scratch-tenant", default=False)
        targets = ["scratch"] if scratch else ["embedded", "https"]
        metafunc.parametrize("target", targets, indirect=True, scope="module")


@pytest.fixture(scope="module")
def target(request, tmp_path_factory):
    """A connected backend, its clock, and what the suite may use there."""
    folder = tmp_path_factory.mktemp("contract")
    with ExitStack() as cleanup:
        if request.param == "scratch":
            settings, clock = _scratch_settings(), Clock()
        else:
            settings, clock = dict(_SIMULATED), VirtualClock()
        if request.param == "https":
            settings |= _serve_https(folder, clock, cleanup)
        root = Path.cwd() if request.param == "scratch" else folder
        (folder / "dectl.yaml").write_text(_project(settings, root))
        workspace = Workspace(folder, "contract", host=Host(environ=settings, clock=clock))
        yield cleanup.enter_context(workspace).backend, clock, settings


@pytest.fixture
def tenant(target):
    with closing(Tenant(*target, name=f"dectl-contract-{uuid.uuid4().hex[:10]}")) as tenant:
        yield tenant


_SIMULATED = {
    "CONTRACT_URL": "sim:cluster.db",
    "CONTRACT_CLUSTER": "sim",
    "CONTRACT_NAMESPACE": "dev",
    "CONTRACT_REGISTRY": "sim",
    "CONTRACT_IMAGE": "acme/echo",
    "CONTRACT_TAG": "v1",
    "CONTRACT_OTHER_TAG": "v2",
}


def _scratch_settings():
    if missing := [name for name in _SIMULATED if not os.environ.get(name)]:
        pytest.exit(f"Set {', '.join(missing)}; see docs/reference/python.md.", returncode=1)
    return dict(os.environ)


def _project(settings, root):
    ca_file = settings.get("CONTRACT_CA_FILE")
    environment = {
        "url": settings["CONTRACT_URL"],
        "tenant": settings.get("CONTRACT_TENANT"),
        "ca_file": ca_file and str(root / ca_file),
    }
    given = {key: value for key, value in environment.items() if value}
    return yaml.safe_dump({"project": "contract", "environments": {"contract": given}})


def _serve_https(folder, clock, cleanup):
    authority, pem = trustme.CA(), folder / "server.pem"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    simulator = cleanup.enter_context(closing(Simulator(folder / "cluster.db", now=clock.wall)))
    return {
        "CONTRACT_URL": cleanup.enter_context(serve(simulator, port=0, tls_cert=pem, tls_key=pem)),
        "CONTRACT_TENANT": "sim",
        "CONTRACT_CA_FILE": "ca.pem",
        "DECTL_USERNAME": "sim",
        "DECTL_PASSWORD": "sim",
    }
