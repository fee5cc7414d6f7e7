"""Every command takes an object's name as its file has it, or as the cluster does."""

import pytest
from support.world import World

from dectl.model.address import Address
from dectl.model.naming import resolve

PIPELINE = "pipeline/pr-1-thumbnails"

# The command, the object's name in its file, whether it takes a pattern, and what it then says.
COMMANDS = [
    ("plan --target trigger/{}", "new-photo", True, "leaves out changes to function/pr-1-indexer"),
    ("plan --exclude function/{}", "indexer", True, "leaves out changes to function/pr-1-indexer"),
    ("plan --ref HEAD --redeploy pipeline/{}", "thumbnails", True, "--redeploy asks for it"),
    ("rollback pipeline/{}", "thumbnails", True, PIPELINE),
    ("rollback --to HEAD~ pipeline/{}", "thumbnails", True, PIPELINE),
    ("history pipeline/{}", "thumbnails", True, PIPELINE),
    ("forget pipeline/{}", "thumbnails", True, f"Stop owning {PIPELINE}?"),
    ("import trigger/{}", "new-photo", True, "trigger/pr-1-new-photo"),
    ("render function/{}", "indexer", True, "name: pr-1-indexer"),
    ("graph pipeline/{}", "thumbnails", True, "pr-1-thumbnails"),
    ("logs -o json {}", "thumbnails", False, '"logs"'),
    ("logs -o json pipeline/{}", "thumbnails", False, '"logs"'),
    ("traces -o json {}", "thumbnails", False, '"traces"'),
    ("sim tick --state ../cluster.db {}", "nightly-reindex", False, "pr-1-nightly-reindex fired"),
]


@pytest.fixture(scope="module")
def preview():
    """Released twice, with a third change that waits."""
    with World() as world:
        world.edit("dectl.yaml", "  local:\n", "  local:\n    name_prefix: pr-1-\n")
        for old, new in ("256", "128"), ("128", "64"):
            world.edit("pipelines/thumbnails.yaml", f'"{old}"', f'"{new}"')
            world.commit()
            world.apply()
        world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
        yield world


@pytest.mark.parametrize(("command", "name", "takes_patterns", "said"), COMMANDS)
def test_each_spelling_means_the_same_object(preview, command, name, takes_patterns, said):
    def run(spelling):
        return preview.dectl(command.format(spelling), stdin="no\n", tty=True)

    patterns = [f"{name[:4]}*", f"pr-1-{name[:4]}*"] if takes_patterns else []
    runs = [run(spelling) for spelling in (name, f"pr-1-{name}", *patterns)]
    for each in runs:
        assert (said in each.output, each.code) == (True, runs[0].code), each.output
    wrong = run(f"pr-2-{name}")
    assert (wrong.code, f"pr-2-{name}" in wrong.stderr) == (1, True), wrong.output


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("pipeline/a", ["p-a"]),  # not another environment's `a`
        ("pipeline/p-a", ["p-a"]),  # the cluster's name comes before the file called `p-a`
        ("pipeline/p-p-a", ["p-p-a"]),
        ("pipeline/b", ["b"]),
        ("pipeline/*", ["p-a", "p-p-a", "p-x[1]"]),
        ("*/a", ["p-a"]),
        ("pipeline/x[1]", ["p-x[1]"]),
        ("function/a", []),
    ],
)
def test_of_several_meanings_the_environments_own_comes_first(typed, meant):
    known = [Address.parse(f"pipeline/{name}") for name in ("a", "b", "p-a", "p-p-a", "p-x[1]")]
    assert sorted(address.name for address in resolve([typed], known, "p-")) == meant
