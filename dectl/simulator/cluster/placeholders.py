"""A fixture's functions and triggers stand in for real ones, until a project declares those."""

from dectl.simulator.cluster.call import ROOT
from dectl.simulator.state.database import Database
from dectl.simulator.state.store import Kind, Record


def placeholders(database: Database) -> dict[str, Record]:
    """Those that nobody has tagged, by `function/NAME` or `trigger/NAME`."""
    with database.transaction() as store:
        return {
            f"{noun}/{name}": record
            for noun, kind in (("function", Kind.FUNCTION), ("trigger", Kind.TRIGGER))
            for name in store.fact("fixture")[f"{noun}s"]
            if (record := store.find(kind, name=name))
            if record["owner"] == ROOT and not record["tags"]
        }


def give_way(database: Database, placeholder: Record, tags: list[str]) -> None:
    """Free the name. Pipelines may pin a function's later revisions, so it is tagged instead."""
    with database.transaction(write=True) as store:
        if placeholder.kind is Kind.FUNCTION and placeholder["last_revision_number"] > 1:
            store.save(placeholder.having(tags=tags))
        else:
            store.remove(placeholder)
