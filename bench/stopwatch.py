"""Runs a command and writes its seconds, peak memory and processor time to a file.

A child's peak starts at its parent's size, so this is a small program of its own.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - started
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    with open(report, "w") as file:  # noqa: PTH123 (pathlib would add to the size)
        print(seconds, megabytes, usage.ru_utime + usage.ru_stime, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
