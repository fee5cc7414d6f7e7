"""Finds each `--var` that an environment does not use.

Such a variable is misspelt, or was meant for another environment.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dectl.model.diagnostics import Diagnostic, did_you_mean, error
from dectl.project.config import Config, Environment
from dectl.project.objects.reading import Reader

UNUSED_VARIABLE = "unused-variable"
_TARGET_SETTINGS = ("name_prefix", "url", "tenant")


def used_overrides(config: Config, reader: Reader, environment: Environment) -> set[str]:
    """The keys of `--var` that the environment's settings, rules, files or cases read."""
    if not environment.overrides:
        return set()
    from dectl.project.templates.mentions import Mention, mentions  # jinja2 is slow to import

    sections = (config.settings, config.settings["environments"][environment.name])
    values = [
        *(section | {"vars": None, "environments": None} for section in sections),
        *("{{" + rule["require"] + "}}" for rule in config.rules.rules.values()),
        *reader.contents(environment),
    ]
    variables = config.written_variables(environment.name)
    mentioned = mentions(values, variables)

    def is_used(key: str) -> bool:
        name, *entries = key.split(".")
        if name == "environment":
            return environment.overrides[key] == environment.name
        if Mention(name, is_whole=True) in mentioned:
            return True
        # Templates only look up entries of this variable, so the entry's name must occur too.
        words = set(re.findall(r"[\w-]+", repr((values, variables))))
        return Mention(name, is_whole=False) in mentioned and words.issuperset(entries)

    return set(filter(is_used, environment.overrides))


def unused_errors(keys: Iterable[str], environments: list[Environment]) -> Iterator[Diagnostic]:
    """An error for each key of `--var` that none of these environments uses."""
    known = {name for environment in environments for name in environment.variable_files}
    who = f"{environments[0].name} does not use" if len(environments) == 1 else "nothing uses"
    for key in keys:
        hint = did_you_mean(key, known - {key}) or "Choose the environment with -e, or drop it."
        yield replace(error(UNUSED_VARIABLE, f"{who} --var {key}", hint=hint), variable=key)


def misdirected_overrides(config: Config, environment: Environment) -> Iterator[Diagnostic]:
    """An error for each `--var` that selects a preview of another environment than this one."""
    if not environment.overrides:
        return
    from dectl.project.templates.mentions import mentions  # jinja2 is slow to import

    def read_by(name: str, keys: Iterable[str]) -> set[str]:
        settings = map(config.settings["environments"][name].get, keys)
        return {mention.name for mention in mentions(settings, config.written_variables(name))}

    for key in sorted(environment.overrides.keys() - read_by(environment.name, _TARGET_SETTINGS)):
        for other in config.settings["environments"]:
            if key in read_by(other, ["name_prefix"]):
                message = f"--var {key} chooses a copy of {other}, but this is {environment.name}"
                yield error(UNUSED_VARIABLE, message, hint="Choose the environment with -e.")
                break
