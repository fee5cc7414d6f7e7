"""What a route's handler works with, and the rules that all kinds of object share."""

import random
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from dectl.simulator.errors import Refusal
from dectl.simulator.settings import TENANT, Settings, Switch
from dectl.simulator.state.store import Json, Kind, Record, Store

TENANT_GUID = str(uuid.uuid5(uuid.NAMESPACE_DNS, TENANT))
USER = {"id": "1000", "id_type": "vid", "name": "sim"}
ROOT = {"id": "4294967295", "id_type": "vid", "name": "root"}
_LONGEST_TAG = 128
COLLEAGUE_TAG = "sim:colleague"
"""The simulator has one user, so this tag stands for "made by another"."""


@dataclass(frozen=True)
class Call:
    """One request, inside its transaction, at one instant."""

    store: Store
    settings: Settings
    now: float
    body: Json = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    owner: Mapping[str, str] = field(default_factory=USER.copy)

    def on(self, switch: Switch) -> bool:
        return switch in self.settings.switches

    def hides(self, record: Record) -> bool:
        tags = record.fields.get("tags") or ()
        return self.on(Switch.COLLEAGUES_OBJECTS_HIDDEN) and COLLEAGUE_TAG in tags

    def get(self, kind: Kind, **columns: object) -> Record:
        """The object that a path names, or a 404."""
        if (record := self.store.find(kind, **columns)) and not self.hides(record):
            return record
        raise Refusal(404, f"{kind.noun} not found")

    def referenced(self, kind: Kind, vrn: str) -> Record:
        """The object that a body names, or a 400."""
        if record := self.store.find(kind, vrn=vrn):
            return record
        raise Refusal(400, f"{kind.noun} with VRN {vrn} not found")

    def create(self, kind: Kind, name: str, /, **fields: Any) -> Record:
        """Store an object under a name that must be free."""
        self._check_tags(fields)
        vrn = kind.vrn(name)
        if self.store.find(kind, vrn=vrn):
            raise Refusal(409, f"{kind.noun} with name {name} already exists")
        return self.store.add(Record(kind, self._common(name, vrn) | fields))

    def create_revision(self, kind: Kind, parent: Record, /, **fields: Any) -> Record:
        """Store a new revision, whose number is the parent's `last_revision_number`."""
        number = parent["last_revision_number"]
        common = self._common(parent["name"], kind.vrn(f"{parent['name']}/{number}"))
        fields = common | {"revision_number": number} | fields
        return self.store.add(Record(kind, fields, parent=parent["guid"]))

    def update(self, record: Record, /, **fields: Any) -> Record:
        """Store a change; `updated_at` moves even if the clock has not."""
        self._check_tags(fields)
        next_tick = datetime.fromisoformat(record["updated_at"]) + timedelta(microseconds=1)
        updated_at = timestamp(max(self.now, next_tick.timestamp()))
        return self.store.save(record.having(**fields, updated_at=updated_at))

    def refuse_changes(self, record: Record, *immutable: str) -> None:
        for name in immutable:
            if self.body.get(name) not in (None, record[name]):
                raise Refusal(400, f"{record.kind.noun} {name} cannot be changed")

    def _check_tags(self, fields: Json) -> None:
        longest = max(map(len, fields.get("tags") or ()), default=0)
        if self.on(Switch.LONG_TAGS_REFUSED) and longest > _LONGEST_TAG:
            raise Refusal(422, f"A tag may have at most {_LONGEST_TAG} characters")

    def _common(self, name: str, vrn: str) -> Json:
        return {
            "name": name,
            "description": None,
            "tags": None,
            # Guids are the same on every new cluster, since events carry their trigger's guid.
            "guid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{vrn}#{self.store.count('made', vrn)}")),
            "tenant_guid": TENANT_GUID,
            "id": random.randrange(7 * 10**18, 8 * 10**18),
            "vrn": vrn,
            "owner": self.owner,
            "created_at": timestamp(self.now),
            "updated_at": timestamp(self.now),
        }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def labels(body: Json) -> Json:
    """The description and tags that a whole-object write leaves: what it omits is cleared."""
    return {"description": body.get("description"), "tags": body.get("tags") or None}


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value
