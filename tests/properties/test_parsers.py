"""Damaged input gives a result or a clear refusal from each parser, never a crash or a hang.

FUZZ_ROUNDS=20000 searches deeper.
"""

import json
import os
import random
from contextlib import suppress

import httpx
import pytest
from support.folder import REPOSITORY

from dectl.backend.responses import parse_date
from dectl.backend.rest.errors import refusal
from dectl.backend.rest.lease import to_lease
from dectl.commands.reconcile.plan_file import read_plan_file
from dectl.git import WorkingTree
from dectl.model.address import Address, Kind
from dectl.model.canonical import INPUTS_VARIABLE, canonical, to_document
from dectl.model.diagnostics import DectlError, did_you_mean
from dectl.model.masking import looks_like_credential
from dectl.model.naming import resolve
from dectl.model.quantity import parse_quantity, parse_seconds
from dectl.model.stamp import Commit, Owner, Stamp
from dectl.project import Project
from dectl.project.checks.plausibility import check_plausibility
from dectl.project.documents.files import parse_documents, quoting_hint
from dectl.project.documents.parsing import read_scalar
from dectl.project.documents.placeholders import as_template
from dectl.project.editing.spans import outline
from dectl.project.objects.discovery import classify, matches_any
from dectl.project.templates.rendering import escape, render
from dectl.project.validation import validate_project
from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.schedules import firings

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
SIGNS = [
    *"*/-,:#&!?|>[]{}\"'\\%@$.=0179eLW \t\n\r\0\u00a0\u2028\u0663\u00b2",
    *("{{", "}}", "{%", "${", "<<: ", "- ", "&a ", "*a", "---\n", "null", "[]", "{}", "**/"),
    *("9" * digits for digits in (20, 400, 5000)),
]
ODD_VALUES = [None, True, -1, 1.5, "", "x", "\0", "\ud800", [], ["x"], [{}], {}, {"x": None}]
OWNER = Owner("p", "e", "x-")


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(["", *SIGNS]) + text[at + chance.choice([0, 0, 1, 4]) :]
    return text


def read_file(text):
    documents = parse_documents("a.yaml", text.encode())
    for written in documents:
        outline(written.file.text, written.index)
    return [(classify(written.value), written.locate(("a", 0)).line) for written in documents]


def read_escaped(text):
    rendered, findings = render(escape(text), {})
    assert rendered == text or [found.code for found in findings] == ["too-large"]
    return rendered


def read_stamp(text):
    stamp = Stamp.from_tags("a", text.split(" "))
    return stamp and Stamp.from_tags("a", stamp.to_tags("a"))


def read_inputs(text):
    variables = [{"name": INPUTS_VARIABLE, "value": text}]
    spec = canonical(Kind.PIPELINE, {"manifest": {"config": {"environment_variables": variables}}})
    assert canonical(Kind.PIPELINE, to_document(Kind.PIPELINE, spec))["inputs"] == spec["inputs"]
    return spec["inputs"]


def read_lease(text):
    row = {"guid": "g", "kubernetes_cluster_vrn": "c", "namespace": "n", "tags": text.split(" ")}
    return to_lease(row, OWNER, 40.0).seconds_left


def read_refusal(text):
    answer = httpx.Response(422, text=text, request=httpx.Request("GET", "https://cluster.invalid"))
    said = str(refusal(answer, "read", ["hunter2"], ""))
    assert said.isprintable()
    return "too short" in said


def first_firing(text):
    return bool(next(firings({"name": "t", "config": {"cron_schedule": text}}, 0, 10**13), None))


def schedule_faults(text):
    return len([*check_plausibility({"cron_schedule": text})])


STAMP = Stamp(OWNER, "1.ab", Commit("abc", dirty=True), Commit("de"), held=True, undone=("a", "b"))
# Each has a sound sample, and what that gives.
PARSERS = {
    "address": (Address.parse, "pipeline/a", Address(Kind.PIPELINE, "a")),
    "credential": (lambda text: looks_like_credential(text, text), "apiKEY_a://b:c@d", True),
    "crontab": (schedule_faults, "1 2 3 4 5", 0),
    "date": (parse_date, "Thu, 01 Jan 1970 00:01:00 +0000", 60),
    "duration": (parse_seconds, "1.5m", 90),
    "escape": (read_escaped, "a {{ b }} {% raw %}", "a {{ b }} {% raw %}"),
    "exclude": (lambda text: matches_any(text, ["a/" * 60 + "b.yaml"]), "**/a/[a-c]*.y?ml", True),
    "file": (read_file, "a: &x\n  - b # c\n  - {d: 'e'}\nf: *x\n", [(None, 2)]),
    "inputs": (read_inputs, "v1 function/a=1 secret/b=2", {"function/a": "1", "secret/b": "2"}),
    "lease": (read_lease, "dectl.v1.run:a dectl.v1.expires:100", 60),
    "placeholder": (as_template, "<a b>${C:-d}$E", "{{ a_b }}{{ c }}{{ e }}"),
    "quantity": (parse_quantity, "1.5e3Ki", 1_536_000),
    "quoting": (lambda text: bool(quoting_hint(text, may_quote=True)), "- a: [${A}, b] # c", True),
    "refusal": (read_refusal, '{"detail": [{"loc": ["a", 0], "msg": "too short"}]}', True),
    "scalar": (read_scalar, "-10.25", -10.25),
    "schedule": (schedule_faults, "0 */5 1-3 L * ?", 0),
    "simulated interval": (first_firing, "5m@100", True),
    "simulated schedule": (first_firing, "0 */5 1-3 15W * ?", True),
    "stamp": (read_stamp, " ".join(STAMP.to_tags("a")), STAMP),
    "suggestion": (lambda text: did_you_mean(text, ["name"]), "nmae", 'Did you mean "name"?'),
    "target": (
        lambda text: bool(resolve([text], [Address(Kind.PIPELINE, "a" * 60)], "a")),
        "pipeline/*a[a-z]?",
        True,
    ),
    "template": (
        lambda text: render(text, {"a": [1]}),
        "{% if a %}{{ '%d' % a[0] }}{% endif %}",
        ("1", []),
    ),
}


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_reads_its_sample_and_survives_damage(name):
    parse, sample, expected = PARSERS[name]
    assert parse(sample) == expected
    chance = random.Random(0)
    for _ in range(ROUNDS):
        with suppress(DectlError, SimulatorError):
            parse(damaged(sample, chance))


# Address patterns are the operator's own, or limited in length by dectl.yaml.
@pytest.mark.parametrize("name", sorted(PARSERS.keys() - {"target"}))
def test_a_parser_gets_through_a_long_repetition(name, guard):
    parse, sample, _ = PARSERS[name]
    chance = random.Random(0)
    for _ in range(ROUNDS // 50):
        at = chance.randrange(len(sample))
        unit = sample[at : at + chance.randint(1, 3)]
        text = sample[:at] + unit * 70_000 + sample[at:]
        with suppress(DectlError, SimulatorError):
            assert guard(lambda text=text: parse(text)), (sample[:at], unit)


def test_a_damaged_project_is_validated_or_refused(world):
    chance = random.Random(0)
    example = REPOSITORY / "examples" / "thumbnails"
    paths = sorted(str(path.relative_to(example)) for path in example.rglob("*.yaml"))
    refused = 0
    for path in chance.choices([path for path in paths if path[0] != "."], k=ROUNDS // 3):
        text = world.read(path)
        (world.root / path).write_text(damaged(text, chance), "utf-8")
        try:
            found = validate_project(Project.open(WorkingTree(world.root)), None, {}).diagnostics
        except DectlError as problem:
            found = problem.diagnostics
        refused += any(each.severity == "error" for each in found)
        (world.root / path).write_text(text, "utf-8")
    assert refused > 10


def test_a_plan_file_with_an_odd_value_is_refused_or_fails_cleanly(world):
    path = world.scratch / "plan.json"
    world.plan(f"--out {path}")
    # With nothing left to do the plan is stale, so every run ends before its first write.
    world.apply()
    saved = json.loads(path.read_text())
    readable = 0
    for key in saved:
        for value in ODD_VALUES:
            path.write_text(json.dumps(saved | {key: value}))
            with suppress(DectlError):
                read_plan_file(path)
                readable += 1
                run = world.dectl(["apply", str(path)])
                assert not any(request.is_write for request in run.requests), (key, value)
                assert "Traceback" not in run.output, (key, value)
    assert 0 < readable < len(saved) * len(ODD_VALUES) / 3
