"""Logins, paths, paging and the request log."""

import pytest

LOGIN = {"username": "sim", "password": "sim"}


def call_with(api, authorization, **headers):
    api.headers = {"Authorization": authorization, **headers}
    response = api.get("pipelines")
    return response.status_code, response.json().get("detail")


@pytest.mark.parametrize("path", ["token/sim", "latest/token/sim/"])
@pytest.mark.parametrize("encoding", ["json", "data"])
def test_a_tenant_login_expires_and_is_refreshed(api, path, encoding):
    tokens = api.post(f"http://sim/api/{path}", **{encoding: LOGIN}).json()
    assert call_with(api, f"Bearer {tokens['access']}") == (200, None)
    assert call_with(api, f"Bearer {tokens['refresh']}")[0] == 401
    api.now += 3600
    assert call_with(api, f"Bearer {tokens['access']}")[0] == 401
    refresh = {"url": "http://sim/api/token/refresh/", "json": {"refresh": tokens["refresh"]}}
    assert call_with(api, f"Bearer {api.post(**refresh).json()['access']}") == (200, None)
    api.now += 24 * 3600
    assert api.post(**refresh).status_code == 401


def test_a_generic_login_must_name_the_tenant_on_every_call(api):
    bearer = f"Bearer {api.post('http://sim/api/token/', json=LOGIN).json()['access']}"
    assert call_with(api, bearer) == (400, "No tenant was provided in request")
    assert call_with(api, bearer, **{"X-Tenant-Name": "sim"}) == (200, None)
    assert call_with(api, bearer, **{"X-Tenant-Name": "other"})[0] == 403


def test_wrong_credentials_are_refused(api):
    assert call_with(api, "") == (401, "Authentication credentials were not provided")
    assert call_with(api, "Api-Token nope") == (401, "Invalid Api Token")
    assert api.post("http://sim/api/token/sim", json=LOGIN | {"password": "é"}).status_code == 401
    assert api.post("http://sim/api/token/other", json=LOGIN).status_code == 401


def test_requests_are_logged_without_their_bodies(api):
    api.post("http://sim/api/token/sim", json=LOGIN)
    response = api.get("http://sim/api/latest/dataengine/pipelines/?limit=1")
    api.post("functions", json={})
    assert response.headers["Date"] == "Fri, 15 Jan 2027 08:00:00 GMT"
    assert [str(request) for request in api.answered] == [
        "POST token/sim -> 200",
        "GET pipelines?limit=1 -> 200",
        "POST functions -> 422",
    ]


def test_cursors_survive_deletes_and_go_both_ways(api):
    guids = [api.function(name=name).json()["guid"] for name in "abcde"]
    first = api.read("functions", limit=2)
    api.delete(f"functions/{guids[0]}")
    second = api.read("functions", limit=2, cursor=first["pagination"]["next_cursor"])
    assert [row["name"] for row in second["data"]] == ["c", "d"]
    assert api.column("functions", "name", cursor=second["pagination"]["previous_cursor"]) == ["b"]
    assert api.column("functions", "name", order_by="desc", limit=2) == ["e", "d"]
    cursor = first["pagination"]["next_cursor"]
    assert api.get("function-revisions", params={"is_latest": True, "cursor": cursor}).is_error


def test_pages_hold_100_rows_unless_asked_and_never_more_than_the_maximum(open_api):
    api = open_api("functions: {a: 1000, b: 1}")
    assert len(api.rows("function-revisions")) == 100
    assert len(api.rows("function-revisions", limit=5000)) == 1000


def test_time_filters_take_microseconds(api, function):
    api.now += 2
    api.function(name="later")
    assert api.column("functions", "name", created_after=1_800_000_001 * 10**6) == ["later"]


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=x", "cursor=x", "order_by=up", f"created_after={10**30}"]
)
def test_bad_parameters_are_refused(api, query):
    assert api.get(f"pipelines?{query}").status_code == 422


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", rb'{"name": "\ud800"}'])
def test_bad_bodies_are_refused(api, body):
    assert api.post("pipelines", content=body).status_code == 422
