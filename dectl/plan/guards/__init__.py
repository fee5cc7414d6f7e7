"""The checks that block a change. `table.py` lists them all, in order of precedence."""
