"""The files in examples/watch speak of the flags, paths and metrics that the product has."""

import json
import re
import shlex

import yaml
from support.folder import REPOSITORY

from dectl.watch import metrics
from dectl.watch.reading import CommitInfo, Reading
from dectl.watch.server import ROUTES
from dectl.watch.state import Round, RoundResult, State

FILES = {file.name: file.read_text() for file in (REPOSITORY / "examples" / "watch").iterdir()}
POD = yaml.safe_load(FILES["deployment.yaml"])["spec"]["template"]
[CONTAINER] = POD["spec"]["containers"]


def test_each_command_line_is_accepted_and_all_use_one_port(world):
    unit = shlex.split(re.search(r"^ExecStart=\S+ (.*)", FILES["dectl-watch.service"], re.M)[1])
    image = json.loads(re.search(r"^CMD (.*)", FILES["Containerfile"], re.M)[1])
    ports = {
        re.search(r"^EXPOSE (\d+)", FILES["Containerfile"], re.M)[1],
        str(CONTAINER["ports"][0]["containerPort"]),
        POD["metadata"]["annotations"]["prometheus.io/port"],
    }
    for arguments in (unit, image, CONTAINER["args"]):
        run = world.dectl([*arguments, "--help"])  # an unknown flag is refused before the help
        assert run.code == 0, run.output
        ports.add(re.search(r"--listen[ =]\S+:(\d+)", " ".join(arguments))[1])
    assert len(ports) == 1
    assert world.dectl([*unit, "--lisen", "--help"]).code != 0
    for probe in ("startupProbe", "livenessProbe"):
        assert CONTAINER[probe]["httpGet"]["path"] in ROUTES


def test_the_alerts_and_the_manual_name_the_metrics_that_are_served():
    names = dict.fromkeys(("project", "environment", "url", "ref"), "")
    state = State(
        **names,
        applies=False,
        interval=60,
        started_at=0,
        alive_until=60,
        rounds=(Round(1, 0, 1, RoundResult.IN_SYNC),),
        reading=Reading(0, CommitInfo("", "", "", 0)),
    )
    served = metrics.exposition(state, 0).decode()
    named = re.compile(r"\bdectl_[a-z_]+").findall
    alerts = FILES["alerts.yaml"] + FILES["alerts.test.yaml"]
    assert set() < set(named(alerts)) <= set(named(served))
    assert all(label in served for label in re.findall(r'result="[^"]*"', alerts))
    assert set(named((REPOSITORY / "docs/reference/watch.md").read_text())) == set(named(served))
