"""examples/media-platform: four environments, previews, releases and promotions."""

import pytest
from support.world import World


@pytest.fixture
def media():
    with World("media-platform") as world:
        world.backends["https"] = world.backends["sim"]
        world.holds(
            clusters={"east": ["media", "media-staging", "media-preview"]}, registries=["hub"]
        )
        world.environ["CATALOGUE_TOKEN"] = "from-ci"
        world.commit()
        yield world


def names(world, kind="pipelines"):
    world.settle()
    return sorted(row["name"] for row in world.ui.rows(kind))


def changed_lines(world):
    lines = world.git("diff", "--unified=0").splitlines()
    return [line for line in lines if line[0] in "+-" and line[1] != line[0]]


def test_the_example_applies_locally_with_no_set_up(media):
    media.environ.clear()
    assert media.dectl("validate --strict").code == 0
    media.apply()
    assert names(media) == ["digest", "ingest-news", "ingest-sport", "news-desk"]
    assert media.simulator.secret("sim", "dev", "catalogue-api") == {"TOKEN": "not-a-real-token"}
    media.assert_converged()


def test_staging_lives_beside_production(media):
    media.apply("-e production")
    media.apply("-e staging")
    assert media.simulator.running("ingest-news")["inspector"] == "media/inspector:1.0.0"
    assert media.simulator.running("staging-ingest-news")["inspector"] == "media/inspector:1.1.0"
    assert media.simulator.secret("east", "media-staging", "staging-catalogue-api") == {
        "TOKEN": "from-ci"
    }
    media.assert_converged("-e production --prune")
    media.assert_converged("-e staging")


def test_destroying_one_preview_leaves_the_other(media):
    media.apply("-e preview --var pr=1")
    media.apply("-e preview --var pr=12")
    assert len(names(media)) == 4
    assert media.dectl("destroy -e preview --var pr=1 --yes").code == 0
    assert names(media) == ["pr-12-ingest-news", "pr-12-news-desk"]
    assert all(
        name.startswith("pr-12-") for name in names(media, "functions") + names(media, "triggers")
    )
    media.assert_converged("-e preview --var pr=12")


def test_a_promotion_is_one_line_and_rolls_only_the_followers(media):
    media.apply("-e production")
    assert media.dectl("set -e production --from staging inspector_tag").code == 0
    assert changed_lines(media) == [
        "-inspector_tag: 1.0.0 # reads each upload's type and size",
        "+inspector_tag: 1.1.0 # reads each upload's type and size",
    ]
    rolled = {"function/inspector", "pipeline/ingest-news", "pipeline/ingest-sport"}
    assert set(media.plan("-e production").actions) == rolled


@pytest.mark.parametrize("tag", ["1.10", "007", "no", "1e3", "v1@sha256:" + "a" * 64])
def test_a_value_reads_back_as_typed(media, tag):
    assert media.dectl(f"set -e staging notifier_tag={tag}").code == 0
    documents = {
        o["address"]: o["document"]
        for o in media.dectl("render -e staging -o json").json["objects"]
    }
    assert documents["function/staging-notifier"]["image_tag"] == tag


@pytest.mark.parametrize(
    ("options", "file"),
    [
        ("-e staging", "envs/staging.yaml"),
        ("-e local", "dectl.yaml"),
        ("-e preview --var pr=1", "dectl.yaml"),
    ],
)
def test_an_inherited_variable_is_set_for_that_environment_alone(media, options, file):
    before = media.dectl("render -e production").stdout
    run = media.dectl(f"set {options} max_instances=3")
    assert run.stdout == f"{file}: max_instances: 2 -> 3\n"
    assert "max_concurrency: 3" in media.dectl(f"render {options}").stdout
    assert media.dectl("render -e production").stdout == before


def test_a_shared_file_is_overridden_or_left_alone(media):
    assert media.dectl("set -e staging cluster=west").stdout.startswith("envs/staging.yaml")
    run = media.dectl("set -e preview --var pr=1 cluster=west")
    assert (run.code, changed_lines(media)) == (1, ["+cluster: west"])


def test_a_dot_reaches_into_a_map_and_a_file_of_comments_gets_its_first_key(media):
    media.edit("dectl.yaml", "  max_instances: 2", "  max_instances: 2\n  tags: {a: 1, b: 2}")
    media.write("envs/staging.yaml", "# nothing yet")
    assert media.dectl("set -e staging tags.a=5 tags.b={{x}}").code == 0
    assert media.read("envs/staging.yaml").startswith("# nothing yet\ntags:\n  a: 5\n")
    assert "already" in media.dectl("set -e staging tags.b={{x}}").stdout


@pytest.mark.parametrize(
    "words",
    [
        "libraries=news",
        "max_instances=1 environment=x",
        "nokey",
        "max_instances=abc",
        "--from local nope",
    ],
)
def test_a_refusal_writes_nothing(media, words):
    assert media.dectl(f"set -e staging {words}").code == 1
    assert changed_lines(media) == []


def test_a_misspelt_key_gets_a_warning(media):
    assert 'Did you mean "inspector_tag"?' in media.dectl("set -e staging inspecter_tag=2").stderr


def test_set_never_edits_a_file_that_other_environments_load(media):
    run = media.dectl("set -e preview --var pr=1 inspector_tag=2")
    assert run.stdout.startswith("dectl.yaml")


def test_an_empty_variable_makes_no_preview(media):
    run = media.apply("-e preview --var pr=", code=1)
    assert (run.requests, "name_prefix needs it" in run.stderr) == ([], True)


def test_diff_points_out_settings_that_no_object_shows(media):
    media.edit("dectl.yaml", "env: CATALOGUE_TOKEN", "env: DECTL_PASSWORD")
    media.edit("dectl.yaml", '    protect: ["pipeline/ingest-*"]\n', "")
    assert "settings: protect, secrets" in media.dectl("diff --base HEAD -e production").stderr


def test_the_embedded_database_stays_out_of_git(media):
    media.backends.clear()
    media.plan()
    assert (media.root / ".dectl/local.db").exists()
    assert media.git("status", "--porcelain") == ""


def test_half_of_a_secret_cut_by_a_comma_is_not_named(media):
    media.write("secrets/db.yaml", "db: {PASSWORD: a,MARKER}")
    run = media.dectl("validate secrets/db.yaml")
    assert "a comma cuts a value" in run.stderr
    assert "MARKER" not in run.output


@pytest.mark.parametrize("environment", ["local", "staging"])
def test_the_examples_cases_pass_with_and_without_a_prefix(media, environment):
    run = media.dectl(f"test -e {environment}")
    assert run.stdout.splitlines()[-1] == "5 cases: 5 passed, 0 failed.", run.output


def test_a_var_that_no_file_uses_is_an_error(media):
    (found,) = media.plan("--var inspector_tga=2 --var notifier_tag=2", code=1).json["diagnostics"]
    assert found["message"] == "local does not use --var inspector_tga"
    assert found["hint"] == 'Did you mean "inspector_tag"?'


def test_a_preview_skips_the_cases_of_what_it_leaves_out(media):
    run = media.dectl("test -e preview --var pr=1 -k re")
    assert run.code == 0, run.output
    assert "skipped the cases of digest" in run.stderr
    assert media.dectl("test -e preview --var pr=1 tests/digest.test.yaml").code == 1


def test_a_short_name_never_means_another_environments_object(media):
    media.apply("-e production")
    media.apply("-e preview --var pr=1")
    logs = media.dectl("logs digest -e preview --var pr=1")
    assert (logs.code, "no pipeline/pr-1-digest" in logs.stderr) == (1, True)
    tick = media.dectl("sim tick morning -e preview --var pr=1 --state ../cluster.db")
    assert (tick.code, "no trigger 'pr-1-morning'" in tick.stderr) == (1, True)


def test_history_takes_either_name_and_refuses_an_unknown_one(media):
    for name in ("digest", "staging-digest"):
        assert len(media.dectl(f"history pipeline/{name} -e staging -o json").json["commits"]) == 1
    assert media.dectl("history pipeline/nonesuch -e staging").code == 1


def test_a_promotion_without_keys_takes_only_the_image_tags(media):
    media.dectl("set -e staging notifier_tag=1.10")
    done = media.dectl("set -e production --from staging -o json").json["variables"]
    assert {each["key"]: each["after"] for each in done} == {
        "inspector_tag": "1.1.0",
        "notifier_tag": "1.10",
    }
    assert "Nothing to set" in media.dectl("set -e production --from staging").stdout
    assert media.dectl("set -e production --from staging --require-ready").code == 1
    assert media.dectl("set -e production").code == 1


def test_a_promotion_without_keys_reaches_into_maps_and_through_templates(media):
    with media.document("dectl.yaml") as config:
        config["vars"]["notifier_tag"] = "{{ notifier.version }}-{{ environment }}"
    for name, number in {"staging": 2, "production": 1}.items():
        with media.document(f"envs/{name}.yaml") as variables:
            del variables["notifier_tag"]
            variables["notifier"] = {"version": f"v{number}", "replicas": number}
    done = media.dectl("set -e production --from staging -o json").json["variables"]
    assert {each["key"] for each in done} == {"inspector_tag", "notifier.version"}
    assert "v2-production" in media.dectl("render -e production").stdout
