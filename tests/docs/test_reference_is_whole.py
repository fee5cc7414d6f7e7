"""The reference names all that the product has. Every list here is taken from the product."""

import ast
import json
import re
from dataclasses import fields, replace

import pytest
import typer
from support.folder import REPOSITORY
from support.manual import text
from support.tour import Tour

from dectl.cli.app import build_app
from dectl.commands.build.images import ImageResult as BuildResult
from dectl.commands.doctor.checkup import Grade
from dectl.commands.drift.findings import Problem
from dectl.commands.history.origins import Made
from dectl.commands.importing.imported import Effect
from dectl.commands.monorepo.view import ProjectResult
from dectl.model.cluster.health import Condition
from dectl.model.cluster.images import ImageResult
from dectl.model.diagnostics import Severity
from dectl.model.record import Cause
from dectl.model.results import Result, Step
from dectl.model.stamp import Owner, Past, Stamp
from dectl.plan.change import Action, Reason
from dectl.plan.compare.written import Reach
from dectl.plan.guards.table import GUARDS
from dectl.simulator.state.fixture import Fixture
from dectl.watch.events import EventType
from dectl.watch.state import RoundResult, Stage

SOURCE = REPOSITORY / "dectl"
FLAG = re.compile(r"(?<![\w<!-])--?[a-zA-Z][a-z0-9-]*")


def section(page, title):
    """The text under a heading, subsections included. A heading may list several titles."""
    without_examples = re.sub(r"^```.*?^```", "", page, flags=re.DOTALL | re.MULTILINE)
    for heading in re.finditer(r"^(#+) (.*)", without_examples, re.MULTILINE):
        level, words = heading.groups()
        if title in (anchor(words), *words.split(", ")):
            rest = without_examples[heading.end() :]
            return re.split(rf"^#{{1,{len(level)}}} ", rest, flags=re.MULTILINE)[0]
    return ""


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def with_linked_sections(page, title, may_follow):
    """A section, and the sections of the same page that it leads to."""
    titles = [title]
    for reached in titles:
        links = re.findall(r"\]\(#([\w-]+)\)", section(page, reached))
        titles += dict.fromkeys(link for link in links if may_follow(link) and link not in titles)
    return "\n".join(section(page, reached) for reached in titles)


def names_in(passage):
    """Whatever a passage writes as code, whole and word by word."""
    spans = re.findall(r"`([^`\n]+)`", passage)
    return {*spans, *re.findall(r"[\w-]+", " ".join(spans))}


# Commands and flags


def commands(group=None, prefix=""):
    """Each command that can be run, by its whole name. `dectl` stands for the program itself."""
    group = group or typer.main.get_command(build_app())
    by_name = {} if prefix else {"dectl": group}
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        by_name |= commands(command, f"{name} ") if is_group else {prefix + name: command}
    return by_name


COMMANDS = commands()


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"}


def flag_faults(page):
    for name, command in COMMANDS.items():
        if not section(page, name):
            yield f"{name} has no section"
            continue
        passage = with_linked_sections(
            page, name, lambda link: link.endswith("-flags") or link == "confirming"
        )
        rows = re.findall(r"^\| (`-.*?) \|(.*)", passage, re.MULTILINE)
        meanings = {flag: meaning for cell, meaning in rows for flag in FLAG.findall(cell)}
        yield from (f"{name} lacks {flag}" for flag in flags_of(command) - meanings.keys())
        yield from (f"{name} has no {flag}" for flag in meanings.keys() - flags_of(command))
        for parameter in command.params:
            stated = re.search(r"Default (\d\S*)", meanings.get(parameter.opts[0], ""))
            if stated and stated[1] != str(parameter.default).removesuffix(".0"):
                yield f"{name} has another default for {parameter.opts[0]}"
    existing = {"--help"}.union(*map(flags_of, COMMANDS.values()))
    mentioned = FLAG.findall(" ".join(re.findall(r"`([^`\n]+)`", page)))
    yield from (f"no command has {flag}" for flag in set(mentioned) - existing)


def variable_faults(page):
    variable = re.compile(r"DECTL_[A-Z_]*[A-Z]\b")
    files = (path for path in SOURCE.rglob("*.*") if path.is_file() and path.suffix != ".pyc")
    used = {name for path in files for name in variable.findall(path.read_text("utf-8"))}
    return used ^ set(variable.findall(section(page, "Environment variables")))


# Keys of files


def keys_of(schema):
    if isinstance(schema, list):
        return set().union(*map(keys_of, schema))
    if not isinstance(schema, dict):
        return set()
    properties = schema.get("properties", {})
    others = [part for keyword, part in schema.items() if keyword != "properties"]
    return set(properties) | keys_of([*properties.values(), *others])


SCHEMAS = {path.stem: json.loads(path.read_bytes()) for path in REPOSITORY.glob("schemas/*.json")}


def missing_keys(page):
    """The lint rules and the keys of case files have pages of their own."""
    lint_rules = keys_of(SCHEMAS["dectl"]["$defs"]["lint"])
    for kind in SCHEMAS.keys() - {"test"}:
        if kind == "dectl":
            passage = section(page, "dectl.yaml")
        else:
            plural = re.sub("ys$", "ies", f"{kind}s")
            passage = section(page, plural) + section(page, "Keys of every object")
        yield from (
            f"{kind}: {key}" for key in keys_of(SCHEMAS[kind]) - lint_rules - names_in(passage)
        )


def missing_lint_rules(page):
    return keys_of(SCHEMAS["dectl"]["$defs"]["lint"]) - names_in(section(page, "Lint rules"))


def keys_shown(page):
    examples = "".join(re.findall(r"^```yaml\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    return names_in(page) | set(re.findall(r"(\w+):", examples))


def missing_case_keys(page):
    return keys_of(SCHEMAS["test"]) - keys_shown(page)


def missing_fixture_keys(page):
    return {field.name for field in fields(Fixture)} - keys_shown(page)


# Guards and stamps


def guard_faults(page):
    """Each guard has a section with a way out, and no other section has one."""
    redrive = ast.parse((SOURCE / "plan/guards/redrive.py").read_text("utf-8"))
    guards = {guard.name for guard in GUARDS}
    guards |= {call.args[2].value for call in calls_of("Block", redrive)}
    titles = re.findall(r"^### (.*)", page, re.MULTILINE)
    return guards ^ {title for title in titles if "**Way out:**" in section(page, title)}


def calls_of(name, tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if ast.unparse(call.func) == name]


def stamp_faults(page):
    empty = Stamp(Owner("project", "environment"))
    samples = {"str": "x", "tuple": ("x",), "Owner": empty.owner, "Past": Past(1, 1, 1)}
    full = {
        field.name: samples.get(type(getattr(empty, field.name)).__name__, 1)
        for field in fields(Stamp)
    }
    tags = {tag.partition(":")[0] for tag in replace(empty, **full).to_tags("name")}
    return tags ^ set(re.findall(r"`(dectl\.v[^:`]*):", section(page, "Stamps")))


# JSON

CODES = {
    "Every document": [Severity],
    "Actions": [Action],
    "Reason codes": [Reason],
    "A change": [ImageResult],
    "A hold": [Cause],
    "apply": [Result],
    "build": [BuildResult],
    "doctor": [Grade],
    "drift": [Problem, Reach],
    "history": [Made],
    "import": [Effect],
    "Monorepos": [ProjectResult],
    "status": [Condition],
    "watch": [EventType],
    "/status.json": [RoundResult, Stage, Step],
}
"""The sets of codes that each section must list."""
USERS_KEYS = {"document", "attributes", "headers", "when", "before", "after"}
"""Under these keys of the output lies the user's own data."""
MAPS = {"images", "environments", "objects", "deployments", "waves"}
"""A JSON object under one of these keys is indexed by the names of things."""


def missing_codes(page):
    for title, enums in CODES.items():
        codes = {member.value for enum in enums for member in enum}
        yield from (f"{title}: {code}" for code in codes - names_in(section(page, title)))


def json_keys(value, under=""):
    if isinstance(value, list):
        return set().union(*map(json_keys, value))
    if not isinstance(value, dict) or under in USERS_KEYS:
        return set()
    if under in MAPS:
        return json_keys(list(value.values()))
    return set(value).union(*(json_keys(part, key) for key, part in value.items()))


def command_of(line):
    words = line.split()
    return " ".join(words[: 2 if words[0] == "sim" else 1])


def missing_printed_keys(page, outputs):
    """The keys that a command printed, and that its section does not lead to."""
    common = names_in(section(page, "Every document"))
    for line, documents in outputs.items():
        passage = with_linked_sections(page, command_of(line), lambda link: True)
        missing = json_keys(documents) - names_in(passage) - common
        yield from (f"{command_of(line)}: {key}" for key in missing)


def missing_written_keys(page):
    """The keys and the events of `dev` that views spell out, whether or not the tour met them."""
    written = set()
    for folder in ("cli", "commands", "report", "watch"):
        for path in (SOURCE / folder).rglob("*.py"):
            written |= names_written_by(ast.parse(path.read_text("utf-8")))
    return written - names_in(page)


def names_written_by(module):
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    views = [node for node in functions if re.search(r"json$|_view$|_entr(y|ies)$", node.name)]
    maps = (node for view in views for node in ast.walk(view) if isinstance(node, ast.Dict))
    entries = calls_of("entry", module)
    constants = [*(key for each in maps for key in each.keys), *(call.args[0] for call in entries)]
    keywords = {keyword.arg for call in entries for keyword in call.keywords if keyword.arg}
    return keywords | {node.value for node in constants if isinstance(node, ast.Constant)}


def is_excerpt(shown, real):
    """Whether `shown` is `real` with parts left out, but for hashes, ports, times and durations."""
    if isinstance(shown, dict) and isinstance(real, dict):
        return all(key in real and is_excerpt(part, real[key]) for key, part in shown.items())
    if isinstance(shown, list) and isinstance(real, list) and shown:
        return all(any(is_excerpt(item, other) for other in real) for item in shown)
    volatile = re.compile(r"[0-9a-f]{12,}|:\d{4,5}\b|\d{4}-[\d-]+T[\d:]+|^\d+\.\d+$")
    return volatile.sub("", json.dumps(shown)) == volatile.sub("", json.dumps(real))


def false_examples(page, outputs):
    for block in re.finditer(r"^```(?:console|json)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        typed, body = re.match(r"(?:\$ dectl (.*) -o json\n)?((?s:.*))", block[1]).groups()
        source = typed or re.findall(r"^### (.*)", page[: block.start()], re.MULTILINE)[-1]
        shown = map(json.loads, [body] if body.startswith("{\n") else body.splitlines())
        if not is_excerpt(list(shown), outputs[source]):
            yield f"{source}: {json.dumps(outputs[source])}"


@pytest.fixture(scope="module")
def outputs():
    return Tour().outputs


def test_the_tour_runs_every_command_that_prints_json(outputs):
    with_json = {name for name, command in COMMANDS.items() if "--output" in flags_of(command)}
    assert with_json - set(map(command_of, outputs)) == {"schema"}  # its keys are JSON Schema's


def test_every_key_that_a_command_prints_is_in_its_section(outputs):
    assert list(missing_printed_keys(text("json"), outputs)) == []
    without = text("json").replace("`error_logs`", "")
    assert "apply: error_logs" in missing_printed_keys(without, outputs)


def test_the_examples_of_json_are_real(outputs):
    assert list(false_examples(text("json"), outputs)) == []
    assert list(false_examples(text("json").replace('"sent": 2', '"sent": 3'), outputs))


CHECKS = {
    flag_faults: "commands",
    variable_faults: "commands",
    missing_keys: "project-files",
    missing_lint_rules: "validation",
    missing_case_keys: "testing",
    missing_fixture_keys: "simulator",
    guard_faults: "reconciling",
    stamp_faults: "reconciling",
    missing_codes: "json",
    missing_written_keys: "json",
}


@pytest.mark.parametrize("check", CHECKS)
def test_the_page_is_whole(check):
    assert sorted(check(text(CHECKS[check]))) == []


@pytest.mark.parametrize(
    ("check", "right", "wrong", "fault"),
    [
        (flag_faults, "### sim tick", "### sim tock", "sim tick has no section"),
        (flag_faults, "| `--junit FILE`", "| ", "test lacks --junit"),
        (flag_faults, "[code flags](#code-flags)", "", "sim put lacks --python"),
        (flag_faults, "| `--pdb`", "| `--prune`", "test has no --prune"),
        (flag_faults, "Default 8443", "Default 80", "sim serve has another default for --port"),
        (flag_faults, "with `--prune`", "with `--purge`", "no command has --purge"),
        (variable_faults, "DECTL_KAFKA_CA_FILE", "", "DECTL_KAFKA_CA_FILE"),
        (missing_keys, "hard_limit", "", "pipeline: hard_limit"),
        (missing_keys, "dead_letter_topic", "", "dectl: dead_letter_topic"),
        (missing_lint_rules, "link-cycle", "", "link-cycle"),
        (missing_case_keys, "same_as", "", "same_as"),
        (missing_fixture_keys, "function_tags", "", "function_tags"),
        (guard_faults, "### twin", "###", "twin"),
        (guard_faults, "### not-ready", "###", "not-ready"),
        (stamp_faults, "dectl.v1.credentials", "", "dectl.v1.credentials"),
        (missing_codes, "`not-verified`", "", "Reason codes: not-verified"),
        (missing_written_keys, "may_have_handled", "", "may_have_handled"),
        (missing_written_keys, "`reloaded`", "", "reloaded"),
    ],
)
def test_a_gap_is_noticed(check, right, wrong, fault):
    assert fault in check(text(CHECKS[check]).replace(right, wrong))
