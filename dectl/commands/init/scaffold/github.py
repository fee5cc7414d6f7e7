"""The GitHub workflows of one environment, and the action that they share."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

CREDENTIALS = ("DECTL_USERNAME", "DECTL_PASSWORD", "DECTL_TOKEN")

_ACTION_FILES = ("action.yml", "install.sh", "run.sh", "publish.py")
_WORKFLOWS = ("plan", "apply", "drift")


@dataclass(frozen=True)
class Workflows:
    project: str
    environment: str
    directory: str
    """The project's folder, from the top of the repository."""
    branch: str
    source: str | None
    """Where dectl is installed from; None leaves that to a repository variable."""
    secrets: tuple[str, ...]
    """The environment variables that hold secret values."""
    has_lease: bool

    @property
    def owner(self) -> str:
        return f"{self.project}/{self.environment}"

    @property
    def slug(self) -> str:
        return re.sub(r"[^\w.-]", "-", f"dectl-{self.project}-{self.environment}")

    @property
    def reading_environment(self) -> str:
        """For plans and drift checks, which must not wait for the approval that applies need."""
        return f"{self.environment}-read"

    @property
    def has_cases(self) -> str:
        """A condition that GitHub evaluates in each run, since a branch may add the first case."""
        folder = re.sub(r"[][*?]|^[!#]", "?", self.directory).replace("'", "''")
        return f"hashFiles('{folder}/tests/**/*.test.y*ml') != ''"

    def files(self) -> dict[str, str]:
        """The text of each file, by its path from the top of the repository."""
        templates, action = _templates(), files(__package__) / "action"
        return {
            f".github/workflows/{self.slug}-{name}.yml": templates.get_template(
                f"{name}.yml.jinja"
            ).render(ci=self, credential_names=CREDENTIALS)
            for name in _WORKFLOWS
        } | {
            f".github/actions/dectl/{name}": (action / name).read_text("utf-8")
            for name in _ACTION_FILES
        }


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
    return templates
