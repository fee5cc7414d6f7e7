"""Files that ask for too much, or reach outside the project, are refused."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dectl.cli import main
from dectl.git import WorkingTree
from dectl.project import Project, limits
from dectl.project.validation import validate_project

TRIGGER = "name: t\ncron_schedule: 5m\n"
CONFIG = "project: p\nenvironments:\n  e:\n    url: sim:state.db\n"
VARS = f"vars:\n  text: {'a' * 50_000}\n  many: {list(range(2000))}\n"
MARKER = "planted-marker"

CAPPED = """
import resource, sys
if sys.platform == "linux":  # no other system enforces it
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from dectl.cli import main
for folder in sys.argv[1:]:
    print("=====", flush=True)
    print("exit", main(["validate", "-C", folder]), flush=True)
"""


def described(template):
    return f"{TRIGGER}description: {json.dumps(template)}\n"


def doubling(step):
    lines = (f'  v{n + 1}: "{step.replace("@", f"v{n}")}"\n' for n in range(80))
    return "  v0: ab\n" + "".join(lines)


WORK, VALUE, DIGITS = "50,000,000 characters", "4,000,000 characters", "30 digits"
TEMPLATES = {
    "{{ 'a' * 10**9 }}": VALUE,
    "{{ 9**9**9 }}": DIGITS,
    "{{ 1 | round(-999999999) }}": DIGITS,
    "{% set n = 99 %}" + "{% set n = n * n %}" * 60: DIGITS,
    "{% set t = text %}" + "{% set t = t ~ t %}" * 60: VALUE,
    "{% for a in text %}" * 3 + ("x" * 9999 + "{% endfor %}") * 3: WORK,
    "{% for a in many %}{{ text }}{% endfor %}": WORK,
    "{{ '%999999999s' % 'a' }}": VALUE,
    "{{ 'a'.ljust(999999999) }}": VALUE,
    "{{ '{:999999999}'.format(1) }}": VALUE,
    "{{ text | join(text) }}": VALUE,
    "{{ text | replace('', text) }}": VALUE,
    "{{ many | map('replace', '', text) | list }}": WORK,
    "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}": "recursion",
    "{% for a in 'ab' recursive %}{{ loop('ab') }}{% endfor %}": "recursion",
    "{{ 1 }}" * 10_000: "65,536 characters",
    **{
        f"{{{{ 'a' | {name}(999999999) }}}}": VALUE
        for name in ("center", "indent", "slice", "tojson")
    },
    "{{ 'a' | batch(999999999, 0) }}": VALUE,
    "{{ '%999999999d' | format(1) }}": VALUE,
    "{{ '%*d' % (999999999, 1) }}": VALUE,
    "{{ '%(a)s' * 9999 % {'a': text} }}": VALUE,
    "{{ '%999999999d' is odd }}": VALUE,
    "{{ '{:{}}'.format(1, 999999999) }}": VALUE,
    "{{ ('{0}' * 99999).format(text) }}": WORK,
    "{{ text.join(text) }}": VALUE,
    "{{ text.translate({97: text}) }}": VALUE,
    "{{ (text * 70).strip('b' * 999999 ~ 'a') }}": VALUE,
    "{{ ('<>' * 999999) | striptags }}": VALUE,
    "{{ text | wordwrap(1, wrapstring=text) }}": VALUE,
    "{{ (1).to_bytes(999999999) }}": "'to_bytes'",
    "{{ range(10**9) }}": "10,000 items",
    "{{ many | random }}": "'random'",
    "{% set t = text * 70 %}{{ t" + " ~ t" * 999 + " }}": WORK,
    "{% set t = text * 70 %}" + "".join(f"{{% set t{n} = t[1:] %}}" for n in range(400)): WORK,
    "{% set t = text %}" + "{% set t = [t, t] %}" * 60 + "{{ t | string }}": VALUE,
    "{% set t = text %}" + "{% set t %}{{ t }}{{ t }}{% endset %}" * 60: VALUE,
    "{% set n = namespace(t='a') %}{% for _ in many %}{% set n.t = n.t + n.t %}{% endfor %}": VALUE,
    "{% macro m(t) %}{{ m(t ~ t) }}{% endmacro %}{{ m('a') }}": VALUE,
    "{% for a in text %}" + "x" * 50_000 + "{% endfor %}": WORK,
}
ENDS = [f"d{n}" for n in range(3_000)]
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
EXCESSES = [
    *(("", described(template), limit) for template, limit in TEMPLATES.items()),
    ("", "#" * 5_000_000, "4 MiB"),
    ("", "[\n" * 1_000_000, "64 levels"),
    ("", "- " * 1_000_000, "64 levels"),
    ("", ALIASES, "500,000 values"),
    ("", f"name: {'n' * 1_000_000}\ncron_schedule: 5m", "1,000 characters"),
    ("", TRIGGER + "".join(f"k{n}: 1\n" for n in range(5_000)), "first 100 errors"),
    ("", f"name: p\nmanifest:\n  links: [{{source: {ENDS}, destination: {ENDS}}}]", "10,000 pairs"),
    ("", described("${" + "a" * 200_000) + "x: 1", "unknown key"),
    ("", "a" * 200_000 + " name:t cron_schedule:5m", "one text"),
    (f"exclude: ['{'**/a/' * 15}']", TRIGGER, "over 3 times"),
    (f"exclude: {ENDS}", TRIGGER, "1,000 entries"),
    (f"protect: ['trigger/{'[' * 100_000}']", TRIGGER, "1,000 characters"),
    (f"ignore: [{{object: '*', field: '{'[' * 100_000}'}}]", TRIGGER, "1,000 characters"),
    ("exclude: ['[z-a]']", TRIGGER, "in `exclude`, a pattern is malformed"),
    ("", f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 20_000}]", "500,000 values"),
    ("", f"{TRIGGER}for_each: {[0] * 10_001}", "10,000 items"),
    ("", described("x" * 100_000) + "for_each: '{{ many }}'", WORK),
    (doubling("{{ @ }}{{ @ }}"), TRIGGER, VALUE),
    (doubling("{{ [@, @] }}"), TRIGGER, VALUE),
    (doubling("{{ [@] }}"), TRIGGER, "64 levels"),
]


def test_each_excess_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    folders = [tmp_path / str(index) for index in range(len(EXCESSES))]
    for folder, (variables, text, _) in zip(folders, EXCESSES, strict=True):
        folder.mkdir()
        (folder / "dectl.yaml").write_text(CONFIG + VARS + variables)
        (folder / "t.yaml").write_text(text)
    command = [sys.executable, "-c", CAPPED, *folders]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert run.returncode == 0, run.stdout[-2000:]
    for said, (_, text, limit) in zip(run.stdout.split("=====")[1:], EXCESSES, strict=True):
        assert limit in said, (text[:100], said[:500])
        assert "exit 1" in said


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{% for k, v in {'b': 1, 'a': 2} | dictsort %}{{ k }}{{ v }}{% endfor %}", "a2b1"),
        ("{% for a in 'xy' %}{{ a }}{% if not loop.last %},{% endif %}{% endfor %}", "x,y"),
        ("{% set n = 2 ** 3 * 5 % 7 %}{{ n }} {{ (n / 3) | round(1) }}", "5 1.7"),
        (
            "{{ '%s-%02d' | format('a', 3) }} {{ '%03d' % 7 }} {{ '{:>3}'.format(1) }}",
            "a-03 007   1",
        ),
        ("{{ [1, 2] | sum }} {{ 'a_b'.replace('_', '-').title() }} {{ '=' * 3 }}", "3 A-B ==="),
        ("{{ '-'.join(range(3) | map('string')) }} {{ '/a/' | trim('/') }}", "0-1-2 a"),
        ("{% macro m(a) %}<{{ a }}>{% endmacro %}{{ m(1) }}{{ m(true) }}", "<1><true>"),
        ("{{ range | default('unset') }} {{ dict(a=1) | tojson ~ '<' }}", 'unset {"a": 1}<'),
        ("{% filter upper %}a{{ 'b' | center(3) }}{% endfilter %}{{ 'c' | indent }}", "A B c"),
        ("{% for a, b in [(1, 2)] if a %}{{ loop.cycle(b, a) }}{% endfor %}", "2"),
        (
            "{% set namespace = 'dev' %}{% set n = namespace(sum=0) %}{% for a in [1, 2] %}"
            "{% set n.sum = n.sum + a %}{% endfor %}{{ namespace }}{{ n.sum }}",
            "dev3",
        ),
        ("{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
        ("{{ result | default(bucket) | upper | replace('O', '0') }}", "PH0T0S"),
        ("{{ 'a.b'.split('.') | map('upper') | join('-') }} {{ bucket[1:3] }}", "A-B ho"),
        ("{{ [{'a': 1}, {'a': 2}] | selectattr('a', 'eq', 2) | list | tojson }}", '[{"a": 2}]'),
    ],
)
def test_everyday_templates_work(world, template, expected):
    world.write("t.yaml", described(template))
    objects = world.dectl("render -o json").json["objects"]
    documents = {each["address"]: each["document"] for each in objects}
    assert documents["trigger/t"]["description"] == expected


@pytest.mark.parametrize(
    ("limit", "said"), [("MAX_TEMPLATE_SECONDS", "a template runs"), ("MAX_SECONDS", "in all")]
)
def test_an_endless_template_is_stopped_in_any_thread(world, monkeypatch, limit, said):
    monkeypatch.setattr(limits, limit, 0.05)
    world.write("t.yaml", described("{% for a in 'a' * 9999 %}" * 3 + "{% endfor %}" * 3))
    project = Project.open(WorkingTree(world.root))
    with ThreadPoolExecutor() as pool:
        found = pool.submit(validate_project, project, "local", {}).result().diagnostics
    assert any(each.code == "too-large" and said in each.message for each in found)


def test_aliases_have_a_limit_for_all_files_together(world, monkeypatch):
    monkeypatch.setattr("dectl.project.objects.parsed_files.MAX_ALIASED", 10_000)
    for index in range(300):
        world.write(f"aliases/{index}.yaml", ALIASES.partition("a11:")[0])
    run = world.dectl("validate")
    assert (run.code, run.output.count("aliases add over 10,000 values")) == (1, 1)


@pytest.mark.parametrize(("count", "code"), [(60, 0), (501, 1)])
def test_each_of_many_environments_is_read_twice_at_most(tmp_path, monkeypatch, count, code):
    each = {f"e{n}": {"url": "{{ url }}", "name_prefix": f"e{n}-"} for n in range(count)}
    settings = {"project": "p", "vars": {"url": "sim:state.db"}, "environments": each}
    (tmp_path / "dectl.yaml").write_text(json.dumps(settings))
    (tmp_path / "t.yaml").write_text(TRIGGER)
    budgets = []
    monkeypatch.setattr(
        "dectl.project.objects.reading.Budget", lambda: budgets.append(1) or limits.Budget()
    )
    assert main(["validate", "-C", str(tmp_path)]) == code
    assert len(budgets) <= 2 * count


RUNAWAY = "{{ text * 70 }}" * 20


@pytest.mark.parametrize(
    "files",
    [
        {"t.yaml": described(RUNAWAY)},
        {"dectl.yaml": f"  runaway: '{RUNAWAY}'"},
        {f"tests/{n}.test.yaml": f"pipeline: '{RUNAWAY}'" for n in range(20)},
    ],
)
def test_a_runaway_is_not_run_again_for_each_environment_or_file(world, monkeypatch, files):
    others = "".join(f"  e{n}: {{url: 'sim:state.db', name_prefix: e{n}-}}\n" for n in range(20))
    for path, text in files.items():
        world.write(path, text)
    world.write("dectl.yaml", CONFIG + others + VARS + files.get("dectl.yaml", ""))
    spent, spend = [], limits.Budget.spend
    monkeypatch.setattr(limits.Budget, "spend", lambda *call: spend(*call) or spent.append(call[1]))
    run = world.dectl("validate")
    assert (run.code, "[too-large]" in run.output) == (1, True)
    assert limits.MAX_WORK / 2 < sum(spent) < 3 * limits.MAX_WORK


@pytest.mark.parametrize("key", ["project", "environment", "name_prefix", "tenant"])
def test_a_name_in_the_settings_has_a_limit(world, key):
    names = {"project": "p", "environment": "e", key: "n" * 1_001}
    project, environment = names.pop("project"), names.pop("environment")
    settings = {"project": project, "environments": {environment: {"url": "sim:s.db", **names}}}
    text = json.dumps(settings).replace('{"nnn', '{? "nnn')  # YAML's spelling of a long key
    world.write("dectl.yaml", text)
    run = world.dectl("validate")
    assert (run.code, "over 1,000 characters" in run.output) == (1, True)


@pytest.mark.parametrize(("levels", "code"), [(64, 0), (65, 1)])
def test_folders_have_a_limit_on_depth(world, levels, code):
    world.write("a/" * levels + "t.yaml", TRIGGER)
    run = world.dectl("validate")
    assert (run.code, "64 levels" in run.output) == (code, bool(code))


@pytest.fixture
def outside(world):
    world.environ["PLANTED"] = MARKER
    path = world.scratch / "outside.yaml"
    path.write_text(f"{MARKER}: 1\n{described(MARKER)}")
    return path


@pytest.mark.parametrize(
    "template",
    [
        "{% include 'OUTSIDE' %}",
        "{% extends 'OUTSIDE' %}",
        "{{ PLANTED }}",
        "{{ env.PLANTED }}",
        "{{ bucket.__class__.__name__ }}",
        "{{ self.__init__.__globals__ }}",
        "{{ [bucket] | map(attribute='__class__.__name__') | join }}",
    ],
)
def test_a_template_sees_only_the_variables(world, outside, template):
    world.write("t.yaml", described(template.replace("OUTSIDE", str(outside))))
    run = world.dectl("render")
    assert (run.code, MARKER in run.output) == (1, False)
    assert "t.yaml:3" in run.output


@pytest.mark.parametrize("setting", ["var_files: [{}]", "fixture: {}"])
@pytest.mark.parametrize("path", ["../outside.yaml", "OUTSIDE", "link.txt", "up/outside.yaml"])
def test_settings_cannot_name_a_file_outside(world, outside, setting, path):
    (world.root / "link.txt").symlink_to(outside)
    (world.root / "up").symlink_to(world.scratch)
    world.write(
        "dectl.yaml", f"{CONFIG}    {setting.format(path.replace('OUTSIDE', str(outside)))}"
    )
    world.backends = {}
    run = world.dectl("plan")
    assert (run.code, MARKER in run.output) == (1, False)
    assert "outside the project" in run.output


def test_a_link_cannot_bring_in_an_object_from_outside(world, outside):
    (world.root / "link.yaml").symlink_to(outside)
    run = world.dectl("render")
    assert (run.code, MARKER in run.output) == (1, False)
    assert "outside the project" in run.output
