import signal

import pytest


@pytest.fixture
def guard():
    """Stops what runs for 5 seconds of processor time, however busy the machine is."""

    def stop(*_):
        raise TimeoutError

    def run(work, seconds=5):
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            work()
        except TimeoutError:
            return False
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return True

    earlier = signal.signal(signal.SIGVTALRM, stop)
    yield run
    signal.signal(signal.SIGVTALRM, earlier)
