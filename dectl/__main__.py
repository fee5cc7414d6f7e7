from dectl.cli import run

run()
