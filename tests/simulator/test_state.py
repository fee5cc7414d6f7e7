"""The state file, the fixture and the server."""

import sqlite3
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
import trustme

from dectl.simulator import Credentials, Simulator, SimulatorError, serve


def test_a_fixture_seeds_objects_made_by_someone_else(open_api):
    api = open_api("\ufeffclusters: {no: [1.10]}\r\nfunctions: {old: 3}\r\nsecrets: [k]\r\nimages:")
    assert api.column("function-revisions", "image_tag", is_published=True) == ["v1", "v2", "v3"]
    assert api.rows("functions")[0]["owner"]["name"] == "root"
    assert api.sim.secret("no", "1.10", "k") == {}


def test_an_edited_fixture_adds_but_does_not_resurrect(open_api):
    api = open_api("triggers: [a]\nsecrets: [keys]")
    api.delete(f"triggers/{api.rows('triggers')[0]['guid']}")
    api.secret("DELETE")
    api = open_api("triggers: [a, b]\nsecrets: [keys]\nclusters: {sim: [new]}")
    assert api.column("triggers", "name") == ["b"]
    assert [api.sim.secret("sim", name, "keys") for name in ("dev", "new")] == [None, {}]
    links = api.rows("container-registries")[0]["additional_kubernetes_clusters"]
    assert links[-1]["namespace"] == "new"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ncluster: {}", "2: unknown key 'cluster'. Did you mean 'clusters'?"),
        ("- a", "1: expected a map"),
        ("triggers: a", "1: expected a list. For example, triggers: [nightly]"),
        ("functions:\n  a: 0", "2: expected a number of revisions"),
        ("secrets: []\nsecrets: []", "2: 'secrets' is given twice"),
        ("images: {'a:b': crash}", "1: unknown fault 'crash'. Did you mean 'crashes'?"),
        ("images: {a: hangs}", "1: the image 'a' needs a tag"),
        ("registries: {hub: [prod]}", "1: unknown namespace 'prod'"),
        ("clusters: &a {b: *a}", "1: expected a list"),
        ("clusters:\n  a:\n  - b\n  - [c]", "4: expected a single value"),
        ("functions: {a: 1001}", "1: expected a number of revisions"),
        ("functions: {a: }", "1: expected a number of revisions"),
        ("images:\n  a:1: hangs\n  a:2: [x]", "3: unknown fault"),
        ("a: b\nc: d: e", "2: the fixture is not valid YAML"),
        ("\0", " the fixture is not text"),
    ],
)
def test_a_bad_fixture_is_explained_and_creates_nothing(open_api, tmp_path, text, message):
    with pytest.raises(SimulatorError) as raised:
        open_api(text)
    assert f"sim.yaml:{message}" in str(raised.value)
    assert not (tmp_path / "state").exists()


def test_a_missing_fixture_is_an_error(tmp_path):
    with pytest.raises(SimulatorError, match="cannot read the fixture"):
        Simulator(tmp_path / "sim.db", fixture=tmp_path / "sim.yaml")


def test_foreign_and_newer_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("my notes " * 100)
    Simulator(tmp_path / "newer").close()
    for name, sql in ("newer", "PRAGMA user_version = 99"), ("foreign", "CREATE TABLE mine (a)"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.execute(sql)
    reasons = {"text": "not a database", "newer": "newer dectl", "foreign": "another program"}
    for name, reason in reasons.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SimulatorError, match=reason):
            Simulator(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


CREATE_ONE_NAME = """
import pathlib, sys
from werkzeug.test import Client
from dectl.simulator import Simulator
print(Client(Simulator(pathlib.Path(sys.argv[1]))).post(
    "/api/latest/serverless/triggers/schedule?tenant_name=sim",
    headers={"Authorization": "Api-Token sim"},
    json={"name": "a", "config": {"cron_schedule": "1h"}},
).status_code)
"""


@pytest.mark.usefixtures("every_core")
def test_one_of_several_processes_gets_a_name_in_a_new_file(tmp_path):
    command = [sys.executable, "-c", CREATE_ONE_NAME, tmp_path / "sim.db"]
    with ThreadPoolExecutor(3) as pool:
        codes = pool.map(subprocess.check_output, [command] * 3)
    assert sorted(map(int, codes)) == [201, 409, 409]


@pytest.mark.usefixtures("every_core")
def test_one_of_many_threads_gets_a_name(open_api):
    with ThreadPoolExecutor(12) as pool:
        codes = pool.map(lambda api: api.pipeline().status_code, [open_api(""), open_api("")] * 6)
    assert sorted(codes) == [201] + [409] * 11


def test_logins_and_reads_do_not_wait_for_a_writer(open_api, tmp_path):
    open_api("triggers: [a]")
    with closing(sqlite3.connect(tmp_path / "state" / "sim.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        api = open_api("triggers: [a]")
        login = api.post("http://sim/api/token/sim", json={"username": "sim", "password": "sim"})
        assert (login.status_code, api.column("triggers", "name")) == (200, ["a"])


def test_the_server_speaks_tls_and_takes_only_its_own_credentials(tmp_path):
    authority, context, pem = trustme.CA(), ssl.create_default_context(), tmp_path / "both.pem"
    authority.configure_trust(context)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with (
        closing(
            Simulator(tmp_path / "sim.db", credentials=Credentials("robot", "pw", None))
        ) as sim,
        serve(sim, port=0, tls_cert=pem, tls_key=pem) as url,
        httpx.Client(base_url=f"{url}/api/", verify=context, trust_env=False) as client,
    ):
        assert client.post("token/sim", json={"username": "robot", "password": "pw"}).is_success
        refused = client.get("latest/serverless/topics", headers={"Authorization": "Api-Token sim"})
        assert refused.status_code == 401


def test_a_server_that_cannot_start_says_why(api, tmp_path):
    with serve(api.sim, port=0) as url:
        for options, reason in [
            ({"port": httpx.URL(url).port}, "in use"),
            ({"port": 70000}, "not a port"),
            ({"port": 0, "tls_key": tmp_path / "sim.yaml"}, "both"),
            ({"port": 0, "tls_cert": tmp_path / "sim.yaml", "tls_key": tmp_path / "x"}, "PEM"),
        ]:
            with pytest.raises(SimulatorError, match=reason), serve(api.sim, **options):
                pass
