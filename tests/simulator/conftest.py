"""A simulator on a virtual clock, driven with raw requests."""

from dataclasses import replace

import httpx
import pytest

from dectl.simulator import Settings, Simulator, Switch

FIXTURE = """
clusters: {east: [media]}
registries: {hub: [east/media]}
images: {"ocr:bad": crashes, "ocr:slow": hangs, "ocr:gone": missing}
"""


class Api(httpx.Client):
    """An HTTP client with short ways to write the usual bodies."""

    def __init__(self, state, fixture=None):
        self.now = 1_800_000_000.0
        self.answered = []
        self.sim = Simulator(
            state,
            fixture=fixture,
            settings=Settings(rollout_seconds=10),
            now=lambda: self.now,
            on_request=self.answered.append,
        )
        super().__init__(
            transport=httpx.WSGITransport(self.sim),
            base_url="http://sim/api/latest/serverless/",
            headers={"Authorization": "Api-Token sim", "X-Tenant-Name": "sim"},
        )

    def flip(self, *names):
        self.sim.settings = replace(self.sim.settings, switches=frozenset(map(Switch, names)))

    def read(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def rows(self, path, **params):
        return self.read(path, **params)["data"]

    def column(self, path, field, **params):
        return [row[field] for row in self.rows(path, **params)]

    def function(self, guid=None, **fields):
        body = {
            "name": "ocr",
            "container_registry_vrn": "vast:dataengine:container-registries:sim",
            "artifact_source": "ocr",
            "image_tag": "v1",
        }
        return self._write("functions", guid, body | fields)

    def trigger(self, guid=None, kind="element", **fields):
        config = {"source_bucket_name": "scans", "events": ["ObjectCreated:*"]}
        return self._write(f"triggers/{kind}", guid, {"name": "scans", "config": config} | fields)

    def pipeline(self, guid=None, **fields):
        body = {
            "name": "invoices",
            "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
            "namespace": "dev",
        }
        return self._write("pipelines", guid, body | fields)

    def secret(self, method="POST", **fields):
        body = {
            "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
            "namespace": "dev",
            "secret_name": "keys",
        }
        return self.request(method, "kubernetes-secrets", json=body | fields)

    def manifest(self, **deployment):
        return {
            "triggers": [{"name": "scans", "vrn": "vast:dataengine:triggers:scans"}],
            "function_deployments": [
                {"name": "ocr", "function_vrn": "vast:dataengine:functions:ocr"} | deployment
            ],
            "links": [{"source": ["scans"], "destination": ["ocr"]}],
        }

    def saved(self):
        return self.rows("pipeline-revisions")[-1]["manifest"]

    def deploy(self, guid, wait=10):
        response = self.post(f"pipeline/{guid}/deploy")
        self.now += wait
        return response

    def status(self, guid):
        pipeline = self.read(f"pipelines/{guid}")
        return pipeline["status"], pipeline["reason"]

    def _write(self, path, guid, body):
        return self.put(f"{path}/{guid}", json=body) if guid else self.post(path, json=body)


@pytest.fixture
def open_api(tmp_path):
    """Opens the test's state file with a fixture of the given text."""
    opened = []

    def open_with(text):
        (tmp_path / "sim.yaml").write_text(text, encoding="utf-8")
        opened.append(Api(tmp_path / "state" / "sim.db", tmp_path / "sim.yaml"))
        return opened[-1]

    yield open_with
    for api in opened:
        api.sim.close()


@pytest.fixture
def api(open_api):
    return open_api(FIXTURE)


@pytest.fixture
def function(api):
    return api.function().json()["guid"]


@pytest.fixture
def trigger(api):
    return api.trigger().json()["guid"]


@pytest.fixture
def draft(api, function, trigger):
    return api.pipeline(manifest=api.manifest()).json()["guid"]


@pytest.fixture
def ready(api, draft):
    api.deploy(draft).raise_for_status()
    return draft
