"""A clock that a test shares with the processes that it starts, so that none of them waits out a sleep."""

import math
import runpy
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

_TICK = timedelta(milliseconds=50)


class SkippingClock:
    """Real time, in which a sleep passes at once.

    The length of `file` says how many ticks have been skipped, since processes can append without a lock.
    """

    def __init__(self, file):
        self._file = Path(file)
        self._file.touch()

    def now(self):
        return datetime.now(UTC) + self._file.stat().st_size * _TICK

    def sleep(self, seconds):
        with self._file.open("ab") as file:
            file.write(bytes(math.ceil(seconds / _TICK.total_seconds())))

    def running(self, script):
        """The command that runs one of Batchwright's installed scripts on this clock."""
        return (sys.executable, "-P", __file__, self._file, script)


def _run(file, script, *arguments):
    from batchwright.aws.client import Aws

    make = Aws.__init__
    Aws.__init__ = lambda self, **options: make(self, **{**options, "clock": SkippingClock(file)})
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _run(*sys.argv[1:])
