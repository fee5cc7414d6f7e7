"""VAST's own client works with the simulator, over verified TLS."""

import pytest
import trustme
from vastpy import RESTFailure, VASTClient

from dectl.simulator import serve


@pytest.fixture
def connect(api, tmp_path):
    authority, ca_file, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with serve(api.sim, port=0, tls_cert=pem, tls_key=pem) as url:
        address = url.removeprefix("https://")
        yield lambda token: VASTClient(
            address=address, token=token, tenant="sim", cert_file=str(ca_file)
        )["serverless"]


def test_vastpy_lists_and_creates(api, connect):
    vast = connect("sim")
    assert vast.functions.get()["data"] == []
    [registry] = [row for row in vast["container-registries"].get()["data"] if row["name"] == "sim"]
    function = vast.functions.post(
        name="ocr", container_registry_vrn=registry["vrn"], artifact_source="ocr", image_tag="v1"
    )
    vast.triggers.element.post(
        name="scans", config={"source_bucket_name": "scans", "events": ["ObjectCreated:*"]}
    )
    pipeline = vast.pipelines.post(
        name="invoices",
        kubernetes_cluster_vrn="vast:dataengine:kubernetes-clusters:sim",
        namespace="dev",
        manifest=api.manifest(),
    )
    vast.pipeline[pipeline["guid"]].deploy.post()
    api.now += 10
    assert [row["guid"] for row in vast.functions.get(name="ocr")["data"]] == [function["guid"]]
    assert [row["status"] for row in vast.pipelines.get()["data"]] == ["Ready"]


def test_vastpy_is_refused_with_a_wrong_token(connect):
    with pytest.raises(RESTFailure, match="Invalid Api Token"):
        connect("wrong").functions.get()
