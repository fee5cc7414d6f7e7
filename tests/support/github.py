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

from support.folder import REPOSITORY

BOT = {"login": "github-actions[bot]"}

# One item a page, so that a caller that does not paginate misses all but the first.
_GH = """
import json, os, pathlib, sys
file = pathlib.Path(os.environ["HUB"])
hub, options = json.loads(file.read_text()), sys.argv[3:]
path = sys.argv[2].removeprefix("repos/acme/media/")
host = os.environ.get("GH_HOST", "github.com")
assert sys.argv[1] == "api" and f"https://{host}" == os.environ["GITHUB_SERVER_URL"]
assert os.environ["GH_TOKEN" if host == "github.com" else "GH_ENTERPRISE_TOKEN"]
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

# `python -m venv DIR`, with a pip that records what it was asked for and installs $PROGRAM.
_PYTHON = f"""#!/bin/sh
mkdir -p "$3/bin" && cd "$3/bin"
printf '#!/bin/sh\\nexec "%s" "$@"\\n' '{sys.executable}' >python
printf '#!/bin/sh\\nexec "%s" "$@"\\n' "$PROGRAM" >dectl
printf '#!/bin/sh\\necho "pip $*"\\n' >pip
chmod +x python dectl pip
"""
_BARE_PYTHON = f'#!/bin/sh\nexec "{os.path.realpath(sys.executable)}" "$@"\n'
_TOKEN = re.compile(r"'[^']*'|!?cancelled\(\)|hashFiles|!(?!=)|&&|\|\||[a-z][\w.-]*")


@dataclass
class Job:
    name: str
    code: int = 0
    log: str = ""
    summary: str = ""
    environs: dict = field(default_factory=dict)
    """What the workflow gave each dectl command that ran."""


class GitHub:
    """The repository acme/media, checked out at `top`, whose jobs get `program` as dectl.

    Without a `program`, the jobs really install dectl, on a runner that they share.
    """

    def __init__(self, top, scratch, program):
        self.top, self._scratch, self._program = top, scratch, program
        self.settings = {}
        self.environments = {}
        """The variables and secrets of each GitHub environment, for `run_stages`."""
        self.server = "https://github.com"
        self._hub, self._bin = scratch / "hub.json", scratch / "bin"
        self.holds()
        self._bin.mkdir()
        self.machine = {}
        """Variables that the runner has in every step."""
        python = _PYTHON if program else _BARE_PYTHON
        for name, text in {"gh": f"#!{sys.executable} -S{_GH}", "python": python}.items():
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
        workflow = self.workflow(name)
        jobs = workflow["jobs"]
        [chosen] = [key for key, job in jobs.items() if evaluate(job.get("if", "1"), context)]
        return self.run_job(workflow, chosen, context)

    def run_stages(self, event=(), between=lambda: None):
        """Run the staged workflow's jobs in order, each on the commit that it checks out.

        Returns the jobs that ran, by their environments. `between` is called after each.
        """
        workflow, ran = self.workflow("release"), {}
        context = {"github.repository": "acme/media", "github.token": "token"} | dict(event)
        for key, job in workflow["jobs"].items():
            needs = {k: v for k, v in context.items() if k.startswith(f"needs.{job.get('needs')}.")}
            visible = {k: v for k, v in context.items() if not k.startswith("needs.")} | needs
            if not evaluate(job["if"], visible):
                context[f"needs.{key}.result"] = "skipped"
                continue
            name, checkout = job["environment"], job["steps"][0]
            visible |= self.settings | self.environments[name]
            branch = self._git("branch", "--show-current")
            self._git("checkout", "--quiet", fill(checkout["with"]["ref"], visible))
            visible[f"steps.{checkout.get('id')}.outputs.commit"] = self._git("rev-parse", "HEAD")
            ran[name] = self.run_job(workflow, key, visible)
            self._git("checkout", "--quiet", branch)
            context[f"needs.{key}.result"] = "failure" if ran[name].code else "success"
            for output, value in _filled(job.get("outputs", {}), visible).items():
                context[f"needs.{key}.outputs.{output}"] = value
            between()
        return ran

    def _git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.top, text=True).strip()

    def run_job(self, workflow, name, context):
        job = Job(name)
        temp = Path(tempfile.mkdtemp(dir=self._scratch)) if self._program else self._scratch
        context = context | {"hashFiles": lambda pattern: "".join(map(str, self.top.glob(pattern)))}
        for step in workflow["jobs"][name]["steps"]:
            is_due = not job.code and evaluate(step.get("if", "1"), context)
            if step["uses"].startswith("./") and is_due:
                given = _filled(step["with"], context)
                environ = workflow.get("env", {}) | step.get("env", {})
                job.environs[given["command"]] = _filled(environ, context)
                self._run_action(self.top / step["uses"], given, context, job, temp)
        return job

    def _run_action(self, folder, given, outer, job, temp):
        action = yaml.safe_load((folder / "action.yml").read_text())
        assert given.keys() <= action["inputs"].keys()
        context = {key: value for key, value in outer.items() if key.startswith("github.")} | {
            f"inputs.{name}": given.get(name, about.get("default", ""))
            for name, about in action["inputs"].items()
        }
        output, summary = temp / "output", temp / "summary"
        summary.touch()
        runner = self.machine | {
            "PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": temp,
            "HUB": self._hub,
            "PROGRAM": self._program or "",
            "RUNNER_TEMP": temp,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": folder,
            "GITHUB_OUTPUT": output,
            "GITHUB_REPOSITORY": context["github.repository"],
            "GITHUB_SERVER_URL": self.server,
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
                env=runner | job.environs[given["command"]] | _filled(step["env"], context),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            job.code, job.log = job.code or done.returncode, job.log + done.stderr + done.stdout
            for line in output.read_text().splitlines():
                key, _, value = line.partition("=")
                context[f"steps.{step['id']}.outputs.{key}"] = value
        job.summary = summary.read_text()


def recipes(language):
    """The code blocks of the manual's page on CI."""
    page = (REPOSITORY / "docs/reference/ci.md").read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def previews():
    return yaml.safe_load((REPOSITORY / "examples/github/previews.yml").read_text("utf-8"))


def evaluate(expression, context):
    """GitHub's operators mean what Python's do, for the few that the workflows use."""
    words = {"&&": "and", "||": "or", "!": "not ", "!cancelled()": "True"}
    words["hashFiles"] = "hash_files"
    expression = expression.removeprefix("${{").removesuffix("}}")

    def translate(token):
        word = token[0]
        return word if word.startswith("'") else words.get(word) or repr(context.get(word, ""))

    return eval(_TOKEN.sub(translate, expression).strip(), {"hash_files": context.get("hashFiles")})


def fill(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context) or ""), text)


def _filled(mapping, context):
    return {key: fill(value, context) for key, value in mapping.items()}
