"""Whatever is sent to the S3 server comes back the same, before and after a restart."""

import random
from contextlib import closing, contextmanager
from urllib.parse import quote, urlencode

import boto3
import httpx
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from dectl.simulator import SimulatorError
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.envelopes import Firing
from dectl.simulator.events.kept_buckets import kept_buckets
from dectl.simulator.state.database import Database

KEYS = ["a", "in/é 1+1.pdf", " %41?x "]
BODIES = [b"", b"key=a&file=b", b"--x\r\n\r\n--x--\r\n", b"\x1f\x8b\xff\0", b"5\r\nhello\r\n0\r\n"]
CONTENT_TYPES = [
    "application/x-www-form-urlencoded",
    "multipart/form-data; boundary=x",
    "multipart/form-data",
    "application/json",
    "application/cbor",
    "text/plain",
    "text/html; charset=latin-1",
]
METADATA_NAMES = ["page_count", "page-count", "Is_Public", "a.b", "_", "c++", "content-type"]
TAG_NAMES = ["kind", "aws_region", "a b", "é/+="]
VALUES = ["3", "", "a  b", "x=1+2/@", "TRUE"]
PLACE = {"Bucket": "scans", "Key": "a"}
TRIGGER = {
    "name": "t",
    "guid": "g",
    "custom_extensions": {},
    "broker": {"name": "b", "type": "Internal"},
    "topic_name": "t",
}


def client(url):
    keys = {"aws_access_key_id": "any", "aws_secret_access_key": "thing"}
    config = Config(proxies={}, retries={"total_max_attempts": 1})
    return boto3.client("s3", "us-east-1", endpoint_url=url, config=config, **keys)


def some(chance, names, values=VALUES):
    return {name: chance.choice(values) for name in chance.sample(names, chance.randrange(4))}


def tag_set(tags):
    return {"TagSet": [{"Key": name, "Value": value} for name, value in tags.items()]}


class Model:
    """What S3 would hold: each key's versions by id, oldest first. None is a delete marker."""

    def __init__(self, seed):
        self.chance, self.versioning = random.Random(seed), None
        self.versions = {key: {} for key in KEYS}

    @contextmanager
    def connected(self, database):
        with kept_buckets(database) as buckets, httpx.Client(trust_env=False) as self.http:
            buckets.create("scans")
            self.url, self.s3 = buckets.url, client(buckets.url)
            yield

    def set_versioning(self, status):
        self.s3.put_bucket_versioning(Bucket="scans", VersioningConfiguration={"Status": status})
        self.versioning = status

    def step(self):
        key = self.chance.choice(KEYS)
        steps = [self.put, self.put_by_http, self.put_in_parts, self.delete]
        if self.versions[key]:
            steps += [self.delete_version]
        if self.current(key):
            steps += [self.copy, self.tag, self.tag]
        self.chance.choice(steps)(key)

    def current(self, key):
        return [None, *self.versions[key].values()][-1]

    def add(self, key, version, sent):
        assert (version not in (None, "null")) == (self.versioning == "Enabled")
        self.versions[key].pop(version or "null", None)
        self.versions[key][version or "null"] = sent

    def new_object(self):
        chance = self.chance
        sent = {
            "body": chance.choice([*BODIES, chance.randbytes(300)]),
            "type": chance.choice(CONTENT_TYPES),
            "metadata": some(chance, METADATA_NAMES),
            "tags": some(chance, TAG_NAMES),
        }
        options = {"ContentType": sent["type"], "Metadata": sent["metadata"]}
        return sent, options | {"Tagging": urlencode(sent["tags"])}

    def put(self, key):
        sent, options = self.new_object()
        answer = self.s3.put_object(Bucket="scans", Key=key, Body=sent["body"], **options)
        self.add(key, answer.get("VersionId"), sent)

    def put_by_http(self, key):
        sent, options = self.new_object()
        headers = {f"x-amz-meta-{name}": value for name, value in sent["metadata"].items()}
        headers |= {"Content-Type": sent["type"], "x-amz-tagging": options["Tagging"]}
        content = self.chance.choice([sent["body"], iter([sent["body"]])])
        answer = self.http.put(f"{self.url}/scans/{quote(key)}", content=content, headers=headers)
        self.add(key, answer.raise_for_status().headers.get("x-amz-version-id"), sent)

    def put_in_parts(self, key):
        sent, options = self.new_object()
        upload = {"Bucket": "scans", "Key": key}
        upload["UploadId"] = self.s3.create_multipart_upload(**upload, **options)["UploadId"]
        etag = self.s3.upload_part(**upload, PartNumber=1, Body=sent["body"])["ETag"]
        parts = {"Parts": [{"PartNumber": 1, "ETag": etag}]}
        answer = self.s3.complete_multipart_upload(**upload, MultipartUpload=parts)
        self.add(key, answer.get("VersionId"), sent)

    def copy(self, key):
        target, copied, options = self.chance.choice(KEYS), dict(self.current(key)), {}
        if target == key or self.chance.random() < 0.5:
            sent, options = self.new_object()
            options["MetadataDirective"] = "REPLACE"
            del options["Tagging"]
            copied |= {"type": sent["type"], "metadata": sent["metadata"]}
        source = {"Bucket": "scans", "Key": key}
        answer = self.s3.copy_object(Bucket="scans", Key=target, CopySource=source, **options)
        self.add(target, answer.get("VersionId"), copied)

    def tag(self, key):
        tags = self.current(key)["tags"] = some(self.chance, TAG_NAMES, [*VALUES, " padded "])
        self.s3.put_object_tagging(Bucket="scans", Key=key, Tagging=tag_set(tags))

    def delete(self, key):
        answer = self.s3.delete_object(Bucket="scans", Key=key)
        if self.versioning:
            self.add(key, answer["VersionId"], None)
        else:
            self.versions[key].clear()

    def delete_version(self, key):
        version = self.chance.choice(list(self.versions[key]))
        self.s3.delete_objects(
            Bucket="scans", Delete={"Objects": [{"Key": key, "VersionId": version}]}
        )
        del self.versions[key][version]

    def check(self):
        assert self.s3.get_bucket_versioning(Bucket="scans").get("Status") == self.versioning
        listing = self.s3.list_object_versions(Bucket="scans")
        assert {
            (listed["Key"], listed["VersionId"], kind == "DeleteMarkers", listed["IsLatest"])
            for kind in ("Versions", "DeleteMarkers")
            for listed in listing.get(kind, ())
        } == {
            (key, version, sent is None, version == list(versions)[-1])
            for key, versions in self.versions.items()
            for version, sent in versions.items()
        }
        for key, versions in self.versions.items():
            for version, sent in versions.items():
                if sent:
                    self.check_version(key, version, sent)
            answer = self.http.get(f"{self.url}/scans/{quote(key)}")
            if sent := self.current(key):
                assert (answer.content, answer.headers["content-type"]) == (
                    sent["body"],
                    sent["type"],
                )
                for name, value in sent["metadata"].items():
                    assert answer.headers[f"x-amz-meta-{name}"] == value
            else:
                assert answer.status_code == 404

    def check_version(self, key, version, sent):
        place = {"Bucket": "scans", "Key": key, "VersionId": version}
        answer, tags = self.s3.get_object(**place), self.s3.get_object_tagging(**place)["TagSet"]
        assert {
            "body": answer["Body"].read(),
            "type": answer["ContentType"],
            "metadata": answer["Metadata"],
            "tags": {tag["Key"]: tag["Value"] for tag in tags},
        } == sent | {"metadata": {name.lower(): text for name, text in sent["metadata"].items()}}


@pytest.mark.parametrize("seed", range(3))
def test_what_was_sent_comes_back(seed, tmp_path):
    model = Model(seed)
    for versioning in (None, "Enabled", "Suspended", None):
        with closing(Database(tmp_path / "state.db")) as database, model.connected(database):
            model.check()
            if versioning:
                model.set_versioning(versioning)
            for _ in range(15):
                model.step()
                if not model.versioning:
                    model.check()
            model.check()


@pytest.fixture
def buckets():
    with Buckets() as opened:
        opened.create("scans")
        yield opened


def test_events_name_the_version_that_changed(buckets):
    s3 = client(buckets.url)
    s3.put_object(Bucket="scans", Key="before", Body=b"")
    s3.put_bucket_versioning(Bucket="scans", VersioningConfiguration={"Status": "Enabled"})
    old, new = (s3.put_object(**PLACE, Body=body)["VersionId"] for body in (b"1", b"22"))
    s3.put_object_tagging(**PLACE, VersionId=old, Tagging=tag_set({}))
    s3.delete_object(**PLACE, VersionId=old)
    s3.delete_object(**PLACE, VersionId=old)
    marker = s3.delete_object(**PLACE)["VersionId"]
    both = [{"Key": "a", "VersionId": version} for version in (marker, new)]
    s3.delete_objects(Bucket="scans", Delete={"Objects": both})
    changes = [*buckets.take(), buckets.put("scans", "a", b"333"), buckets.delete("scans", "a")]
    listing = s3.list_object_versions(Bucket="scans", Prefix="a")
    records = [change.event(Firing(TRIGGER, 1, 0)).data["Records"][0] for change in changes]
    assert [
        (record["eventName"], element["size"], element.get("versionId"))
        for record in records
        for element in [record["s3"]["object"]]
    ] == [
        ("ObjectCreated:Put", 0, None),
        ("ObjectCreated:Put", 1, old),
        ("ObjectCreated:Put", 2, new),
        ("ObjectTagging:Put", 1, old),
        ("ObjectRemoved:Delete", 1, old),
        ("ObjectRemoved:DeleteMarkerCreated", 2, marker),
        ("ObjectRemoved:Delete", 0, marker),
        ("ObjectRemoved:Delete", 2, new),
        ("ObjectCreated:Put", 3, listing["Versions"][0]["VersionId"]),
        ("ObjectRemoved:DeleteMarkerCreated", 3, listing["DeleteMarkers"][0]["VersionId"]),
    ]


def test_an_upload_with_bad_tags_leaves_the_object_alone(buckets):
    s3 = client(buckets.url)
    buckets.put("scans", "a", b"old")
    for tags in ("aws:own=1", "a=%3C", "&".join(f"{number}=1" for number in range(11))):
        with pytest.raises(ClientError, match=r"InvalidTag|BadRequest"):
            s3.put_object(**PLACE, Body=b"new", Tagging=tags)
    broken = httpx.put(f"{buckets.url}/scans/a?tagging", content=b"<Tag", trust_env=False)
    assert (broken.status_code, buckets.get("scans", "a").content) == (400, b"old")


def test_metadata_from_dectl_or_a_form_reaches_clients(buckets):
    s3 = client(buckets.url)
    buckets.put("scans", "a", b"", metadata={"Page_Count": "3", "by": "猫"}, content_type="a/b")
    head = s3.head_object(**PLACE)
    assert head["ContentType"] == "a/b"
    assert head["Metadata"] == {"page_count": "3", "by": "=?UTF-8?B?54yr?="}
    buckets.tag("scans", "a", {"stale": "yes"})
    fields = {"key": "a", "x-amz-meta-is_public": "true"}
    httpx.post(f"{buckets.url}/scans", data=fields, files={"file": b"1"}, trust_env=False)
    stored = buckets.get("scans", "a")
    assert (stored.content, stored.metadata, stored.tags) == (b"1", {"is_public": "true"}, {})
    with pytest.raises(SimulatorError, match="'page count'"):
        buckets.put("scans", "a", b"", metadata={"page count": "3"})
