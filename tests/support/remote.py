"""A cluster behind a real socket on loopback, with credentials of its own."""

from contextlib import closing

import trustme
from werkzeug.wrappers import Request

from dectl.simulator import Credentials, Settings, Simulator, serve

PASSWORD, TOKEN = "correct-horse-battery", "0f9e8d7c6b5a-api"
LOGIN = {"DECTL_USERNAME": "robot", "DECTL_PASSWORD": PASSWORD}


class Remote:
    """A served simulator that the project reaches by its `url`, as it would a cluster."""

    def __init__(self, world, cleanup, *, cluster_admin=False):
        self.world, self.cleanup = world, cleanup
        self.answered = []
        self.simulator = Simulator(
            world.scratch / "remote.db",
            credentials=Credentials("robot", PASSWORD, TOKEN, cluster_admin),
            settings=Settings(rollout_seconds=1),
            now=world.clock.wall,
            on_request=self.answered.append,
        )
        cleanup.enter_context(closing(self.simulator))
        self.authorizations = set()
        self.intercept = lambda request: None

    def start(self, certificate_for=None, authority=None, **tls):
        pem = None
        if certificate_for:
            authority, pem = authority or trustme.CA(), self.world.scratch / "server.pem"
            authority.cert_pem.write_to_path(self.world.root / "ca.pem")
            self.certificate = authority.issue_cert(certificate_for)
            self.certificate.private_key_and_cert_chain_pem.write_to_path(pem)
        self.url = self.cleanup.enter_context(
            serve(self._app, port=0, tls_cert=pem, tls_key=pem, **tls)
        )
        self.configure(url=self.url, tenant="sim")
        return self

    def configure(self, **keys):
        with self.world.document("dectl.yaml") as config:
            merged = config["environments"]["local"] | keys
            config["environments"]["local"] = {k: v for k, v in merged.items() if v is not None}

    def vastde(self, url, password=PASSWORD):
        """Write vastde's file, and return the environment that finds it."""
        path = self.world.scratch / ".vast" / "config.toml"
        path.parent.mkdir()
        auth = f'username = "robot"\npassword = "{password}"\ntenant = "sim"'
        path.write_text(f'[auth]\n{auth}\n[servers]\nvms_url = "{url}"\n')
        return {"HOME": str(self.world.scratch)}

    @property
    def logins(self):
        return [each.path for each in self.answered if each.path.startswith("token")]

    @Request.application
    def _app(self, request):
        self.authorizations.add(request.headers.get("Authorization"))
        return self.intercept(request) or self.simulator
