"""Refuses a retry that could run out of order, or repeat what has succeeded."""

from collections.abc import Collection
from datetime import datetime

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.model.problems import BatchwrightError
from batchwright.model.timing import USE_HOLDS_FOR
from batchwright.model.values import Json
from batchwright.operations.jobs import tries
from batchwright.operations.jobs.tries import Tries


def require_remembered(found: Tries, now: datetime) -> None:
    """A long array outlasts AWS's record of the retries of its early failures (JQ14)."""
    old = [index for index, ended in found.owed.items() if ended and now - ended > USE_HOLDS_FOR]
    if old:
        what = f"Index {old[0]}" if found.array_size else "It"
        cause = f"{what} failed over a week ago, and AWS may have forgotten a retry that succeeded"
        child = (
            f":{tries.covered_by(found.whole).index(old[0])}" if jobs.children_by_status(found.whole) else ""
        )
        remedy = f"If there was none, run `batchwright retry {found.whole['jobId']}{child} --all`."
        raise BatchwrightError(cause, remedy)


def require_dependencies_met(aws: Aws, found: Tries, chosen: Collection[int]) -> None:
    """The retry waits for nothing, so what the job waited for must have succeeded, if only in a retry."""
    if found.is_sequential and found.job is not found.whole:
        _require_met(aws, found.whole, range(min(chosen)))
    kinds = {one["jobId"]: one.get("type") for one in found.whole.get("dependsOn", ()) if "jobId" in one}
    for other in jobs.describe(aws, list(kinds)):
        _require_met(aws, dict(other), chosen if kinds[other["jobId"]] == "N_TO_N" else None)


def _require_met(aws: Aws, other: Json, needed: Collection[int] | None) -> None:
    """`needed` are those of its indexes that matter. None is all."""
    if other["status"] == "SUCCEEDED":
        return
    found = tries.of(aws, other)
    wanted = set(found.covered if needed is None else needed)
    lead = f"It depends on {other['jobName']} ({other['jobId']}), which"
    if wanted.intersection(found.owed):
        raise BatchwrightError(f"{lead} has failed", f"Run `batchwright retry {other['jobId']}` first.")
    if wanted.intersection(found.running) or other["status"] in jobs.UNFINISHED:
        raise BatchwrightError(f"{lead} has not succeeded yet", "Wait until it has.")
