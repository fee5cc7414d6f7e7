"""The command that `import` prints, when a credential has become a variable."""

import re
import shlex


def test_it_names_the_variable_and_the_mask_is_never_deployed(world):
    world.apply()
    assert world.dectl("forget pipeline/thumbnails --yes").code == 0
    world.remove("pipelines")
    entries = [{"name": "DB_PASSWORD", "value": "correct-horse-battery"}]
    world.ui.edit("pipeline/thumbnails", {"manifest.config.environment_variables": entries})

    [printed] = re.findall(
        r"then run `dectl (.*)`", world.dectl("import pipeline/thumbnails").stdout
    )
    pasted = world.dectl([*shlex.split(printed), "--yes"])
    assert (pasted.code, pasted.writes) == (1, [])
    assert "[masked-value]" in pasted.output

    filled = shlex.split(printed.replace("(sensitive)", "correct-horse-battery"))
    assert world.dectl([*filled, "--yes"]).code == 0
    deployed = world.ui.deployed("pipeline/thumbnails")["config"]["environment_variables"]
    assert entries[0] in deployed
