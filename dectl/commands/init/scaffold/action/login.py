"""Fills a folder with a copy of the runner's Docker configuration, plus one registry's login."""

import base64
import json
import os
import sys
from pathlib import Path

DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


def main() -> None:
    folder = Path(sys.argv[1])
    host = os.environ["INPUT_REGISTRY"].strip().rpartition("://")[2].partition("/")[0]
    username = os.environ["INPUT_REGISTRY_USERNAME"].strip()
    password = os.environ["INPUT_REGISTRY_PASSWORD"].rstrip("\r\n")
    if not host:
        sys.exit("::error::Set the variable DECTL_REGISTRY to the host that the login is for.")
    if bool(username) != bool(password):
        sys.exit("::error::Set both DECTL_REGISTRY_USERNAME and DECTL_REGISTRY_PASSWORD, or none.")

    # Docker keeps its plug-ins and builders beside config.json.
    original = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker").absolute()
    config = {}
    for entry in original.glob("*"):
        if entry.name == "config.json":
            config = json.loads(entry.read_bytes().strip() or "{}")
        else:
            (folder / entry.name).symlink_to(entry)

    server = "https://index.docker.io/v1/" if host in DOCKER_HUB else host
    login = config.setdefault("auths", {}).setdefault(server, {})
    if password:
        login.clear()
        login["auth"] = base64.b64encode(f"{username}:{password}".encode()).decode()
        # Docker would ask a credential helper instead of reading this login.
        config.pop("credsStore", None)
        config.get("credHelpers", {}).pop(server, None)
    (folder / "config.json").write_text(json.dumps(config), "utf-8")


if __name__ == "__main__":
    main()
