"""The least that a plan in Python can cost: it reads the files and the answers, and parses neither.

Usage: floor.py URL PATH..., in the project's folder. After the login, all requests go at once.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path


def request(url: str, method: str, path: str, headers: dict[str, str], body: str = "") -> bytes:
    connection = HTTPConnection(url.removeprefix("http://"))
    connection.request(method, path, body or None, headers)
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"{method} {path} was answered with {response.status}")
    return response.read()


def read_files() -> list[bytes]:
    return [
        file.read_bytes() for pattern in ("*.yaml", "*/*.yaml") for file in Path().glob(pattern)
    ]


def main(url: str, *paths: str) -> None:
    with ThreadPoolExecutor(1 + len(paths)) as pool:
        files = pool.submit(read_files)
        login = {key: os.environ[f"DECTL_{key.upper()}"] for key in ("username", "password")}
        as_json = {"Content-Type": "application/json"}
        tokens = json.loads(request(url, "POST", "/api/token/sim", as_json, json.dumps(login)))
        headers = {"Authorization": f"Bearer {tokens['access']}"}
        list(pool.map(lambda path: request(url, "GET", path, headers), paths))
        files.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
