"""Changes to objects and files: which triggers they fire, and with what event."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from urllib.parse import quote

from dectl.simulator.events.code import Event
from dectl.simulator.events.envelopes import VENDOR, Firing, digest
from dectl.simulator.state.store import Json, Record

MARKER_CREATED = "ObjectRemoved:DeleteMarkerCreated"


class Action(Enum):
    """What was done to an object: its entry in a trigger's `events`, subtype, S3 name and verb."""

    PUT = "ObjectCreated:*", "ElementCreated", "ObjectCreated:Put", "wrote"
    DELETE = "ObjectRemoved:*", "ElementDeleted", "ObjectRemoved:Delete", "deleted"
    TAG = "ObjectTagging:Put", "ElementTagCreated", "ObjectTagging:Put", "tagged"
    UNTAG = "ObjectTagging:Delete", "ElementTagDeleted", "ObjectTagging:Delete", "untagged"

    def __init__(self, setting: str, subtype: str, event_name: str, verb: str) -> None:
        self.setting, self.subtype, self.event_name, self.verb = setting, subtype, event_name, verb


@dataclass(frozen=True)
class Change:
    action: Action
    bucket: str
    key: str
    size: int = 0
    nfs: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    etag: str | None = None
    """None if the object does not exist. Its event then gets a made-up one."""
    event_name: str | None = None
    """The S3 name of the event, if it is not the action's usual one, as for a copy."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """The `x-amz-meta-` and `x-amz-tagging` headers of the request."""
    version_id: str | None = None
    """Set only in a bucket with versioning."""

    @property
    def is_tagging(self) -> bool:
        return self.action in (Action.TAG, Action.UNTAG)

    def why_not(self, trigger: Record) -> str | None:
        """Why an element trigger stays silent, or None if it fires."""
        config, protocols = trigger["config"], trigger["source_types"] or ["S3"]
        if self.bucket != config["source_bucket_name"]:
            return f"it watches the bucket {config['source_bucket_name']!r}, not {self.bucket!r}"
        if self.action.setting not in config["events"]:
            return f"it watches for {', '.join(config['events'])}, not {self.action.setting}"
        if (protocol := "NFS4" if self.nfs else "S3") not in protocols:
            return f"it watches {', '.join(protocols)}, not {protocol}"
        if miss := _why_filtered_out(self.key, config.get("name_filters", {})):
            return f"the key {miss}"
        filters = config.get("tag_filters", {})
        if self.is_tagging and any(filters.values()):
            misses = [_why_filtered_out(tag, filters) for tag in self.tags]
            if all(misses):
                return "; ".join(f"the tag {miss}" for miss in misses) or "there is no tag"
        return None

    def event(self, firing: Firing) -> Event:
        path = f"{self.bucket}/{self.key}"
        attributes = firing.attributes(
            f"Element.{self.action.subtype}",
            elementpath=path,
            elementsourcetype=self._source,
            elementhandle=str(int(digest(16, path), 16)),
            elementparenthandle=str(int(digest(16, path.rpartition("/")[0]), 16)),
        )
        return Event(attributes, {"Records": [self._record(firing, attributes["time"])]})

    def flat_event(self, firing: Firing) -> Event:
        """The event in the form that VAST's page on implementing a pipeline shows.

        Events captured on real clusters have the other form.
        """
        attributes = dict(self.event(firing).attributes)
        attributes["source"] = f"{VENDOR}Element.{firing.trigger['guid']}"
        attributes["partitionkey"] = attributes["elementpath"]
        if self.action is Action.PUT:
            attributes["type"] = f"{VENDOR}Element.ObjectCreated"
        return Event(attributes, {"bucket": self.bucket, "key": self.key})

    @property
    def _source(self) -> str:
        return "vast:nfs4" if self.nfs else "vast:s3"

    def _record(self, firing: Firing, time: str) -> Json:
        request, user = f"0x{firing.serial:012x}", {"principalId": "sim"}
        element = {
            "key": quote(self.key, errors="surrogatepass"),
            "size": self.size,
            "eTag": self.etag or digest(32, self.bucket, self.key, self.size),
        }
        if self.version_id:
            element["versionId"] = self.version_id
        sequencer = {} if self.is_tagging else {"sequencer": f"{firing.serial:020x}"}
        return {
            "eventVersion": "2.2",
            "eventSource": self._source,
            "awsRegion": "sim",
            "eventTime": time,
            "eventName": self.event_name or self.action.event_name,
            "userIdentity": user,
            "requestParameters": {"sourceIPAddress": "192.0.2.1"},
            "responseElements": {"x-amz-request-id": request, "x-amz-id-2": request},
            "s3": {
                "s3SchemaVersion": "1.0",
                "configurationId": firing.origin,
                "bucket": {
                    "name": self.bucket,
                    "ownerIdentity": user,
                    "arn": f"arn:aws:s3:::{self.bucket}",
                },
                "object": element | sequencer,
            },
        }


def _why_filtered_out(text: str, filters: Json) -> str | None:
    for name, verb, test in (
        ("prefixes", "start", text.startswith),
        ("suffixes", "end", text.endswith),
    ):
        if (choices := tuple(filters.get(name, ()))) and not test(choices):
            return f"{text!r} does not {verb} with {' or '.join(map(repr, choices))}"
    return None
