"""PyYAML can be built without its C library."""

import json
import subprocess
import sys

SCRIPT = """
import sys
sys.modules["yaml._yaml"] = None
import yaml
from dectl.cli import main
assert not yaml.__with_libyaml__
for command in sys.argv[1:]:
    print("exit", main(command.split()), flush=True)
"""


def test_files_are_read_and_edited_and_errors_quote_no_secret(world):
    function = {"name": "tabs", "container_registry": "sim", "artifact_source": "a/b"}
    world.write("tabs.json", json.dumps(function | {"image_tag": "v1"}, indent="\t"))
    world.write("fixture.yaml", "triggers: [scans]\n")
    world.write(".keys/db.yaml", "db:\n  PASSWORD: *hunter2\n")
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["fixture"] = "fixture.yaml"
    commands = ["set bucket=scans", "plan", "validate .keys/db.yaml"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands], cwd=world.root, capture_output=True, text=True
    )
    exits = [line for line in done.stdout.splitlines() if line.startswith("exit")]
    assert exits == ["exit 0", "exit 0", "exit 1"], done.stderr
    assert "function/tabs" in done.stdout
    assert "undefined alias" in done.stderr
    assert "hunter2" not in done.stderr
