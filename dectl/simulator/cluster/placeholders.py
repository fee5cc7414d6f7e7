"""A fixture's objects stand in for real ones, until a project declares those."""

from dectl.simulator.cluster.call import ROOT
from dectl.simulator.state.database import Database
from dectl.simulator.state.store import Kind, Record

_SECTIONS = {"functions": Kind.FUNCTION, "triggers": Kind.TRIGGER, "registries": Kind.REGISTRY}


def placeholders(database: Database) -> dict[str, Record]:
    """Those that nobody has tagged, by address, such as `function/NAME`."""
    with database.transaction() as store:
        return {
            f"{kind.noun.lower()}/{name}": record
            for section, kind in _SECTIONS.items()
            for name in store.fact("fixture")[section]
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
