"""The registry client against Debian's registry."""

from contextlib import closing

import pytest
from support.registry import PASSWORD, Registry, image_in, write_login

from dectl.backend.parallel import in_parallel
from dectl.backend.registry import (
    FoundImage,
    LoginRefused,
    RegistryAccess,
    RegistryClient,
    RegistryError,
)


@pytest.fixture(scope="module", params=["open", "htpasswd", "token"])
def registry(request, tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry"), request.param) as registry:
        yield registry


with_a_login = pytest.mark.parametrize("registry", ["htpasswd", "token"], indirect=True)


def client_of(registry, **access):
    defaults = {"environ": registry.environ, "ca_file": registry.ca_file}
    return closing(RegistryClient(RegistryAccess(**defaults | access)))


@pytest.mark.parametrize(
    ("pushed", "found"),
    [
        (["arm64"], {"arm64"}),
        ([""], set()),
        (["amd64", "arm64", "unknown"], {"amd64", "arm64"}),
    ],
)
def test_an_image_has_its_digest_and_architectures(registry, pushed, found):
    digest = registry.push("acme/ocr:v1", *pushed)
    with client_of(registry) as client:
        assert client.look_up(image_in(registry.host, "acme/ocr:v1")) == FoundImage(digest)
        image = client.look_up(image_in(registry.url, "acme/ocr:v1"), architectures=True)
        assert image == FoundImage(digest, frozenset(found))
        assert client.look_up(image_in(registry.host, "acme/ocr:v2")) is None
        assert client.look_up(image_in(registry.host, "acme/other:v1"), architectures=True) is None


def test_presence_costs_one_request_once_logged_in(registry):
    registry.push("acme/ocr:v1")
    requests = []
    with client_of(registry, trace=requests.append) as client:
        client.look_up(image_in(registry.host, "acme/ocr:v0"))
        requests.clear()
        in_parallel(
            client.look_up, [image_in(registry.host, f"acme/ocr:v{n}") for n in range(1, 6)]
        )
    assert [line.split()[0] for line in requests] == ["HEAD"] * 5


@with_a_login
def test_a_wrong_password_is_sent_once(registry, tmp_path):
    write_login(tmp_path, registry.host, "not-the-password")
    requests = []
    environ = {"DOCKER_CONFIG": str(tmp_path)}
    with client_of(registry, environ=environ, trace=requests.append) as client:
        for name in ("one", "two"):
            with pytest.raises(LoginRefused, match="refused the login of builder"):
                client.look_up(image_in(registry.host, f"acme/{name}:v1"))
    assert len(requests) == 2  # the challenge, and the one try


@with_a_login
def test_the_login_of_another_host_is_not_used(registry, tmp_path):
    write_login(tmp_path, "127.0.0.1", PASSWORD)
    with (
        client_of(registry, environ={"DOCKER_CONFIG": str(tmp_path)}) as client,
        pytest.raises(LoginRefused, match="has none"),
    ):
        client.look_up(image_in(registry.host, "acme/ocr:v1"))


@with_a_login
def test_a_private_ca_is_trusted_only_where_it_is_given(registry, tmp_path):
    write_login(tmp_path, registry.host)
    access = {"environ": {"DOCKER_CONFIG": str(tmp_path)}, "ca_file": None}
    image = image_in(registry.host, "acme/none:v1")
    with client_of(registry, **access) as client, pytest.raises(RegistryError, match="not trusted"):
        client.look_up(image)
    (tmp_path / "certs.d").mkdir()
    (tmp_path / "certs.d" / registry.host).symlink_to(registry.ca_file.parent)
    with client_of(registry, **access) as client:
        assert client.look_up(image) is None
