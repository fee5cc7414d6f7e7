"""Buckets as an S3 client sees them, and the changes that are seen of it."""

import hashlib
import socket
from urllib.parse import urlsplit

import boto3
import httpx
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from dectl.simulator import SimulatorError
from dectl.simulator.events import buckets as module
from dectl.simulator.events.buckets import Buckets

ODD_KEYS = ["a b", "é/猫.jpg", "1+1", "100%", "%41", "a?b#c&d", "dir/", "a//b", "/lead", "<x>"]


def client(url, region="us-east-1"):
    keys = {"aws_access_key_id": "any", "aws_secret_access_key": "thing"}
    return boto3.client("s3", region, endpoint_url=url, config=Config(proxies={}), **keys)


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def buckets():
    with Buckets() as opened:
        opened.create("scans")
        yield opened


def seen(buckets):
    return [(each.action.verb, each.key, each.size, each.etag) for each in buckets.take()]


def test_odd_keys_are_seen_as_they_were_written(buckets):
    s3 = client(buckets.url, "eu-west-1")
    for key in ODD_KEYS:
        s3.put_object(Bucket="scans", Key=key, Body=b"abc")
    assert buckets.keys("scans") == sorted(ODD_KEYS)
    s3.delete_objects(Bucket="scans", Delete={"Objects": [{"Key": k} for k in [*ODD_KEYS, "no"]]})
    assert seen(buckets) == [
        (verb, key, 3, md5(b"abc")) for verb in ("wrote", "deleted") for key in ODD_KEYS
    ]


def test_each_way_of_writing_is_one_change_with_the_true_size_and_etag(buckets):
    s3, url = client(buckets.url), buckets.url
    s3.put_object(Bucket="scans", Key="put", Body=b"1", Tagging="a=b")
    s3.copy_object(Bucket="scans", Key="copy", CopySource="scans/put")
    upload = {"Bucket": "scans", "Key": "parts"}
    upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
    part = {"PartNumber": 1, "ETag": s3.upload_part(**upload, PartNumber=1, Body=b"22")["ETag"]}
    s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": [part]})
    form = s3.generate_presigned_post("scans", "form")
    with httpx.Client(trust_env=False) as http:
        http.post(form["url"], data=form["fields"], files={"file": b"333"})
        http.put(f"{url}/hosted", content=iter([b"44", b"44"]), headers={"Host": "scans.s3.test"})
    changes = buckets.take()
    assert [(each.event_name.split(":")[1], each.key, each.size) for each in changes] == [
        ("Put", "put", 1),
        ("Copy", "copy", 1),
        ("CompleteMultipartUpload", "parts", 2),
        ("Post", "form", 3),
        ("Put", "hosted", 4),
    ]
    for each in changes:
        head = s3.head_object(Bucket="scans", Key=each.key)
        assert (head["ETag"], head["ContentLength"]) == (f'"{each.etag}"', each.size)
    place = {"Bucket": "scans", "Key": "put"}
    s3.put_object_tagging(**place, Tagging={"TagSet": [{"Key": "ok", "Value": "yes"}]})
    s3.delete_object_tagging(**place)
    s3.delete_object(**place)
    assert [(each.action.verb, each.tags, each.etag) for each in buckets.take()] == [
        ("tagged", {"ok": "yes"}, md5(b"1")),
        ("untagged", {"ok": "yes"}, md5(b"1")),
        ("deleted", {}, md5(b"1")),
    ]


def test_a_form_upload_keeps_its_tags(buckets):
    tagging = "<Tagging><TagSet><Tag><Key>a b</Key><Value>é</Value></Tag></TagSet></Tagging>"
    with httpx.Client(base_url=buckets.url, trust_env=False) as http:
        for key, xml, status in (("good", tagging, 204), ("bad", "a=b", 400)):
            sent = http.post("/scans", data={"key": key, "tagging": xml}, files={"file": b"333"})
            assert sent.status_code == status
    assert buckets.get("scans", "good").tags == {"a b": "é"}
    assert seen(buckets) == [("wrote", "good", 3, md5(b"333"))]


def test_what_fails_or_is_cut_short_changes_nothing(buckets):
    s3 = client(buckets.url)
    buckets.put("scans", "there", b"1")
    for request in (
        lambda: s3.put_object(Bucket="missing", Key="a"),
        lambda: s3.put_object(Bucket="scans", Key="there", IfNoneMatch="*"),
        lambda: s3.copy_object(Bucket="scans", Key="a", CopySource="scans/missing"),
        lambda: s3.put_object_tagging(Bucket="scans", Key="a", Tagging={"TagSet": []}),
        lambda: s3.delete_object_tagging(Bucket="scans", Key="a"),
    ):
        with pytest.raises(ClientError, match=r"NoSuch|Precondition"):
            request()
    address = urlsplit(buckets.url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(b"PUT /scans/a HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nabc")
        connection.shutdown(socket.SHUT_WR)
        assert b" 400 " in connection.recv(100)
    assert (buckets.take(), buckets.keys("scans")) == ([], ["there"])


def test_clients_see_what_dectl_stored_and_nothing_of_other_buckets(buckets):
    buckets.put("scans", "a.json", b"{}")
    buckets.tag("scans", "a.json", {"a": "b"})
    buckets.put("scans", "huge", size=10**11)
    s3 = client(buckets.function_url)
    answer = s3.get_object(Bucket="scans", Key="a.json")
    assert (answer["Body"].read(), answer["ContentType"]) == (b"{}", "application/json")
    assert answer["TagCount"] == 1
    buckets.put("scans", "small", size=3)
    assert s3.get_object(Bucket="scans", Key="small")["Body"].read() == b"\0\0\0"
    assert s3.head_object(Bucket="scans", Key="huge")["ContentLength"] == 10**11
    with Buckets() as other:
        assert client(other.url).list_buckets()["Buckets"] == []
    s3.delete_object(Bucket="scans", Key="small")
    assert (buckets.take(), [each.key for each in buckets.take_written()]) == ([], ["small"])
    buckets.reset()
    assert s3.list_buckets()["Buckets"] == []


def test_without_the_extra_only_s3_clients_are_refused(buckets, monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    buckets.put("scans", "a", b"1")
    assert buckets.get("scans", "a").content == b"1"
    with pytest.raises(SimulatorError, match=r"pip install .*\[runtime\]"):
        buckets.prepare()
    with pytest.raises(ClientError, match=r"pip install .*\[runtime\]"):
        client(buckets.function_url).list_buckets()


def test_an_object_given_by_size_has_the_etag_of_its_bytes(buckets):
    assert buckets.put("scans", "small", size=1000).etag == md5(bytes(1000))
    parts = [bytes(16 * 2**20), bytes(5)]
    digests = b"".join(bytes.fromhex(md5(part)) for part in parts)
    assert buckets.put("scans", "large", size=sum(map(len, parts))).etag == f"{md5(digests)}-2"


def test_an_upload_without_keys_can_be_repeated(buckets):
    for content in (b"1", b"22"):
        httpx.put(f"{buckets.url}/scans/a", content=content, trust_env=False).raise_for_status()
    assert [change.size for change in buckets.take()] == [1, 2]
