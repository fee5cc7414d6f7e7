"""How a caller holds back the stages of a run, or ends it early."""

from collections.abc import Hashable


class Gate:
    """Lets everything through; a caller subclasses it. The run calls it between lease renewals."""

    def lets_start(self, stage: Hashable) -> bool:
        """Whether a stage, such as a wave, may start. After a no, the run asks again."""
        return True

    def must_stop(self) -> bool:
        """Whether to stop as Ctrl-C does. It is asked often, and may wait a few seconds at most."""
        return False
