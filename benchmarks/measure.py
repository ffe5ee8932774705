"""Runs a command against the sandbox, and says what it cost."""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A child starts with its parent's peak memory, so a small process of its own starts each command.
_TIMER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
unit = 2**20 if sys.platform == "darwin" else 2**10
print(json.dumps([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """`mebibytes` is the peak of the largest process."""

    wall: float
    cpu: float
    mebibytes: float
    calls: int


def measure(command: list[str], directory: Path, environment: dict[str, str], calls: list[object]) -> Cost:
    calls.clear()
    timer = [sys.executable, "-S", "-c", _TIMER, *command]
    done = subprocess.run(timer, cwd=directory, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout), len(calls))


def median(costs: list[Cost]) -> Cost:
    return Cost(
        *(statistics.median_low(values) for values in zip(*(vars(c).values() for c in costs), strict=True))
    )
