"""Enough of a GitHub runner to run the shell steps of a workflow and of its local action."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

BOT = {"login": "github-actions[bot]"}

# One item a page, so that a caller that does not paginate misses all but the first.
_GH = """
import json, os, pathlib, sys
file = pathlib.Path(os.environ["HUB"])
hub, options = json.loads(file.read_text()), sys.argv[3:]
path = sys.argv[2].removeprefix("repos/acme/media/")
assert sys.argv[1] == "api" and os.environ["GH_TOKEN"]
items = hub["comments" if "comments" in path else "issues"]
if "--method" not in options:
    pages = [[item] for item in items if "state=open" not in path or item["state"] == "open"]
    answer = pages if {"--paginate", "--slurp"} <= set(options) else pages[:1]
elif "POST" in options:
    new = {"id": len(items), "number": len(items), "state": "open"}
    items.append(answer := new | {"user": {"login": "github-actions[bot]"}} | json.load(sys.stdin))
else:
    (answer := items[int(path.rpartition("/")[2])]).update(json.load(sys.stdin))
file.write_text(json.dumps(hub))
print(json.dumps(answer))
"""

# `python -m venv DIR`, with a pip that records what it was asked for and installs this checkout.
_PYTHON = f"""#!/bin/sh
mkdir -p "$3/bin" && cd "$3/bin"
printf '#!/bin/sh\\nexec "%s" "$@"\\n' '{sys.executable}' >python
printf '#!/bin/sh\\nexec "%s" -m dectl "$@"\\n' '{sys.executable}' >dectl
printf '#!/bin/sh\\necho "pip $*"\\n' >pip
chmod +x python dectl pip
"""
_TOKEN = re.compile(r"'[^']*'|!?cancelled\(\)|&&|\|\||[a-z][\w.-]*")


@dataclass
class Job:
    name: str
    code: int = 0
    log: str = ""
    summary: str = ""
    environ: dict = field(default_factory=dict)


class GitHub:
    """The repository acme/media, checked out at `top`."""

    def __init__(self, top, scratch):
        self.top, self._scratch = top, scratch
        self.settings = {}
        self._hub, self._bin = scratch / "hub.json", scratch / "bin"
        self.holds()
        self._bin.mkdir()
        for name, text in {"gh": f"#!{sys.executable} -S{_GH}", "python": _PYTHON}.items():
            (self._bin / name).write_text(text)
            (self._bin / name).chmod(0o755)

    def holds(self, comments=(), issues=()):
        self._hub.write_text(json.dumps({"comments": comments, "issues": issues}))

    def read(self, collection):
        return json.loads(self._hub.read_text())[collection]

    def workflow(self, name):
        [file] = (self.top / ".github/workflows").glob(f"*-{name}.yml")
        return yaml.safe_load(file.read_text())

    def run(self, name, event=()):
        """Run the one job of a workflow whose condition holds."""
        github = {"github.repository": "acme/media", "github.token": "token"}
        context = self.settings | github | dict(event)
        jobs = self.workflow(name)["jobs"]
        [chosen] = [key for key, job in jobs.items() if evaluate(job.get("if", "1"), context)]
        [step] = [step for step in jobs[chosen]["steps"] if step["uses"].startswith("./")]
        job = Job(chosen, environ=_filled(step.get("env", {}), context))
        self._run_action(self.top / step["uses"], _filled(step["with"], context), context, job)
        return job

    def _run_action(self, folder, given, outer, job):
        action = yaml.safe_load((folder / "action.yml").read_text())
        assert given.keys() <= action["inputs"].keys()
        context = {key: value for key, value in outer.items() if key.startswith("github.")} | {
            f"inputs.{name}": given.get(name, about.get("default", ""))
            for name, about in action["inputs"].items()
        }
        temp = Path(tempfile.mkdtemp(dir=self._scratch))
        output, summary = temp / "output", temp / "summary"
        summary.touch()
        runner = {
            "PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": temp,
            "HUB": self._hub,
            "RUNNER_TEMP": temp,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": folder,
            "GITHUB_OUTPUT": output,
            "GITHUB_REPOSITORY": context["github.repository"],
            "GITHUB_STEP_SUMMARY": summary,
            "GITHUB_WORKSPACE": self.top,
        }
        for step in action["runs"]["steps"]:
            is_due = fill(step["if"], context) if "if" in step else not job.code
            if "run" not in step or not is_due:
                continue
            output.write_text("")
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.top,
                env=runner | job.environ | _filled(step["env"], context),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            job.code, job.log = job.code or done.returncode, job.log + done.stderr + done.stdout
            for line in output.read_text().splitlines():
                key, _, value = line.partition("=")
                context[f"steps.{step['id']}.outputs.{key}"] = value
        job.summary = summary.read_text()


def evaluate(expression, context):
    """GitHub's operators mean what Python's do, for the few that the workflows use."""
    words = {"&&": "and", "||": "or", "!cancelled()": "True"}

    def translate(token):
        word = token[0]
        return word if word.startswith("'") else words.get(word) or repr(context.get(word, ""))

    return eval(_TOKEN.sub(translate, expression).strip())


def fill(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context) or ""), text)


def _filled(mapping, context):
    return {key: fill(value, context) for key, value in mapping.items()}
