"""The program's dataclasses behave as Python's own."""

import subprocess
import sys

PROGRAM = """
import copy, dataclasses, sys, types
from dectl.tuning import tune

if sys.argv[1] == "tuned":
    tune()
module = sys.modules["dectl.example"] = types.ModuleType("dectl.example")
exec('''
from dataclasses import dataclass, field

@dataclass(frozen=True, order=True)
class Parent:
    self: int
    rest: tuple = field(default_factory=tuple, repr=False)

class Plain(Parent):
    pass

@dataclass(frozen=True, slots=True, kw_only=True)
class Child(Parent):
    more: str = "x"
''', vars(module))
for _ in range(2):  # through the stand-ins, then without them
    for cls in (module.Plain, module.Child, module.Parent):
        one, two = cls(1), dataclasses.replace(cls(self=1), self=2)
        print(one, one == copy.copy(one), one == two, one < two, len({one, two, cls(1)}))
        for wrong in (cls, lambda: setattr(one, "self", 3), lambda: delattr(one, "rest")):
            try:
                wrong()
            except (TypeError, dataclasses.FrozenInstanceError) as failure:
                print(type(failure).__name__)
print(module.Parent.__init__.__code__.co_varnames)
"""


def test_methods_that_are_compiled_late_give_the_same_results():
    plain, tuned = (
        subprocess.check_output([sys.executable, "-c", PROGRAM, mode], text=True)
        for mode in ("plain", "tuned")
    )
    assert "Child(self=1, more='x') True False True 2\nTypeError\nFrozenInstanceError" in plain
    assert tuned == plain
