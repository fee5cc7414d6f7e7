"""Running the commands that dectl suggests, as someone would who pastes them."""

import shlex


def paste(world, line, *, code=0):
    """Run each command of the line in the project's folder, and confirm those that ask."""
    for program, *words in map(shlex.split, line.split(" && ")):
        if program == "git":
            world.git(*words)
        else:
            run = world.dectl([*words, "--yes"] if words[0] in ("apply", "rollback") else words)
            assert run.code == code, run.output
