"""How dectl tells an object that was deleted on the cluster from one that was never applied."""

from collections.abc import Mapping

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.forms.pipeline import references
from dectl.plan.compare.written import CommitReader
from dectl.plan.plan import Plan


class Deletions:
    def __init__(self, plan: Plan, live: Mapping[Address, Live], past: CommitReader) -> None:
        self._desired, self._live, self._past = plan.desired, live, past
        self._writes = {change.address: change.write for change in plan.changes}
        owned = [
            each
            for _, each in sorted(live.items())
            if each.is_owned_by(plan.desired.owner) and not each.is_deleting
        ]
        self._pipelines = [each for each in owned if each.address.kind is Kind.PIPELINE]
        commits = {each.stamp.commit for each in owned if each.stamp and each.stamp.commit}
        self._commits = sorted(commit for commit in commits if not commit.dirty)

    def evidence(self, address: Address) -> str | None:
        """Say what shows that an object was deleted. None if it is there, or nothing shows it."""
        live, is_declared = self._live.get(address), address in self._desired.objects
        if live and not live.is_deleting:
            return None
        if live and live.is_owned_by(self._desired.owner) and is_declared:
            return "the cluster is still removing it"
        for pipeline in self._pipelines:
            if self._is_dropped(address, pipeline):
                continue
            if pipeline.deployed and address in references(pipeline.deployed):
                return f"{pipeline.address} was deployed with it"
            if str(address) in pipeline.spec["inputs"]:
                return f"{pipeline.address} was saved with it"
        if not is_declared:
            return None
        for commit in self._commits:
            if (old := self._past(commit.sha)) and address in old.objects:
                return f"commit {commit} declared it, and was applied here"
        return None

    def _is_dropped(self, address: Address, pipeline: Live) -> bool:
        """Whether the files have dropped the object too, so that its absence is not drift."""
        write = self._writes.get(pipeline.address)
        if write is None or address in self._desired.objects:
            return False
        return address not in references(write.spec)
