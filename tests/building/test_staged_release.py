"""From a merged handler to production, by the workflows' own scripts, with crane as the builder."""

import pytest
import yaml
from support.fleet import SOURCE, release
from support.github import previews
from support.registry import PASSWORD, USERNAME, Registry, program
from support.stages import codes, staged_github, tag_in, two_stages

BOTH_PASS = {"staging": 0, "prod": 0}
CRANE = ["sh", "-c", 'tar -cf - . | crane append --oci-empty-base -f - -t "$IMAGE"']
PULL_REQUEST = {
    "github.event.pull_request.number": 7,
    "github.event.pull_request.state": "open",
    "github.event.pull_request.head.repo.full_name": "acme/media",
    "github.repository": "acme/media",
    "matrix.pr": 7,
}


@pytest.fixture
def team():
    """The runner has no Docker login of its own: the registry's comes from secrets."""
    program("crane")
    with two_stages() as (staging, prod), Registry(staging.scratch, "htpasswd") as registry:
        with staging.document("dectl.yaml") as config:
            config["build"] = {"registry": registry.host, "command": CRANE}
            preview = {"extends": "staging", "name_prefix": "pr-{{ pr }}-"}
            config["environments"]["preview"] = preview | {"allow": ["shared-events"]}
        release(staging, "{{ source_tag }}")
        merge_handler(staging, "first")
        with staged_github(staging, prod) as github:
            github.machine = {"SSL_CERT_FILE": str(registry.ca_file)}
            github.settings |= {
                "vars.DECTL_CA": registry.ca_file.read_text(),
                "vars.DECTL_REGISTRY": registry.host,
                "secrets.DECTL_REGISTRY_USERNAME": USERNAME,
                "secrets.DECTL_REGISTRY_PASSWORD": PASSWORD,
            }
            yield staging, prod, registry, github


def merge_handler(world, answer):
    """Commit new code, and return its tag."""
    code = f"def init(ctx):\n    pass\n\n\ndef handler(ctx, event):\n    return {answer!r}\n"
    world.write("functions/ocr/main.py", code)
    world.commit()
    documents = yaml.safe_load_all(world.dectl("render").stdout)
    return next(each["image_tag"] for each in documents if "image_tag" in each)


def test_failing_code_is_built_and_staged_but_only_good_code_reaches_production(team):
    staging, prod, registry, github = team
    staging.holds(traffic={"*": 2})
    assert codes(github.run_stages()) == BOTH_PASS
    [first] = registry.tags(SOURCE)
    staging.clock.sleep(300)

    failing = merge_handler(staging, "failing")
    staging.holds(images={f"{SOURCE}:{failing}": "fails"})
    assert codes(github.run_stages()) == {"staging": 3}
    assert tag_in(prod) == first

    fixed = merge_handler(staging, "fixed")
    jobs = github.run_stages()
    assert codes(jobs) == BOTH_PASS
    assert tag_in(staging) == tag_in(prod) == fixed
    assert registry.tags(SOURCE) == sorted([first, failing, fixed])
    assert not any(PASSWORD in job.log + job.summary for job in jobs.values())


def test_a_refused_registry_login_reaches_no_cluster(team):
    staging, prod, _, github = team
    github.settings["secrets.DECTL_REGISTRY_PASSWORD"] = "wrong"
    jobs = github.run_stages()
    assert codes(jobs) == {"staging": 1}
    assert "refused" in jobs["staging"].log
    assert staging.requests == prod.requests == []


def test_a_pull_request_is_planned_without_a_build_and_its_preview_is_built(team):
    _, _, registry, github = team
    context = github.settings | github.environments["staging"] | PULL_REQUEST
    job = github.run("staging-plan", context)
    assert (job.code, registry.tags(SOURCE)) == (0, []), job.log
    assert "to be built" in github.read("comments")[0]["body"]
    job = github.run_job(previews(), "preview", context)
    assert (job.code, len(registry.tags(SOURCE))) == (0, 1), job.log
