"""Finds the regular expressions of the package and its schemas, and texts that strain them."""

import ast
import importlib
import json
import random
import re
from contextlib import suppress
from re import _parser

from support.folder import REPOSITORY

_METHODS = {"match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer"}
_ANCHORED = {"match", "fullmatch"}


def expressions():
    """Yield (where, pattern, method); the method is `search` wherever it may scan a text."""
    for path in sorted((REPOSITORY / "dectl").rglob("*.py")):
        source = path.read_text("utf-8")
        if re.search(r"^import re$", source, re.MULTILINE):
            yield from _in_module(path.relative_to(REPOSITORY), source)
    for path in sorted((REPOSITORY / "schemas").glob("*.json")):
        for pattern in re.findall(r'"pattern": (".*")', path.read_text("utf-8")):
            yield path.name, re.compile(json.loads(pattern)), "fullmatch"


def _in_module(path, source):
    scope = {"re": re}
    if "scaffold/action" not in path.as_posix():
        scope = vars(importlib.import_module(".".join(path.with_suffix("").parts)))
    tree = ast.parse(source)
    names = {
        node.value: node.targets[0].id
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="re"), attr=method)):
                used = {method} & _METHODS
            case _:
                continue
        if method == "compile":
            used = set(re.findall(rf"\b{names.get(call)}\.(\w+)", source)) & _METHODS or {"search"}
        with suppress(NameError):  # one that is built at run time
            flags = [each.value for each in call.keywords if each.arg == "flags"]
            parts = call.args if method == "compile" else call.args[:1] + flags
            pattern = re.compile(*(eval(ast.unparse(part), scope) for part in parts))
            for each in {each if each in _ANCHORED else "search" for each in used}:
                yield f"{path}:{call.lineno}", pattern, each


def straining(pattern, count, seed=0):
    """Yield (start, unit, end): a near match of the pattern, with a part to repeat."""
    chance = random.Random(seed)
    tree = _parser.parse(pattern.pattern, pattern.flags)
    for _ in range(count):
        text = _sample(tree, chance) or "a"
        start = chance.randrange(len(text))
        stop = start + chance.choice([1, 1, 1, 2, 3, len(text)])
        before = text[:start] if chance.random() < 0.7 else ""
        yield before, text[start:stop], chance.choice(["", "\n\n", "\0 ", "é!"])


def _sample(tree, chance):
    return "".join(_piece(str(kind), value, chance) for kind, value in tree)


def _piece(kind, value, chance):
    match kind:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(chance.choice(value))
        case "CATEGORY":
            return {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " "}.get(str(value), "a")
        case "IN" if str(value[0][0]) != "NEGATE":
            return _sample([chance.choice(value)], chance)
        case "ANY" | "NOT_LITERAL" | "IN":
            return chance.choice("aa1 :#")
        case "BRANCH":
            return _sample(chance.choice(value[1]), chance)
        case "SUBPATTERN":
            return _sample(value[-1], chance)
        case "ATOMIC_GROUP":
            return _sample(value, chance)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, part = value
            return "".join(_sample(part, chance) for _ in range(min(most, least + 1)))
    return ""
