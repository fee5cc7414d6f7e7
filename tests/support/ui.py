"""A colleague who uses the Web UI or vastde. Raw HTTP, so none of dectl's client is involved."""

import json
from functools import partial

import httpx

_IMAGE = ("container_registry_vrn", "artifact_source", "image_tag", "is_published")
_EDITABLE = {
    "pipeline": ("kubernetes_cluster_vrn", "namespace"),
    "function": ("default_revision_number",),
    "trigger": ("config", "broker", "topic_name", "source_types", "custom_extensions"),
}


class Ui:
    """Objects are addressed as in dectl: `pipeline/thumbnails`. Bodies are the API's."""

    def __init__(self, app, settle):
        transport = httpx.WSGITransport(app)
        self._client = httpx.Client(transport=transport, base_url="http://sim/api/latest/")
        self._settle = settle

    def request(self, method, path, body=None, **query):
        send = partial(self._client.request, method, f"serverless/{path}", json=body, params=query)
        if (answer := send()).status_code == 401:
            login = self._client.post("token/sim/", json={"username": "sim", "password": "sim"})
            self._client.headers["Authorization"] = f"Bearer {login.json()['access']}"
            answer = send()
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def rows(self, path):
        rows, cursor = [], {}
        while True:
            page = self.request("GET", path, limit=1000, **cursor)
            rows += page["data"]
            if not (page["data"] and page["pagination"]["next_cursor"]):
                return rows
            cursor = {"cursor": page["pagination"]["next_cursor"]}

    def read(self, address):
        """The object as the API lists it, or None."""
        kind, name = address.split("/", 1)
        path = "triggers/all" if kind == "trigger" else f"{kind}s"
        return next((row for row in self.rows(path) if row["name"] == name), None)

    def revisions(self, address):
        """A pipeline's or function's revisions, oldest first."""
        guid = self.read(address)["guid"]
        if address.startswith("function/"):
            rows = self.rows(f"functions/{guid}/revisions")
        else:
            rows = [row for row in self.rows("pipeline-revisions") if row["pipeline_guid"] == guid]
        return sorted(rows, key=lambda row: row["revision_number"])

    def saved(self, address):
        return self.revisions(address)[-1]["manifest"]

    def deployed(self, address):
        """The deployed manifest, or None."""
        newest_first = reversed(self.revisions(address))
        return next((row["manifest"] for row in newest_first if row["deployed"]), None)

    def form(self, address):
        """The body that saves an object as it is."""
        kind, row = address.split("/")[0], self.read(address)
        body = {key: row.get(key) for key in ("name", "description", "tags", *_EDITABLE[kind])}
        if kind == "pipeline":
            body["manifest"] = self.saved(address)
        elif kind == "function":
            latest = self.revisions(address)[-1]
            body |= {key: latest[key] for key in _IMAGE}
        elif "cron_schedule" in row["config"]:
            del body["source_types"]
        if isinstance(body.get("config"), str):
            body["config"] = json.loads(body["config"])
        return body

    def create(self, address, body, *, deploy=True):
        kind, name = address.split("/", 1)
        self.request("POST", _collection(kind, body), body | {"name": name})
        if deploy and kind == "pipeline":
            self.deploy(address)

    def edit(self, address, values=(), *, deploy=True, keep_tags=True):
        """Save with `values` set, by dotted path; a list's item is named or numbered.

        `keep_tags=False` is a vastde update from a file that has no `tags`.
        """
        kind, body = address.split("/")[0], self.form(address)
        for path, value in dict(values).items():
            _set(body, path.split("."), value)
        if not keep_tags:
            del body["tags"]
        self.request("PUT", f"{_collection(kind, body)}/{self.read(address)['guid']}", body)
        if deploy and kind == "pipeline":
            self.deploy(address)

    def deploy(self, address):
        self.request("POST", f"pipeline/{self.read(address)['guid']}/deploy")
        self._settle()

    def delete(self, address):
        self.request("DELETE", f"{address.split('/')[0]}s/{self.read(address)['guid']}")
        self._settle()

    def close(self):
        self._client.close()


def _collection(kind, body):
    if kind != "trigger":
        return f"{kind}s"
    return "triggers/schedule" if "cron_schedule" in body["config"] else "triggers/element"


def _set(node, path, value):
    key, *rest = path
    if isinstance(node, list):
        key = int(key) if key.isdecimal() else [item["name"] for item in node].index(key)
    elif rest and node.get(key) is None:
        node[key] = {}
    if rest:
        _set(node[key], rest, value)
    else:
        node[key] = value
