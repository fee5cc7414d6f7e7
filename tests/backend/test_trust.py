"""Which certificates are trusted, who decides that, and the client's own certificate."""

from contextlib import ExitStack

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from support.remote import LOGIN, Remote

HOST = "127.0.0.1"
LOOSENINGS = [{"insecure_skip_verify": True}, {"ca_file": "ca.pem"}]


@pytest.fixture
def remote(world):
    with ExitStack() as cleanup:
        yield Remote(world, cleanup)


@pytest.mark.parametrize("trusted", ["intermediate", "server"])
def test_part_of_a_chain_is_enough(world, remote, trusted):
    remote.start(HOST, trustme.CA().create_child_ca()).configure(ca_file="ca.pem")
    if trusted == "server":
        remote.certificate.cert_chain_pems[0].write_to_path(world.root / "ca.pem")
    world.plan(env=LOGIN)


def test_an_authority_that_strict_checks_would_refuse_is_trusted(world, remote):
    authority = trustme.CA()
    remote.start(HOST, authority).configure(ca_file="ca.pem")
    proper = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    validity = proper.not_valid_before_utc, proper.not_valid_after_utc
    without_key_usage = (
        x509.CertificateBuilder(proper.issuer, proper.subject, key.public_key(), 1, *validity)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
        .sign(key, hashes.SHA256())
    )
    world.write("ca.pem", without_key_usage.public_bytes(serialization.Encoding.PEM).decode())
    world.plan(env=LOGIN)


@pytest.mark.parametrize("keys", LOOSENINGS)
def test_a_file_that_loosens_trust_is_refused_under_dectl_url(world, remote, keys):
    remote.start(HOST).configure(**keys)
    assert world.plan(env=LOGIN).codes == []
    pinned = LOGIN | {"DECTL_URL": remote.url}
    refused = world.plan(env=pinned, code=1)
    assert (refused.codes, refused.requests) == (["trust-loosened"], [])
    assert world.plan(env=pinned | {"DECTL_VERIFY": "false"}).codes == []


@pytest.mark.parametrize("keys", LOOSENINGS)
def test_the_operators_trust_overrides_the_files(world, remote, keys):
    remote.start(HOST).configure(**keys)
    trustme.CA().cert_pem.write_to_path(other := world.scratch / "other.pem")
    for environ, expected in [
        ({"DECTL_VERIFY": "true"}, ["trust-ignored", "certificate"]),
        ({"DECTL_VERIFY": "ture"}, ["usage"]),
        ({"DECTL_CA_FILE": str(other)}, ["certificate"]),
    ]:
        assert world.plan(env=LOGIN | environ, code=1).codes == expected
    assert "DECTL_CA_FILE" in world.plan(env=LOGIN | {"DECTL_CA_FILE": "none"}, code=1).stderr
    assert remote.authorizations == set()
    trusting = {"DECTL_URL": remote.url, "DECTL_VERIFY": "true", "DECTL_CA_FILE": "ca.pem"}
    assert world.plan(env=LOGIN | trusting).codes == []


@pytest.fixture
def mutual(world, remote):
    authority = trustme.CA()
    client = authority.issue_cert("robot.invalid")
    client.cert_chain_pems[0].write_to_path(world.root / "robot.pem")
    client.private_key_pem.write_to_path(world.root / "robot.key")
    client.private_key_and_cert_chain_pem.write_to_path(world.root / "both.pem")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    locked = key.private_bytes(*form, serialization.BestAvailableEncryption(b"phrase"))
    world.write("locked.key", locked.decode())
    remote.start(HOST, authority, tls_client_ca=world.root / "ca.pem").configure(ca_file="ca.pem")
    return remote


@pytest.mark.parametrize(
    "keys",
    [
        {"client_cert": "robot.pem", "client_key": "robot.key"},
        {"client_cert": "both.pem", "insecure_skip_verify": True},
    ],
)
def test_a_client_certificate_is_presented(world, mutual, keys):
    mutual.configure(**keys)
    world.plan(env=LOGIN)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"client_key": "robot.key"},
        {"client_cert": "robot.pem"},
        {"client_cert": "missing.pem"},
        {"client_cert": "robot.pem", "client_key": "locked.key"},
    ],
)
def test_a_missing_or_unusable_client_certificate_is_named(world, mutual, keys):
    mutual.configure(**keys)
    assert "`client_cert`" in world.plan(env=LOGIN, code=1).stderr
    assert mutual.authorizations == set()
