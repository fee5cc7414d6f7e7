"""Follows a guide in docs/guides as its reader would, in a shell and an empty folder.

    ```yaml or ```python   whose first line is `# PATH`: writes that file, without that line
    ```diff                whose first line is `# PATH`: makes that edit
    ```console             runs each `$ COMMAND`, and compares both streams with the lines below it

In output, a line `...` stands for any lines. A command must exit 0, unless `$ echo $?` follows it.
Other blocks are only read. `--update-transcripts` replaces wrong output with the real one.
"""

import os
import re
import subprocess
from contextlib import ExitStack

from support.manual import PAGES
from support.program import dectl_program
from support.world import World

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_FILE = re.compile(r"# ([\w./-]+\.\w+)\n")
_STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_TIME_OR_COMMIT = re.compile(r"\d\d:\d\d:[\d.]+|\b\d+(\.\d+)? ?m?s\b|(?<!src-)\b[0-9a-f]{12}\b")
_SHOW_EXIT_CODE = "echo $?"
_SECONDS_TO_TYPE = 5


class Reader(ExitStack):
    """Every `https:` URL leads to `tenant`, a `World`. A `sim:` URL opens its own file.

    `before` maps a command to a function that plays what others do just before its first use.
    `aliases` maps text in the guide, such as a server's address, to what stands for it here.
    `on_text` is given each ```text block in its turn, so that a test can check it.
    """

    def __init__(self, update):
        super().__init__()
        self._update = update
        self.tenant = self.enter_context(World(None))
        self.home = self.tenant.scratch / "home"
        self.home.mkdir()
        self.before, self.aliases = {}, {"/home/you": str(self.home)}
        self.on_text = lambda _: None
        self.backends = {"https": self.tenant.backends["sim"]}
        program = self.enter_context(dectl_program(self.tenant.clock, self.backends))
        (self.home / ".gitconfig").write_text(
            "[user]\nname = You\nemail = you@example.com\n[init]\ndefaultBranch = main\n"
        )
        self.environ = {
            "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "PWD": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._exit_code = 0

    def follow(self, name):
        page = PAGES[name]
        shown = page.read_text(encoding="utf-8")
        real = _BLOCK.sub(self._follow_block, shown)
        assert self._exit_code == 0, "the last command failed"
        if self._update:
            page.write_text(real, encoding="utf-8")
        assert real == page.read_text(encoding="utf-8")

    def run(self, command):
        """Run a line of shell, and keep the folder and the variables that it leaves."""
        self.tenant.clock.sleep(_SECONDS_TO_TYPE)
        state, now = self.tenant.scratch / "environ", f"{self.tenant.clock.wall():.0f} +0000"
        done = subprocess.run(
            ["bash", "-c", f"trap 'env -0 >{state}' EXIT\n{self._as_here(command)}"],
            cwd=self.environ["PWD"],
            env=self.environ | {"GIT_AUTHOR_DATE": now, "GIT_COMMITTER_DATE": now},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.environ = dict(pair.split("=", 1) for pair in state.read_text().split("\0")[:-1])
        return done.returncode, self._as_shown(done.stdout)

    def _follow_block(self, block):
        language, text = block.groups()
        if language == "console":
            return f"```console\n{_STEP.sub(self._follow_step, text)}```"
        if language == "text":
            self.on_text(text)
        elif named := _FILE.match(text):
            file = self.home / self.environ["PWD"] / named[1]
            content = self._as_here(text[named.end() :])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(_edited(file, content) if language == "diff" else content)
        return block[0]

    def _follow_step(self, step):
        command, shown = step.groups()
        if command == _SHOW_EXIT_CODE:
            code, self._exit_code = self._exit_code, 0
            return f"$ {command}\n{code}\n"
        assert self._exit_code == 0, f"before `{command}`, this failed:\n{self._output}"
        if play := self.before.pop(command, None):
            play()
        self._exit_code, self._output = self.run(command)
        return step[0] if _fits(shown, self._output) else f"$ {command}\n{self._output}"

    def _as_here(self, text):
        for shown, real in self.aliases.items():
            text = text.replace(shown, real)
        return text

    def _as_shown(self, text):
        for shown, real in self.aliases.items():
            text = text.replace(real, shown)
        return text


def _edited(file, diff):
    lines = [line if line != "\n" else " \n" for line in diff.splitlines(keepends=True)]
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    text = file.read_text()
    assert text.count(old) == 1, f"{file} holds this {text.count(old)} times:\n{old}\n{text}"
    return text.replace(old, new)


def _fits(shown, output):
    """Whether this is the output, but for the lines left out, times and commits' hashes."""
    shown, output = (_TIME_OR_COMMIT.sub("", text) for text in (shown, output))
    parts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
    return re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, parts)), output)
