"""`python -m benchmarks` prints the tables of docs/internals/performance.md."""

import argparse
import compileall
import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

import batchwright
from batchwright.sandbox import Sandbox, serve
from benchmarks import providers
from benchmarks.contenders import Batchwright, Terraform
from benchmarks.measure import Cost, median

_LATENCIES = (0, 50)
_RATE = 20
_MOST_APPLIES = 3
_IN_TURNS = "New image, in turns"
_MIRROR = "BATCHWRIGHT_TEST_AWS_MIRROR"


class Benchmark:
    def __init__(self, directory: Path, mirror: Path | None, repeats: int) -> None:
        self.costs: dict[tuple[str, int, int, str], Cost] = {}
        self.directories = (directory / str(number) for number in count())
        self._mirror = mirror
        self._repeats = repeats

    def record(self, work: str, size: int, latency: int, who: str, cost: Cost) -> None:
        self.costs[work, size, latency, who] = cost
        figures = f"{cost.wall:.2f} | {cost.cpu:.2f} | {cost.mebibytes:.0f} | {cost.calls:,}"
        print(f"| {work} | {size:,} | {latency} | {who} | {figures} |", flush=True)

    def side_by_side(self, size: int, *, with_terraform: bool = True, new_image: bool = False) -> None:
        sandbox = Sandbox()
        ours = Batchwright(sandbox, next(self.directories), size)
        with serve(sandbox) as quick, serve(sandbox, latency=_LATENCIES[1] / 1000) as slow:
            ours.apply(quick)
            theirs = None
            if self._mirror and with_terraform:
                theirs = Terraform(sandbox, next(self.directories), size, self._mirror, quick)
                theirs.apply(quick)
            endpoints = list(zip(_LATENCIES, (quick, slow), strict=True))[: 2 if with_terraform else 1]
            for latency, served in endpoints:
                # In turns, so that a slow minute on the machine falls on both.
                rounds = (ours.floor, ours.plan, *([ours.plan_generated] if size == 1000 else []))
                turns = ([run(served) for run in rounds] for _ in range(self._repeats))
                floors, plans, *generated = zip(*turns, strict=True)
                for costs in generated:
                    self.record(
                        "No-change plan, generated", size, latency, "Batchwright", median(list(costs))
                    )
                self.record("No-change plan", size, latency, "floor", median(list(floors)))
                self.record("No-change plan", size, latency, "Batchwright", median(list(plans)))
                if theirs:
                    self.record("No-change plan", size, latency, "Terraform", theirs.plan(served))
            for latency, served in endpoints if new_image else ():
                for who, contender in (("Batchwright", ours), ("Terraform", theirs)):
                    if contender:
                        self.record(
                            "New image", size, latency, who, contender.apply(served, f"busybox:2.{latency}")
                        )

    def new_image_beside_its_floor(self) -> None:
        """Each run has a sandbox of its own, so that it finds just one revision of each definition."""
        costs: dict[str, list[Cost]] = {"floor": [], "Batchwright": []}
        for _ in range(min(self._repeats, _MOST_APPLIES)):
            for who, apply in (("floor", Batchwright.floor_of_apply), ("Batchwright", Batchwright.apply)):
                sandbox = Sandbox()
                ours = Batchwright(sandbox, next(self.directories), 1000)
                with serve(sandbox) as served:
                    apply(ours, served, "busybox:1")
                    costs[who].append(apply(ours, served, "busybox:2"))
        for who, found in costs.items():
            self.record(_IN_TURNS, 1000, 0, who, median(found))

    def floor_verdicts(self) -> list[tuple[str, float, float, bool]]:
        def ratio(work: str, size: int) -> float:
            return self.costs[work, size, 0, "Batchwright"].cpu / self.costs[work, size, 0, "floor"].cpu

        return [
            ("Plan of 10: times the floor's processor time", ratio("No-change plan", 10), 1.25, True),
            ("New image on 1,000: times the floor's processor time", ratio(_IN_TURNS, 1000), 1.3, True),
        ]

    def terraform_start_up(self) -> None:
        if self._mirror:
            sandbox = Sandbox()
            with serve(sandbox) as served:
                theirs = Terraform(sandbox, next(self.directories), 1, self._mirror, served)
                theirs.apply(served)
                self.record("No-change plan", 1, 0, "Terraform", theirs.plan(served))

    def crowded(self) -> None:
        sandbox = Sandbox()
        sandbox.seed_revisions((f"other{number}" for number in range(500)), 100)
        ours = Batchwright(sandbox, next(self.directories), 10)
        with serve(sandbox) as served:
            ours.apply(served)
            self.record("Plan among 50,000 revisions", 10, 0, "Batchwright", ours.plan(served))

    def every_kind(self) -> None:
        sandbox = Sandbox()
        ours = Batchwright(sandbox, next(self.directories), 0)
        shutil.copytree(Path(__file__).parents[1] / "examples/pipeline", ours.directory, dirs_exist_ok=True)
        with serve(sandbox) as served:
            ours.apply(served, "busybox:1.36")
            plans = [ours.plan(served) for _ in range(self._repeats)]
        self.record("No-change plan of examples/pipeline", 2, 0, "Batchwright", median(plans))

    def throttled(self) -> None:
        sandbox = Sandbox()
        ours = Batchwright(sandbox, next(self.directories), 1000)
        with serve(sandbox) as served:
            ours.apply(served)
            sandbox.limit_rate(_RATE)
            self.record(
                f"New image at {_RATE} calls a second",
                1000,
                0,
                "Batchwright",
                ours.apply(served, "busybox:2"),
            )
        if len(sandbox.revisions) != 2000:
            raise SystemExit(f"throttling left {len(sandbox.revisions)} revisions, not 2,000")

    def verdicts(self) -> list[tuple[str, float, float, bool]]:
        """What is measured, its value, the target, and whether the target is an upper bound."""

        def cost(work: str, size: int, who: str = "Batchwright") -> Cost:
            return self.costs[work, size, 0, who]

        plan, image = "No-change plan", "New image"
        limit_implies = cost(image, 1000).calls / _RATE
        rows = [
            (
                "Plan of 1,000: times the floor",
                cost(plan, 1000).wall / cost(plan, 1000, "floor").wall,
                2,
                True,
            ),
            (
                "Plan of 1,000 made by forEach: times the floor",
                cost(f"{plan}, generated", 1000).wall / cost(plan, 1000, "floor").wall,
                2,
                True,
            ),
            ("Plan of 1,000: calls", cost(plan, 1000).calls, 25, True),
            ("Plan of 1,000: MiB", cost(plan, 1000).mebibytes, 150, True),
            ("New image on 1,000: calls", cost(image, 1000).calls, 1100, True),
            ("Plan of 10 among 50,000: calls", cost("Plan among 50,000 revisions", 10).calls, 40, True),
            (
                "Plan of 10,000: times the time of 1,000",
                cost(plan, 10000).wall / cost(plan, 1000).wall,
                12,
                True,
            ),
            (
                "Plan of 10,000: times the memory of 1,000",
                cost(plan, 10000).mebibytes / cost(plan, 1000).mebibytes,
                12,
                True,
            ),
            (
                "Throttled: times what the limit implies",
                cost(f"{image} at {_RATE} calls a second", 1000).wall / limit_implies,
                1.3,
                True,
            ),
        ]
        for work, size, target in ((plan, 1000, 30), (image, 1000, 15)) if self._mirror else ():
            speed_up = cost(work, size, "Terraform").wall / cost(work, size).wall
            rows.append((f"{work}, {size:,}: times faster than Terraform", speed_up, target, False))
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--repeats", type=int, default=7, help="runs of each plan by Batchwright and the floor"
    )
    parser.add_argument("--floors", action="store_true", help="only the two targets for processor time")
    parser.add_argument("--providers", action="store_true", help="only Batchwright's Terraform provider")
    arguments = parser.parse_args()
    mirror = Path(os.environ[_MIRROR]).resolve() if os.environ.get(_MIRROR) else None
    if mirror is None:
        print(f"Terraform is left out: {_MIRROR} is not set. See docs/internals/performance.md.\n")
    for package in ("batchwright", "botocore", "yaml", "click", "urllib3", "dateutil", "jmespath"):
        compileall.compile_dir(Path(__import__(package).__file__ or "").parent, quiet=1)

    print(f"Batchwright {batchwright.__version__} on {os.cpu_count()} cores\n")
    print("| Work | Definitions | Latency, ms | Tool | Wall, s | CPU, s | Peak MiB | Calls |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(Path(directory), mirror, arguments.repeats)
        verdicts = []
        if not arguments.providers:
            benchmark.side_by_side(10, with_terraform=not arguments.floors)
            benchmark.new_image_beside_its_floor()
            verdicts += benchmark.floor_verdicts()
        if not (arguments.floors or arguments.providers):
            benchmark.terraform_start_up()
            for size in (100, 1000):
                benchmark.side_by_side(size, new_image=size == 1000)
            benchmark.side_by_side(10000, with_terraform=False)
            benchmark.crowded()
            benchmark.every_kind()
            benchmark.throttled()
            verdicts += benchmark.verdicts()
        if mirror and not arguments.floors:
            verdicts += providers.measure(benchmark.directories, mirror, benchmark.record)
    print("\n| Measure | Result | Target | |\n|---|--:|--:|---|")
    for name, value, target, is_ceiling in verdicts:
        is_met = value <= target if is_ceiling else value >= target
        bound = f"{'at most' if is_ceiling else 'at least'} {target:,}"
        print(f"| {name} | {round(value, 2):,g} | {bound} | {'met' if is_met else 'MISSED'} |")


if __name__ == "__main__":
    main()
