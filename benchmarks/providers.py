"""Batchwright's Terraform provider beside the AWS provider, and the built one beside the launcher."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from batchwright.plugins.terraform.install import ADDRESS, install
from batchwright.sandbox import Sandbox, serve
from benchmarks.contenders import OurProvider, Terraform
from benchmarks.measure import Cost, median

_BUILT = Path(__file__).parents[1] / "dist/mirror"
_SIZE = 200
_PLANS = 3
_STARTS = 7

Record = Callable[[str, int, int, str, Cost], None]
Verdict = tuple[str, float, float, bool]


def measure(directories: Iterator[Path], aws_mirror: Path, record: Record) -> list[Verdict]:
    if not _BUILT.exists():
        raise SystemExit("The provider has not been built. Run `make provider`.")
    verdicts = [_start_up(directories, record)]
    for where, others in (("", 0), (", among 50,000 revisions", 500)):
        sandbox = Sandbox()
        with serve(sandbox) as served:
            ours = OurProvider(sandbox, next(directories), _SIZE, _BUILT, served)
            theirs = Terraform(sandbox, next(directories), _SIZE, aws_mirror, served)
            both = {"Batchwright's provider": ours, "AWS provider": theirs}
            # The AWS provider asks for each by its ARN, so its own region need not be crowded.
            sandbox.seed_revisions((f"other{number}" for number in range(others)), 100)
            for contender in both.values():
                contender.apply(served)
            turns = [[contender.plan(served) for contender in both.values()] for _ in range(_PLANS)]
            plans = [median(list(costs)) for costs in zip(*turns, strict=True)]
            images = [contender.apply(served, "busybox:2") for contender in both.values()]
        for work, costs in (("No-change plan", plans), ("New image", images)):
            for who, cost in zip(both, costs, strict=True):
                record(work + where, _SIZE, 0, who, cost)
        verdicts += [
            (f"Provider's plan of 200{where}: calls", plans[0].calls, 100, True),
            (f"Provider's new image on 200{where}: calls", images[0].calls, 600, True),
            (
                f"Provider's plan of 200{where}: times the AWS provider's",
                plans[0].wall / plans[1].wall,
                0.5,
                True,
            ),
        ]
    return verdicts


def _start_up(directories: Iterator[Path], record: Record) -> Verdict:
    """A plan of one definition starts the provider three times, and hashes its files."""
    mirrors, sandbox = {"built provider": _BUILT, "launcher": install(next(directories))}, Sandbox()
    with serve(sandbox) as served:
        both = [OurProvider(sandbox, next(directories), 1, mirror, served) for mirror in mirrors.values()]
        both[0].apply(served)
        shutil.copy(both[0].directory / "terraform.tfstate", both[1].directory)
        plans = [[contender.plan(served) for contender in both] for _ in range(_STARTS)]
    for who, costs in zip(mirrors, zip(*plans, strict=True), strict=True):
        record("No-change plan", 1, 0, who, median(list(costs)))
    starts = [[_until_it_listens(contender.directory) for contender in both] for _ in range(_STARTS)]
    built, launcher = map(statistics.median, zip(*starts, strict=True))
    return "Built provider's start: times the launcher's", built / launcher, 1, True


def _until_it_listens(directory: Path) -> float:
    (platform,) = directory.glob(f".terraform/providers/{ADDRESS}/*/*")
    (program,) = platform.resolve().glob("terraform-provider-*")
    began = time.perf_counter()
    with subprocess.Popen([program], env={"TF_PLUGIN_MAGIC_COOKIE": ""}, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline().startswith(b"1|6|")
        took = time.perf_counter() - began
        process.kill()
    return took
