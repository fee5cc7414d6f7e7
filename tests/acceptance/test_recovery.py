"""The paperwork example plays the way from a faulty edit to recovered events."""

import re
import subprocess

from support.clock import VirtualClock
from support.folder import REPOSITORY
from support.program import dectl_program

LOST = ["4473", "4474", "4475"]


class TickingClock(VirtualClock):
    """Time passes between commands, as a failure must come clearly after its deploy."""

    def wall(self):
        self.sleep(0.1)
        return super().wall()


def test_failed_uploads_become_a_case_and_are_handled_after_the_fix():
    with dectl_program(TickingClock()) as program:
        command = [REPOSITORY / "examples/paperwork/play", program]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    *_, listed, saved, refused, fixed, sent, end = done.stdout.split("\n=== ")
    assert re.findall(r"invoices/2026/(\S+)\.pdf  substring not found", listed) == LOST
    assert "FAIL  invoices: reader no longer fails with substring not found" in saved
    assert "Nothing was sent." in refused
    assert "2 cases: 2 passed" in fixed
    assert re.findall(r"'invoice': '(\d+)', 'series': None", sent) == LOST
    assert "No dead letters wait." in end
    assert "127.0.0.1" not in done.stdout
