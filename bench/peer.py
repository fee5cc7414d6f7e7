"""What a plan is compared with: OpenTofu with its generic REST provider, and the floor."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from bench import objects
from bench.measuring import Command, measure
from bench.tenant import API, HEADERS, Project, Server


def floor(plan: Command, server: Server) -> Command:
    """A bare Python that reads the files and repeats this plan's requests, and parses neither."""
    logged = (request.split() for request in measure(plan).requests)
    reads = [f"{API}/{path}" for method, path, *_ in logged if method == "GET"]
    script = Path(__file__).with_name("floor.py")
    return replace(plan, words=[sys.executable, "-I", "-S", script, server.url, *reads])


def tofu(project: Project, server: Server, *words: str) -> Command:
    """Write the configuration beside the project's folder, and return the command."""
    folder = project.folder.with_suffix(".tofu")
    folder.mkdir(exist_ok=True)
    mirror = Path(shutil.which("tofu")).parents[1] / "plugins"
    (folder / "tofurc").write_text(
        f"provider_installation {{\n filesystem_mirror {{ path = {json.dumps(str(mirror))} }}\n}}\n"
    )
    [provider] = mirror.glob("*/*/restapi")
    configuration = _configuration(project, server, provider.relative_to(mirror).as_posix())
    (folder / "main.tf.json").write_text(json.dumps(configuration, indent=1))
    environ = {"TF_CLI_CONFIG_FILE": str(folder / "tofurc")}
    Command(["tofu", "init"], folder, environ).run()
    return Command(["tofu", *words, "-input=false"], folder, environ, server.requests)


def _configuration(project: Project, server: Server, source: str) -> objects.Document:
    resources = {}
    for name in project.names:
        function, trigger = f"function-{name}", f"trigger-{name}"
        resources[function] = _resource("functions", objects.function_body(name, "1.0.0"))
        resources[trigger] = _resource("triggers", objects.trigger_body(name)) | {
            "create_path": f"{API}/triggers/element"
        }
        resources[f"pipeline-{name}"] = _resource("pipelines", objects.pipeline(name)) | {
            "depends_on": [f"restapi_object.{function}", f"restapi_object.{trigger}"]
        }
    provider = {
        "uri": server.url,
        "headers": HEADERS,
        "id_attribute": "guid",
        "write_returns_object": True,
    }
    return {
        "terraform": {"required_providers": {"restapi": {"source": source}}},
        "provider": {"restapi": provider},
        "resource": {"restapi_object": resources},
    }


def _resource(collection: str, body: objects.Document) -> objects.Document:
    return {
        "path": f"{API}/{collection}",
        "data": json.dumps(body),
        "ignore_all_server_changes": True,
    }
