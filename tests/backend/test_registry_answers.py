"""The registry client against answers that a real registry cannot be made to give."""

import hashlib
import json
import os
from contextlib import ExitStack, closing

import pytest
from support.clock import VirtualClock
from support.registry import PASSWORD, USERNAME, image_in, serve, write_login
from werkzeug import Response

from dectl.backend.registry import FoundImage, RegistryAccess, RegistryClient, RegistryError
from dectl.backend.registry.docker_config import DockerConfig, RegistryLogin
from dectl.backend.registry.reference import DOCKER_HUB, Reference

DIGEST = "sha256:" + "a" * 64
MANIFEST = json.dumps({"schemaVersion": 2, "config": {"digest": DIGEST}})


class Scene:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.clock = stack, folder, VirtualClock()
        self.environ = {"DOCKER_CONFIG": str(folder), "PATH": f"{folder}:{os.defpath}"}

    def start(self, answer):
        self.host = serve(self.stack, answer)
        write_login(self.folder, self.host)
        access = RegistryAccess(environ=self.environ, clock=self.clock)
        self.client = self.stack.enter_context(closing(RegistryClient(access)))

    def look_up(self, **options):
        return self.client.look_up(image_in(f"http://{self.host}", "acme/ocr:v1"), **options)

    def configure(self, **config):
        (self.folder / "config.json").write_text(json.dumps(config))

    def helper(self, name, script):
        path = self.folder / f"docker-credential-{name}"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def login(self, host):
        return DockerConfig(self.environ, self.folder).login(host)


@pytest.fixture
def scene(tmp_path):
    with ExitStack() as stack:
        yield Scene(stack, tmp_path)


def present():
    return Response(MANIFEST, headers={"Docker-Content-Digest": DIGEST})


def challenge(text):
    return Response(status=401, headers={"WWW-Authenticate": text})


def test_a_busy_registry_is_given_the_time_that_it_asks_for(scene):
    answers = [present(), Response(status=429, headers={"Retry-After": "7"})]
    scene.start(lambda _: answers.pop())
    started = scene.clock.now()
    assert scene.look_up() == FoundImage(DIGEST)
    assert scene.clock.now() - started == 7


@pytest.mark.parametrize(
    ("status", "headers", "requests", "code"),
    [
        (429, {}, 4, "registry-busy"),
        (429, {"Retry-After": "21600"}, 1, "registry-busy"),
        (412, {}, 1, "registry-answer"),
        (403, {}, 1, "registry-login"),
        (200, {}, 2, "registry-answer"),
    ],
)
def test_an_unclear_answer_is_neither_present_nor_missing(scene, status, headers, requests, code):
    seen = []
    scene.start(lambda request: seen.append(request) or Response("<html>", status, headers))
    with pytest.raises(RegistryError) as raised:
        scene.look_up()
    assert (raised.value.diagnostics[0].code, len(seen)) == (code, requests)


def test_a_digest_that_the_registry_leaves_out_is_computed(scene):
    scene.start(lambda _: Response(MANIFEST))
    assert scene.look_up().digest == f"sha256:{hashlib.sha256(MANIFEST.encode()).hexdigest()}"


def test_the_store_that_a_blob_is_in_gets_no_login(scene):
    logins = []

    def store(request):
        logins.append(request.authorization)
        return Response('{"architecture": "arm64"}')

    moved = {"Location": f"http://{serve(scene.stack, store)}/blob"}

    def registry(request):
        if not request.authorization:
            return challenge('Basic realm="tests"')
        return Response(status=307, headers=moved) if "blobs" in request.path else present()

    scene.start(registry)
    assert scene.look_up(architectures=True).architectures == {"arm64"}
    assert logins == [None]


def test_a_password_follows_no_redirect_of_the_token_service(scene):
    seen = []
    elsewhere = serve(scene.stack, lambda request: seen.append(request) or Response("{}"))

    def registry(request):
        if request.path == "/token":
            return Response(status=307, headers={"Location": f"http://{elsewhere}/token"})
        return challenge(f'Bearer realm="{request.host_url}token"')

    scene.start(registry)
    with pytest.raises(RegistryError, match="gave no token"):
        scene.look_up()
    assert seen == []


@pytest.mark.parametrize("is_identity_token", [False, True])
def test_a_token_is_reused_until_it_expires(scene, is_identity_token):
    issued, valid = [], set()

    def registry(request):
        if request.path == "/token":
            issued.append(request.form.get("refresh_token") or request.authorization.password)
            valid.add(token := f"token{len(issued)}")
            return Response(json.dumps({"access_token": token}))
        if request.authorization and request.authorization.token in valid:
            return present()
        return challenge(f'Bearer realm="{request.host_url}token",scope="repository:a:pull,push"')

    scene.start(registry)
    if is_identity_token:
        scene.configure(auths={scene.host: {"identitytoken": PASSWORD}})
    assert (scene.look_up(), scene.look_up(), issued) == (*[FoundImage(DIGEST)] * 2, [PASSWORD])
    valid.clear()
    assert (scene.look_up(), issued) == (FoundImage(DIGEST), [PASSWORD] * 2)


def test_a_hosts_own_helper_comes_before_the_store_and_the_file(scene):
    scene.helper("own", """printf '{"Username": "%s", "Secret": "from-own"}' "$(cat)" """)
    scene.helper("store", "echo credentials not found in native keychain; exit 1")
    stored = {"username": USERNAME, "password": PASSWORD}
    auths = {"https://a.example.com/v2/": stored, "https://index.docker.io/v1/": stored}
    scene.configure(auths=auths, credsStore="store", credHelpers={"b.example.com": "own"})
    assert scene.login("b.example.com") == RegistryLogin("b.example.com", "from-own")
    assert scene.login("a.example.com") == RegistryLogin(USERNAME, PASSWORD)
    assert scene.login(DOCKER_HUB) == RegistryLogin(USERNAME, PASSWORD)
    assert scene.login("a.example.com:5000") is None


@pytest.mark.parametrize(
    "config",
    [
        f'{{"auths": {PASSWORD}',
        '{"auths": ["a.example.com"]}',
        f'{{"auths": {{"a.example.com": {{"auth": "{PASSWORD}"}}}}}}',
        '{"credsStore": "absent"}',
        '{"credsStore": "broken"}',
    ],
)
def test_a_login_that_cannot_be_read_names_the_file_and_no_password(scene, config):
    scene.helper("broken", f"echo {PASSWORD}; exit 2")
    (scene.folder / "config.json").write_text(config)
    with pytest.raises(RegistryError) as raised:
        scene.login("a.example.com")
    assert raised.value.diagnostics[0].location.file == str(scene.folder / "config.json")
    assert PASSWORD not in repr(raised.value.diagnostics)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_config_that_was_saved_on_windows_is_read(scene, encoding):
    config = {"auths": {"a.example.com": {"username": USERNAME, "password": PASSWORD}}}
    (scene.folder / "config.json").write_text(json.dumps(config) + "\r\n", encoding=encoding)
    assert scene.login("a.example.com") == RegistryLogin(USERNAME, PASSWORD)


def test_a_name_is_read_as_docker_reads_it():
    image = image_in("docker.io", f"python:3.12@{DIGEST}")
    assert Reference.of(image) == ("https", DOCKER_HUB, "library/python", DIGEST)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("http://a.example.com", "ocr:v1"),
        ("a.example.com", "../ocr:v1"),
        ("a.example.com", "ocr:v1?x"),
        (f"user:{PASSWORD}@a.example.com", "ocr:v1"),
    ],
)
def test_an_unsafe_name_is_refused(address, name):
    with pytest.raises(RegistryError) as raised:
        Reference.of(image_in(address, name))
    assert PASSWORD not in str(raised.value)
