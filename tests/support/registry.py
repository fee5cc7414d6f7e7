"""Debian's container registry on loopback, and small images to put in it.

    with Registry(tmp_path, "token") as registry:
        registry.push("acme/ocr:v1")
        world.environ |= registry.environ

`docker-registry` must be on the PATH, so only the tests in tests/building use this.
"""

import base64
import gzip
import hashlib
import json
import re
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack
from urllib.parse import urljoin

import httpx
import trustme
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from dectl.model.files.build import image_target

USERNAME, PASSWORD = "builder", "horse-battery-staple"
_BCRYPT = "$2b$04$yFhBMHdjW.6OtHihquMFKuJSspox/GE66J0F31yYNkpnFXERChsxC"  # of PASSWORD
_OCI = "application/vnd.oci.image"


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on the PATH; see `make registry` in docs/architecture.md"
    return path


def image_in(address, name):
    """The image REPOSITORY:TAG in the registry at this address, as the client takes it."""
    repository, _, tag = name.partition(":")
    return image_target(address, {"artifact_source": repository, "image_tag": tag})


def write_login(folder, host, password=PASSWORD):
    """Write the config.json that `docker login` would."""
    folder.mkdir(parents=True, exist_ok=True)
    auth = base64.b64encode(f"{USERNAME}:{password}".encode()).decode()
    (folder / "config.json").write_text(json.dumps({"auths": {host: {"auth": auth}}}))


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


def serve(stack, answer, tls=None):
    """Answer requests on loopback until the stack closes, and return the host and port."""
    app = Request.application(answer)
    server = make_server("127.0.0.1", 0, app, True, request_handler=Quiet, ssl_context=tls)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.port}"


class Registry:
    """`auth` is "open" (plain HTTP), "htpasswd" or "token" (both with TLS).

    `host` is HOST:PORT, and `url` has the scheme too. `environ` gives dectl and builders the
    login and the CA. crane refuses a token service on loopback.
    """

    def __init__(self, folder, auth="open"):
        self.folder, self.auth = folder / f"registry-{auth}", auth
        self.ca_file = self.folder / "certs" / "ca.crt"
        self.docker_config = self.folder / "docker"
        self.token_requests = []
        self._stack = ExitStack()

    def __enter__(self):
        with ExitStack() as self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stack.close()

    @property
    def environ(self):
        ca = dict.fromkeys(("DECTL_CA_FILE", "SSL_CERT_FILE"), str(self.ca_file))
        return {"DOCKER_CONFIG": str(self.docker_config)} | ({} if self.auth == "open" else ca)

    def push(self, name, *architectures, content=""):
        """Push REPOSITORY:TAG and return its digest. Several architectures make an index."""
        repository, tag = name.split(":")
        if len(architectures) < 2:
            (architecture,) = architectures or ["amd64"]
            return self._image(repository, tag, architecture, content or name)["digest"]
        images = [
            self._image(repository, None, architecture, content or name)
            | {"platform": {"os": "linux", "architecture": architecture}}
            for architecture in architectures
        ]
        return self._manifest(repository, tag, "index", {"manifests": images})["digest"]

    def tags(self, repository):
        response = self._send("GET", repository, "tags/list")
        return [] if response.status_code == 404 else sorted(response.json()["tags"] or [])

    def _start(self):
        self.ca_file.parent.mkdir(parents=True)
        ca = trustme.CA()
        ca.cert_pem.write_to_path(self.ca_file)
        self._certificate = ca.issue_cert("127.0.0.1", "localhost")
        pem = self.folder / "server.pem"
        self._certificate.private_key_and_cert_chain_pem.write_to_path(pem)
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "data")}},
            "http": {"addr": "127.0.0.1:0"},
        }
        if self.auth != "open":
            config["http"]["tls"] = {"certificate": str(pem), "key": str(pem)}
            config["auth"] = {self.auth: self._auth_settings()}
        (self.folder / "config.yml").write_text(json.dumps(config))
        self.host = self._run()
        self.url = f"{'http' if self.auth == 'open' else 'https'}://{self.host}"
        write_login(self.docker_config, self.host)
        trust = ssl.create_default_context(cafile=self.ca_file)
        self._client = self._stack.enter_context(httpx.Client(verify=trust, trust_env=False))

    def _run(self):
        log = self.folder / "log"
        command = [program("docker-registry"), "serve", self.folder / "config.yml"]
        with log.open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env={})
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        while not (listening := re.search(r"listening on (127.0.0.1:\d+)\D", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        return listening[1]

    def _auth_settings(self):
        if self.auth == "htpasswd":
            (self.folder / "htpasswd").write_text(f"{USERNAME}:{_BCRYPT}\n")
            return {"realm": "tests", "path": str(self.folder / "htpasswd")}
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._certificate.configure_cert(tls)
        realm = f"https://{serve(self._stack, self._issue_token, tls)}/token"
        names = {"service": "registry", "issuer": "tests"}
        return names | {"realm": realm, "rootcertbundle": str(self.ca_file)}

    def _issue_token(self, request):
        scopes, login = request.args.getlist("scope"), request.authorization
        self.token_requests.append(scopes)
        if login and (login.username, login.password) != (USERNAME, PASSWORD):
            return Response(status=401)
        token = self._token(scopes if login else [])
        return Response(json.dumps({"token": token}), mimetype="application/json")

    def _token(self, scopes):
        """A JWT that grants the scopes, signed with the server's certificate."""
        pem = self._certificate.cert_chain_pems[0].bytes().decode()
        chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(pem)).decode()]
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (scope.split(":") for scope in scopes)
        ]
        claims = {"iss": "tests", "aud": "registry", "exp": int(time.time()) + 600}
        parts = [{"typ": "JWT", "alg": "ES256", "x5c": chain}, claims | {"access": access}]
        signed = b".".join(_base64url(json.dumps(part).encode()) for part in parts)
        key = serialization.load_pem_private_key(self._certificate.private_key_pem.bytes(), None)
        numbers = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
        return (signed + b"." + _base64url(b"".join(n.to_bytes(32) for n in numbers))).decode()

    def _image(self, repository, tag, architecture, content):
        archive = bytes(1024)  # an empty tar file
        config = {
            "os": "linux",
            "architecture": architecture,
            "config": {"Labels": {"content": content}},
            "rootfs": {"type": "layers", "diff_ids": [_digest(archive)]},
        }
        parts = {
            "config": self._blob(repository, "config.v1+json", json.dumps(config).encode()),
            "layers": [
                self._blob(repository, "layer.v1.tar+gzip", gzip.compress(archive, mtime=0))
            ],
        }
        return self._manifest(repository, tag, "manifest", parts)

    def _blob(self, repository, kind, data):
        upload = self._send("POST", repository, "blobs/uploads/").raise_for_status()
        target = f"{upload.headers['location']}&digest={_digest(data)}"
        self._send("PUT", repository, target, data).raise_for_status()
        return {"mediaType": f"{_OCI}.{kind}", "digest": _digest(data), "size": len(data)}

    def _manifest(self, repository, tag, kind, parts):
        media_type = f"{_OCI}.{kind}.v1+json"
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type} | parts).encode()
        path = f"manifests/{tag or _digest(data)}"
        self._send("PUT", repository, path, data, media_type).raise_for_status()
        return {"mediaType": media_type, "digest": _digest(data), "size": len(data)}

    def _send(self, method, repository, path, data=None, media_type="application/octet-stream"):
        headers = {"Content-Type": media_type}
        if self.auth == "token":
            token = self._token([f"repository:{repository}:pull,push"])
            headers["Authorization"] = f"Bearer {token}"
        auth = (USERNAME, PASSWORD) if self.auth == "htpasswd" else None
        url = urljoin(f"{self.url}/v2/{repository}/", path)
        return self._client.request(method, url, content=data, headers=headers, auth=auth)


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")
