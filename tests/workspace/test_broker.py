"""Finding the broker, TLS and the login, as `dectl doctor` meets them."""

import json
import ssl
import sys
from functools import partial

import pytest
import trustme
from support.kafka import Api, dead_letter
from support.kafka_proxy import proxy

from dectl.backend.kafka.settings import KafkaConnection
from dectl.model.cluster.topics import Topic, Topics
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace

PASSWORD = "correct-horse-battery"
LOGIN = {"DECTL_KAFKA_USERNAME": "reader", "DECTL_KAFKA_PASSWORD": PASSWORD}
CONFINED = LOGIN | {"DECTL_CONFINE": "true"}
TLS = {"tls": True, "ca_file": "ca.pem"}


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def server_tls(world, authority):
    authority.cert_pem.write_to_path(world.root / "ca.pem")

    def context(name="127.0.0.1"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        return context

    return context


@pytest.fixture
def secured(kafka, server_tls):
    with proxy(kafka, server_tls(), ("reader", PASSWORD)) as front:
        yield front


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(
        "dectl.workspace.broker.KafkaConnection", partial(KafkaConnection, patience=2)
    )


def set_up(world, **kafka):
    settings = {"url": "sim:cluster.db"} | ({"kafka": kafka} if kafka else {})
    config = {"project": "shop", "environments": {"eu-prod": settings}}
    (world.root / "dectl.yaml").write_text(json.dumps(config))


def doctor(world, env=None, **kafka):
    """The broker's outcome, or the code of the error behind it; and the run."""
    set_up(world, **kafka)
    run = world.dectl("doctor -o json", env=env)
    assert PASSWORD not in run.output
    (check,) = (check for check in run.json["checks"] if check["name"] == "dead-letter broker")
    assert (run.code != 0) == (check["outcome"] == "failed")
    assert "127.0.0.1" not in (check["detail"] or "")
    return check["outcome"], run.output


def fails(world, expected, env=None, **kafka):
    outcome, output = doctor(world, env, **kafka)
    assert outcome == "failed"
    assert expected in output


def api_gives(world, address):
    """Make the simulator's API give this address for its broker."""

    def middleware(app):
        def answer(environ, start_response):
            def start(status, headers):
                return start_response(status, [h for h in headers if h[0] != "Content-Length"])

            body = b"".join(app(environ, start))
            return [body.replace(b'"url": ""', f'"url": {json.dumps(address)}'.encode())]

        return answer

    world.wrap(middleware)


def test_a_project_without_a_broker_is_not_failed(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert doctor(world)[0] == "unknown"


def test_without_the_extra_the_error_says_how_to_install_it(world, kafka, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    fails(world, "dectl[kafka] @ git+URL", bootstrap=kafka.address)


def test_the_api_gives_what_the_settings_leave_open(world, kafka):
    kafka.write(dead_letter())
    api_gives(world, kafka.address)
    assert doctor(world, tls=False)[0] == "ok"
    fails(world, "the broker has no such topic", dead_letter_topic="typo")

    api_gives(world, "")
    fails(world, "does not say where its broker listens", tls=False)
    assert doctor(world, {"DECTL_KAFKA_BOOTSTRAP": kafka.address})[0] == "ok"


@pytest.mark.parametrize("stored", [None, "broker.sim.invalid:9092"])
def test_a_served_simulator_gives_no_address_to_look_up(world, monkeypatch, stored):
    """`stored` is what a database from dectl 0.2 holds."""
    monkeypatch.setattr(
        "dectl.backend.kafka.client.KafkaBroker", lambda _: pytest.fail("it dialled")
    )
    if stored:
        api_gives(world, stored)
    fails(world, "does not say where its broker listens", tls=False)


@pytest.mark.parametrize(
    "address", ["127.0.0.1", f"ssl://me:{PASSWORD}@127.0.0.1:1", "127.0.0.1:0"]
)
def test_a_malformed_address_is_refused_and_not_quoted(world, address):
    fails(world, "`kafka.bootstrap` is not HOST:PORT", bootstrap=address)


def test_a_login_is_sent_over_tls_and_once_if_refused(world, secured, capfd):
    assert doctor(world, LOGIN, bootstrap=secured.address, **TLS)[0] == "ok"

    secured.logins.clear()
    own = {"DECTL_KAFKA_USERNAME_EU_PROD": "eu", "DECTL_KAFKA_PASSWORD_EU_PROD": "wrong"}
    fails(
        world, "Check DECTL_KAFKA_USERNAME_EU_PROD", LOGIN | own, bootstrap=secured.address, **TLS
    )
    assert secured.logins == [("eu", "wrong")]
    assert capfd.readouterr() == ("", "")


def test_a_missing_login_is_named(world, secured, impatient):
    env = LOGIN | {"DECTL_KAFKA_BOOTSTRAP_EU_PROD": secured.address}
    fails(world, "It may want a login", env, **TLS)
    assert secured.logins == []


def test_an_untrusted_server_gets_no_login(world, kafka, server_tls):
    trustme.CA().cert_pem.write_to_path(world.root / "other.pem")
    for name, ca_file in (("127.0.0.1", "other.pem"), ("broker.example.com", "ca.pem")):
        with proxy(kafka, server_tls(name), ("reader", PASSWORD)) as front:
            fails(world, "not trusted", LOGIN, bootstrap=front.address, tls=True, ca_file=ca_file)
        assert front.requests == []


def test_tls_on_the_wrong_port_is_named(world, kafka, secured, impatient):
    fails(world, "If this port has no TLS", bootstrap=kafka.address, **TLS)
    fails(world, "set `kafka.tls: true`", bootstrap=secured.address)


def test_mutual_tls(world, kafka, server_tls, authority, impatient):
    context = server_tls()
    context.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(context)
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(world.root / "me.pem")
    with proxy(kafka, context) as front:
        settings = {"bootstrap": front.address, **TLS}
        assert doctor(world, client_cert="me.pem", **settings)[0] == "ok"
        assert Api.LIST_OFFSETS in {request.api for request in front.requests}
        fails(world, "`kafka.client_cert`", **settings)


@pytest.mark.parametrize(
    ("env", "settings", "expected"),
    [
        (LOGIN, {}, "would be sent to the broker unencrypted"),
        ({"DECTL_KAFKA_USERNAME": "reader"}, TLS, "but DECTL_KAFKA_PASSWORD is not"),
        ({}, {"ca_file": "ca.pem"}, "`kafka.tls` is not true"),
        ({}, {"tls": True, "ca_file": "missing.pem"}, "cannot be read"),
        ({}, TLS | {"client_cert": "ca.pem"}, "are not a certificate and its unencrypted key"),
        ({}, TLS | {"client_key": "ca.pem"}, "but `kafka.client_cert` is not"),
        (CONFINED, TLS, "Set DECTL_KAFKA_BOOTSTRAP"),
        (LOGIN | {"DECTL_VERIFY": "true"}, TLS, "Set DECTL_KAFKA_CA_FILE"),
    ],
)
def test_unsafe_or_faulty_settings_send_nothing(world, secured, env, settings, expected):
    fails(world, expected, env, bootstrap=secured.address, **settings)
    assert secured.requests == []


def test_a_confined_branch_chooses_neither_the_address_nor_the_authority(world, kafka, secured):
    pinned = CONFINED | {"DECTL_KAFKA_BOOTSTRAP": secured.address}
    api_gives(world, secured.address)
    fails(world, "Set DECTL_KAFKA_BOOTSTRAP", CONFINED, tls=True)
    fails(world, "but the environment has", pinned, bootstrap=kafka.address, tls=True)
    fails(world, "Set DECTL_KAFKA_CA_FILE", pinned, **TLS)
    assert secured.requests == []

    api_gives(world, kafka.address)
    trusted = pinned | {"DECTL_KAFKA_CA_FILE": "ca.pem"}
    assert doctor(world, trusted, tls=True, ca_file="ignored.pem")[0] == "ok"


@pytest.mark.parametrize("key", ["ca_file", "client_cert", "client_key"])
def test_a_confined_branch_names_no_file_outside_the_project(world, key):
    set_up(world, tls=True, **{key: "../outside.pem"})
    run = world.dectl("doctor", env={"DECTL_CONFINE": "true"})

    assert run.code == 1
    assert f"kafka.{key} leads outside the project" in run.output


def test_the_api_names_the_topic_that_an_event_goes_back_to(world):
    with Workspace(world.root, host=Host(environ={}, backends=world.backends)) as workspace:
        topics = workspace.backend.topics()

    assert topics.dead_letter.name == "dead-letter"
    assert topics.destination("vast-broker-sim.default") == "default"
    assert topics.destination("vast-broker-sim.dead-letter") is None


def test_an_event_of_another_broker_has_no_destination():
    own = [Topic("a", name, holds_dead_letters=name == "dead") for name in ("dead", "b.c", "d.e")]
    topics = Topics([*own, Topic("a.b", "c"), Topic("other", "d.e")])

    assert topics.destination("a.d.e") == "d.e"
    assert [topics.destination(s) for s in ("other.d.e", "a.b.c", "a.gone")] == [None] * 3
