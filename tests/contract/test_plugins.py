"""Backends that other packages provide."""

PLUGIN = """
from dectl.backend.connection import Login
from dectl.backend.rest import RestBackend

def connect(connection):
    return RestBackend(connection, cluster, Login("sim", "sim", "sim"))
"""


def test_an_entry_point_serves_its_url_scheme(world, tmp_path, monkeypatch):
    config = world.root / "dectl.yaml"
    config.write_text(config.read_text().replace("url: sim:", "url: acme:"))
    assert 'no backend handles a url that starts with "acme"' in world.apply(code=1).output

    (tmp_path / "acme_backend.py").write_text(PLUGIN)
    metadata = tmp_path / "acme_backend-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: acme-backend\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[dectl.backends]\nacme = acme_backend:connect\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("acme_backend.cluster", world.simulator, raising=False)

    world.apply()
    assert world.simulator.running("thumbnails")
