"""`python -m tests.simulation --seeds 10000` runs a batch; `--replay SEED` tells one episode's story."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from collections import Counter
from functools import partial

import pytest

import tests.conftest  # noqa: F401  (dummy keys and a loopback endpoint)
from tests.simulation.episode import Episode, failure_of, traced
from tests.simulation.guards import GUARDS


def first_to_notice(seeds, guard):
    with pytest.MonkeyPatch.context() as patch:
        GUARDS[guard].take_out(patch)
        for seed in seeds:
            if (failure := failure_of(seed, stress=GUARDS[guard].stress)[1] or "").startswith(
                f"[{GUARDS[guard].invariant}]"
            ):
                print(f'"{guard}": {seed},  # {failure[:150]}', flush=True)
                return True
    print(f"no seed notices that this is missing: {guard}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument(
        "--step", type=int, default=1, help="10, from 8 (canaries), 3 (triggers) or 6 (sweeps)"
    )
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED")
    parser.add_argument(
        "--guards", nargs="*", metavar="NAME", help="find a seed that notices each missing guard, or these"
    )
    parser.add_argument(
        "--traces", type=argparse.FileType("w", 1), metavar="FILE", help="for a digest of each seed's writes"
    )
    arguments = parser.parse_args()
    gc.set_threshold(200_000)  # as for the tests: see conftest.py
    if arguments.replay is not None:
        Episode(arguments.replay, log=print).run()
        return 0

    seeds = range(arguments.first, arguments.first + arguments.seeds, arguments.step)
    if arguments.guards is not None:
        with multiprocessing.Pool(arguments.processes) as pool:
            found = list(pool.imap(partial(first_to_notice, seeds), arguments.guards or GUARDS))
        return 0 if all(found) else 1
    totals, failed, started = Counter(), 0, time.monotonic()
    with multiprocessing.Pool(arguments.processes) as pool:
        for seed, (counts, failure, trace) in zip(seeds, pool.imap(traced, seeds, chunksize=10), strict=True):
            totals += counts
            if arguments.traces:
                print(trace, file=arguments.traces)
            if failure:
                failed += 1
                print(f"seed {seed}: {failure}", flush=True)
            elif seed % 1000 == 999:
                print(f"... seed {seed}", file=sys.stderr, flush=True)
    for name, number in sorted(totals.items()):
        print(f"{number:>12,} {name}")
    print(f"{len(seeds) - failed} passed, {failed} failed in {time.monotonic() - started:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
