r"""Plays the `commands` script of a case in tests/acceptance.

A case starts from examples/thumbnails with its own `project/` laid over it. Lines are split as a
shell splits them, `\n` in a file's text is a line break, and values are YAML.

    dectl ARGUMENT...            run it; the output and exit code go to expected.txt
    quietly ARGUMENT...          run dectl as set-up: it must exit 0, and is not shown
    write FILE TEXT | edit FILE OLD NEW | remove PATH... | cat FILE
    commit [MESSAGE] | git ARGUMENT... | env NAME=VALUE... | wait SECONDS
    holds FIXTURE | switch NAME... | running PIPELINE
    ui create ADDRESS BODY | ui deploy ADDRESS | ui delete ADDRESS
    ui edit ADDRESS [PATH=VALUE...] [--no-deploy] [--erase-tags]
"""

import re
import shlex

import yaml

_EDIT_FLAGS = ("--no-deploy", "--erase-tags")
_VOLATILE = {
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)?": "[DATE]",
    r"\b\d\d:\d\d:\d\d\b": "[TIME]",
    r"127\.0\.0\.1:\d+": "127.0.0.1:[PORT]",
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "[GUID]",
    r"\brun [0-9a-f]{8}\b": "run [RUN]",
}


def play(case, world):
    """Return the text of each file that the case should hold."""
    if (case / "project").is_dir():
        world.copy(case / "project")
    screen, writes = [], []
    for line in (case / "commands").read_text(encoding="utf-8").splitlines():
        if not line or line.startswith("#"):
            screen.append(f"{line}\n")
            continue
        screen.append(f"$ {line}\n")
        verb, *arguments = shlex.split(line)
        if verb == "dectl":
            run = world.dectl(arguments)
            screen += [run.output, f"[exit {run.code}]\n"]
            if run.writes:
                writes += [f"$ {line}\n", *(f"{each} -> {each.status}\n" for each in run.writes)]
        else:
            screen.append(_perform(world, verb, arguments) or "")
    text = "".join(screen).replace(str(world.scratch), "[TMP]")
    for pattern, placeholder in _VOLATILE.items():
        text = re.sub(pattern, placeholder, text)
    return {"expected.txt": text, "writes.txt": "".join(writes)}


def _perform(world, verb, arguments):
    match verb, *arguments:
        case "quietly", *command:
            run = world.dectl(command)
            assert run.code == 0, run.output
            world.settle()
        case "write", path, text:
            world.write(path, _lines(text))
        case "edit", path, old, new:
            world.edit(path, _lines(old), _lines(new))
        case "remove", *paths:
            for path in paths:
                world.remove(path)
        case "cat", path:
            return world.read(path)
        case "commit", *message:
            world.commit(*message)
        case "git", *command:
            return world.git(*command)
        case "env", *pairs:
            world.environ |= dict(pair.split("=", 1) for pair in pairs)
        case "wait", seconds:
            world.clock.sleep(float(seconds))
        case "holds", fixture:
            world.holds(**yaml.safe_load(fixture))
        case "switch", *names:
            world.configure(*names)
        case "running", pipeline:
            images = sorted((world.simulator.running(pipeline) or {}).items())
            return "".join(f"{name}: {image}\n" for name, image in images) or "nothing\n"
        case "ui", "create", address, body:
            world.ui.create(address, yaml.safe_load(body))
        case "ui", "edit", address, *words:
            pairs = (word.split("=", 1) for word in words if word not in _EDIT_FLAGS)
            deploy, keep_tags = (flag not in words for flag in _EDIT_FLAGS)
            values = {path: yaml.safe_load(value) for path, value in pairs}
            world.ui.edit(address, values, deploy=deploy, keep_tags=keep_tags)
        case "ui", "deploy", address:
            world.ui.deploy(address)
        case "ui", "delete", address:
            world.ui.delete(address)
        case _:
            raise ValueError(f"not a transcript command: {shlex.join([verb, *arguments])}")
    return None


def _lines(text):
    return text.replace(r"\n", "\n")
