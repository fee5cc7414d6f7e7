"""How layers of variables combine, and what is said when one hides another."""

import pytest
import yaml


@pytest.fixture
def layered(world):
    with world.document("dectl.yaml") as config:
        config["vars"]["tags"] = {"indexer": "v1", "thumbnailer": "v2"}
        config["environments"]["local"]["var_files"] = ["local.yaml"]
    for name in ("indexer", "thumbnailer"):
        world.edit(f"functions/{name}.yaml", "1.0.0", f'"{{{{ tags.{name} | default(0) }}}}"')
    world.write("local.yaml", "")
    return world


def image_tags(world, options=""):
    run = world.dectl(f"render {options}")
    assert run.code == 0, run.output
    return [each["image_tag"] for each in yaml.safe_load_all(run.stdout) if "image_tag" in each]


def findings(world, options=""):
    found = world.dectl(f"validate -v -o json {options}").json["diagnostics"]
    return [each for each in found if each["code"] != "skipped"]


@pytest.mark.parametrize(
    "text",
    ["", 'two: v2\ntags: {indexer: v1, thumbnailer: "{{ two }}"}\n'],
    ids=["plain", "template"],
)
def test_a_dotted_var_sets_one_entry(layered, text):
    layered.write("local.yaml", text)
    assert image_tags(layered, "--var tags.indexer=1.10") == ["1.10", "v2"]
    assert findings(layered, "--var tags.indexer=1.10") == []


def test_other_variables_see_a_dotted_var(layered):
    layered.write("local.yaml", 'registry: "hub-{{ tags.indexer }}"\n')
    assert "hub-v9" in layered.dectl("render --var tags.indexer=v9").stdout


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ("tags.indexr=v9", "unused-variable"),
        ("environment=prod", "unused-variable"),
        ("bucket.name=x", "bad-variable"),
        ("tags..indexer=x", "bad-variable"),
    ],
)
def test_a_var_that_cannot_take_effect_is_reported(layered, given, code):
    assert [each["code"] for each in findings(layered, f"--var {given}")] == [code]


def test_a_dotted_name_in_a_file_is_reported(layered):
    layered.write("local.yaml", "tags.indexer: v9\n")
    [found] = findings(layered)
    assert (found["code"], found["file"]) == ("unused-variable", "local.yaml")


def test_null_leaves_the_earlier_layer_in_force(layered):
    layered.write("local.yaml", "tags:\n  # indexer: v3\n")
    assert image_tags(layered) == ["v1", "v2"]
    assert findings(layered) == []


def test_a_map_that_drops_keys_gets_a_note(layered):
    layered.write("local.yaml", "tags: {indexer: v3}\n")
    assert image_tags(layered) == ["v3", "0"]
    [note] = findings(layered)
    assert (note["severity"], note["file"], note["line"]) == ("note", "local.yaml", 1)
    assert note["message"].endswith("drops thumbnailer")


@pytest.mark.parametrize("text", ["", "tags:\n"])
def test_set_says_when_it_copies_an_inherited_map(layered, text):
    layered.write("local.yaml", text)
    assert "thumbnailer had to be copied" in layered.dectl("set tags.indexer=v3").stderr
    assert image_tags(layered) == ["v3", "v2"]
    assert "copied" not in layered.dectl("set tags.indexer=v4").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tags:\n\tindexer: v3\n", "not tabs"),
        ("bucket:\xa0a\n", "no-break space"),
        ("bucket:\xa0a\nregistry: b\n", "no-break space"),
        ("bucket: \xa0a\n", "no-break space"),
        ("bucket\xa0: a\n", "no-break space"),
        ("tags:\n  indexer\xa0: v3\n  thumbnailer: v2\n", "no-break space"),
        ("\u200bbucket: a\n", "invisible character"),
        ('bucket: "{{ tags.indxer }}"\n', "the map has no entry indxer"),
        ("tags:\n\xa0\xa0indexer: v3\n", "no-break space"),
        ("tags:\n  indexer:\xa0v3\n", "no-break space"),
        ("a: &a {x: 1}\nb: &b {y: 1}\nc:\n  <<: *a\n  <<: *b\n", "<<: [*first, *second]"),
    ],
)
def test_a_badly_typed_file_of_variables_gets_its_true_cause(layered, text, cause):
    layered.write("local.yaml", text)
    [found] = [each for each in findings(layered) if each["file"] == "local.yaml"]
    assert cause in found["message"] + found["hint"]
    assert "exclude" not in found["hint"]


@pytest.mark.parametrize("text", ["photos-{{ zone }}", "{{ 'a-' ~ zone }}", "{{ 'a-' + zone }}"])
def test_an_empty_variable_inside_text_gets_its_true_cause(layered, text):
    layered.write("local.yaml", f'zone:\nbucket: "{text}"\n')
    [found] = findings(layered)
    assert 'write "" for empty text' in found["hint"]
