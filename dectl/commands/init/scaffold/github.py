"""The GitHub workflows of a project, and the action that they share."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

CREDENTIALS = ("DECTL_USERNAME", "DECTL_PASSWORD", "DECTL_TOKEN")
ACTION = ".github/actions/dectl"

_ACTION_FILES = ("action.yml", "install.sh", "run.sh", "login.py", "publish.py")


@dataclass(frozen=True)
class Target:
    """An environment that CI applies."""

    project: str
    name: str
    secrets: tuple[str, ...]
    """The environment variables that hold secret values."""
    has_lease: bool
    builds: bool

    @property
    def owner(self) -> str:
        return f"{self.project}/{self.name}"

    @property
    def slug(self) -> str:
        return _slug(f"{self.project}-{self.name}")

    @property
    def reading_environment(self) -> str:
        """For plans and drift checks, which must not wait for the approval that applies need."""
        return f"{self.name}-read"


@dataclass(frozen=True)
class Workflows:
    project: str
    targets: tuple[Target, ...]
    """Several are stages, which one workflow applies in this order."""
    directory: str
    """The project's folder, from the top of the repository."""
    branch: str
    source: str | None
    """Where dectl is installed from; None leaves that to a repository variable."""

    @property
    def is_staged(self) -> bool:
        return len(self.targets) > 1

    @property
    def staged_file(self) -> str:
        return f"{_slug(self.project)}-release.yml"

    @property
    def has_cases(self) -> str:
        """A condition that GitHub evaluates in each run, since a branch may add the first case."""
        folder = re.sub(r"[][*?]|^[!#]", "?", self.directory).replace("'", "''")
        return f"hashFiles('{folder}/tests/**/*.test.y*ml') != ''"

    def files(self) -> dict[str, str]:
        """The text of each file, by its path from the top of the repository."""
        templates, action = _templates(), files(__package__) / "action"

        def render(name: str, **values: object) -> str:
            template = templates.get_template(f"{name}.yml.jinja")
            return template.render(ci=self, credential_names=CREDENTIALS, **values)

        workflows = {
            f"{target.slug}-{name}.yml": render(
                name, target=target, file_pattern=f"{target.slug}-*.yml"
            )
            for target in self.targets
            for name in (("plan", "drift") if self.is_staged else ("plan", "apply", "drift"))
        }
        if self.is_staged:
            workflows[self.staged_file] = render("stages", file_pattern=self.staged_file)
        return {f".github/workflows/{name}": text for name, text in workflows.items()} | {
            f"{ACTION}/{name}": (action / name).read_text("utf-8") for name in _ACTION_FILES
        }


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]", "-", f"dectl-{name}")


def _templates() -> Environment:
    # Square brackets, because GitHub's own expressions use braces.
    templates = Environment(
        loader=PackageLoader(__package__, "workflows"),
        block_start_string="[%",
        block_end_string="%]",
        variable_start_string="[[",
        variable_end_string="]]",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    templates.filters["literal_pattern"] = lambda text: re.sub(r"[][*?+!\\]", r"\\\g<0>", text)
    templates.filters["literal"] = lambda text: "'" + text.replace("'", "''") + "'"
    return templates
