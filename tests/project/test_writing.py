"""The quick way to write an object gives the very text that PyYAML would."""

import random

from dectl.project.editing.writing import dump, dump_object

PIECES = [
    *"aZ_01.-:/* #'\"\n\té[{,&!%@~=<",
    "no",
    "null",
    "1e3",
    "0x1F",
    "2026-01-01",
    "---",
    "...",
]
PIECES += ["12:30", ".inf", ".jpg", "y", "x" * 70, "{{ a }}"]


def test_any_document_is_written_as_pyyaml_writes_it():
    chance = random.Random(0)

    def text():
        return "".join(chance.choices(PIECES, k=chance.choice((0, 1, 1, 2, 3))))

    def key():
        return text() if chance.random() < 0.1 else chance.choice(("name", "a_b", "c"))

    def value(depth):
        size = range(chance.randrange(3))
        match chance.randrange(6 if depth else 4):
            case 4:
                return [value(depth - 1) for _ in size]
            case 5:
                return {key(): value(depth - 1) for _ in size}
            case 3:
                return chance.choice((None, True, 0, -3, 0.5, 1e30, ("a",)))
        return text()

    for _ in range(600):
        document = {"kind": value(3), key(): value(2)}
        assert dump_object(document) == dump([document])
