"""What each command costs in an account that others keep busy. Minutes are on the sandbox's own clock.

`python -m benchmarks.busy` prints this table alone.
"""

import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tests.conftest  # noqa: F401  (dummy keys and a loopback endpoint)
from tests.busy import BUSY, Size, fill
from tests.world import DAY, ENGINE, World, pipeline

_RETENTION = {"keep": 1, "grace": "1d"}


class Cost(NamedTuple):
    calls: int
    minutes: float
    throttled: int


def _cost(world: World, action: Callable[[], Any]) -> Cost:
    world.advance(600)
    world.sandbox.calls.clear()
    started = world.clock.now()
    action()
    calls = [call for call in world.sandbox.calls if call.caller == ENGINE]
    errors = Counter(call.error for call in calls)
    return Cost(len(calls), (world.clock.now() - started).total_seconds() / 60, errors["ThrottlingException"])


def _deployed(directory: Path, size: Size) -> World:
    world = World(directory)
    for image in (1, 2, 3):
        world.apply(pipeline(f"busybox:{image}", retention=_RETENTION))
    fill(world, size)
    return world


def measure(directory: Path, size: Size, *, with_prune: bool) -> Iterator[tuple[str, Cost]]:
    """The stack has revisions outside `keep`, of which two are due."""
    world = _deployed(directory, size)

    def replace_under(seconds: int, user_data: str) -> None:
        world.submit(seconds)
        world.apply(pipeline("busybox:4", user_data, retention=_RETENTION), wait=300)

    yield "`plan`", _cost(world, world.plan)
    yield (
        "`apply` of a new image",
        _cost(world, lambda: world.apply(pipeline("busybox:4", retention=_RETENTION))),
    )
    yield "`status`", _cost(world, lambda: world.deployment().status())
    yield "Replacing an environment that drains in 4 minutes", _cost(world, lambda: replace_under(240, "two"))
    yield "Replacing one whose job outlasts the wait", _cost(world, lambda: replace_under(3600, "three"))
    if with_prune:
        world.advance(DAY)
        yield "`prune` that deregisters", _cost(world, world.prune)
        if world.active() != [3, 4]:
            raise SystemExit(f"the prune left the revisions {world.active()}")


def peak_of_prune(directory: Path, jobs: int) -> float:
    """In MiB, of what is allocated while it runs, but for the sandbox's log of calls."""
    world = _deployed(directory, Size(0, 0, 0, jobs, 2, 1, 50, 0, 0))
    world.advance(DAY)
    world.sandbox.after_call.append(lambda call: world.sandbox.calls.clear())
    world.deployment().status()  # makes the clients
    tracemalloc.start()
    world.prune()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        busy = dict(measure(Path(directory), BUSY, with_prune=True))
        tenfold = dict(measure(Path(directory), BUSY.times_ten(), with_prune=False))
        print("| Work | Calls | Minutes | Throttled | Calls at ten times the size |\n|---|--:|--:|--:|--:|")
        for work, cost in busy.items():
            more = f"{tenfold[work].calls:,}" if work in tenfold else ""
            print(f"| {work} | {cost.calls:,} | {cost.minutes:.1f} | {cost.throttled} | {more} |", flush=True)
        for jobs in (50_000, 200_000):
            print(
                f"\nPeak of a prune among {jobs:,} jobs: {peak_of_prune(Path(directory), jobs):.1f} MiB",
                flush=True,
            )


if __name__ == "__main__":
    main()
