"""`retry`: submits what has failed again, with what it was given."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.diagnosis.failure import ranges
from batchwright.kinds.job_definition.api import exact_revisions, revisions
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.timing import LAG
from batchwright.model.values import Json, name_in
from batchwright.operations.jobs import containers, finding, indexes, readiness, tries
from batchwright.operations.jobs.given import given_to
from batchwright.operations.jobs.overrides import Overrides, changes_of, fields_of
from batchwright.operations.jobs.secrets import secrets_of
from batchwright.operations.jobs.submission import is_fair_share, require_possible_size, require_share
from batchwright.operations.jobs.tries import Tries
from batchwright.runner.results import Event, OnEvent


class Asked(NamedTuple):
    job: str
    overrides: Overrides
    queue: str | None
    newest: bool
    everything: bool


class Retry(NamedTuple):
    job_id: str
    covers: Collection[int]
    of: Json  # the job that has failed
    left: int = 0  # failed indexes that it has no room for

    def left_at_its_end(self, aws: Aws) -> int:
        """The failed indexes that are not its own, and have not succeeded in any other retry."""
        if not self.of.get("arrayProperties", {}).get("size"):
            return 0
        found = tries.of(aws, dict(next(iter(jobs.describe(aws, [self.of["jobId"]])), self.of)))
        return len({*found.owed, *found.running}.difference(self.covers))


def retry(aws: Aws, stack: Stack, asked: Asked, tell: OnEvent) -> Retry:
    """If a retry is under way already, that one is returned."""
    if asked.overrides.array_size is not None:
        raise BatchwrightError("A retry has the size of what failed", "Leave the array size out.")
    job = _meant_by(aws, stack, asked.job)
    try:
        return _retry(aws, stack, job, asked, tell)
    except BatchwrightError as error:  # AWS may quote the request
        secrets = secrets_of(aws, stack, [job])
        raise BatchwrightError(masking.redact_problems(error.problems, secrets)) from None


def _meant_by(aws: Aws, stack: Stack, text: str) -> Json:
    """A namesake that failed before the newest may have been made up for since, so it is not guessed at."""
    newest, *older = finding.required(aws, stack, text, every=True)
    return finding.whole(finding.the_only([newest, *(job for job in older if job["status"] != "SUCCEEDED")]))


def _retry(aws: Aws, stack: Stack, job: Json, asked: Asked, tell: OnEvent) -> Retry:
    found = tries.of(aws, job)
    if _to_run(found, asked):
        # A listing may not show a retry of a moment ago (QL4).
        tell(Event("waiting", job["jobId"], "making sure that nobody has just retried it"))
        aws.sleep(LAG.total_seconds())
        found = tries.of(aws, job)
    if not (chosen := _to_run(found, asked)):
        return _joined(found, asked, tell)
    if not asked.everything:
        readiness.require_remembered(found, aws.clock.now())
    readiness.require_dependencies_met(aws, found, chosen)
    its_own, revision = _revisions(aws, job, asked.newest)
    (queue,) = finding.queues_of(aws, stack, asked.queue or job["jobQueue"])
    is_a_part = len(chosen) < (found.array_size or 0)
    now = chosen[: indexes.MOST] if is_a_part else chosen

    request = _request(found, its_own, revision, queue, asked.overrides, now if is_a_part else None)
    if now[1:]:
        request["arrayProperties"] = {"size": len(now)}
        request |= {"dependsOn": [{"type": "SEQUENTIAL"}]} if found.is_sequential else {}
    job_id = jobs.submit(aws, request, has_unique_name=True)
    part = f", for {ranges(now)} of the array" + (", which it numbers from 0" if now[1:] else "")
    message = f"submitted {revision.label} to {queue.name} as {request['jobName']}"
    tell(Event("done", job_id, message + (part if is_a_part else "")))
    return Retry(job_id, now, job, len(chosen) - len(now))


def _to_run(found: Tries, asked: Asked) -> list[int]:
    if found.under_way and (asked.everything or found.is_sequential):
        return []
    if asked.everything:
        return found.covered if found.job["status"] in jobs.FINISHED else []
    return list(found.owed)


def _joined(found: Tries, asked: Asked, tell: OnEvent) -> Retry:
    """There is nothing to submit."""
    job, other = found.job, found.under_way
    if other is None:
        raise BatchwrightError(_why_nothing_is_owed(found))
    lead, other_id = f"{other['jobName']} is a retry under way", other["jobId"]
    if asked.newest or asked.queue or asked.overrides.changes_anything:
        remedy = (
            f"Follow it with `batchwright logs {other_id}`, or end it first: `batchwright cancel {other_id}`."
        )
        raise BatchwrightError(f"{lead}, so nothing is submitted with these options", remedy)
    tell(Event("done", other_id, f"{lead}, so nothing is submitted"))
    return Retry(other_id, tries.covered_by(other), job, len(found.owed))


def _why_nothing_is_owed(found: Tries) -> Problem:
    job = found.job
    lead = f"{job['jobName']} ({job['jobId']})"
    if job["status"] in jobs.UNFINISHED:
        return Problem(f"{lead} is still {job['status']}", "Wait until it has ended.")
    cause = f"{lead} has succeeded"
    if job["status"] == "FAILED":
        successes = [f", in {one['jobId']}" for one in found.retries if one["status"] == "SUCCEEDED"]
        cause = f"What failed in {lead} has succeeded since{''.join(successes[-1:])}"
    return Problem(cause, "Nothing was submitted. With --all, it runs again all the same.")


def _revisions(aws: Aws, job: Json, newest: bool) -> tuple[Live, Live]:
    """Its own, and the one to submit."""
    label = name_in(job["jobDefinition"])
    its_own = next(iter(exact_revisions(aws, [job["jobDefinition"]])), None)
    if its_own is None:
        cause = f"AWS no longer shows {label}, so what the job was given is not known"
        raise BatchwrightError(cause, "Submit it anew.")
    if its_own.status == "ACTIVE" and not newest:
        return its_own, its_own
    active = revisions(aws, jobDefinitionName=its_own.name, status="ACTIVE")
    if not active:
        cause = f"{label} has been deregistered, and {its_own.name} has no other revision"
        raise BatchwrightError(cause, "Register it again, and retry with --newest.")
    if not newest:
        raise BatchwrightError(
            f"{label} has been deregistered", f"With --newest, it runs on {active[0].label}."
        )
    return its_own, active[0]


def _request(
    found: Tries, its_own: Live, revision: Live, queue: Live, overrides: Overrides, part: Sequence[int] | None
) -> Json:
    changes, fields = given_to(indexes.without_the_choice(found.job), its_own, revision)
    for place, change in changes_of(revision.data, overrides).items():
        changes[place] = containers.merged(changes.get(place, {}), change)
    _require_parameters_to_arrive(revision, changes, overrides)
    given = fields[None]
    if not is_fair_share(queue):
        given = {k: v for k, v in given.items() if k not in ("shareIdentifier", "schedulingPriorityOverride")}
    overrides = replace(
        overrides, share_identifier=overrides.share_identifier or given.pop("shareIdentifier", None)
    )
    require_share(queue, overrides)
    asked = fields_of(revision.data, overrides)
    parameters = given.get("parameters", {}) | asked.get("parameters", {})
    fields[None] = asked | {k: v for k, v in given.items() if k != "shareIdentifier"}
    fields[None] |= {"parameters": parameters} if parameters else {}
    if part is not None:
        changes = indexes.choosing(revision.data, changes, part, found.array_size or 0)
    request = containers.spelled(revision.data, changes, fields)
    require_possible_size(revision, request)
    name = found.next_name(overrides.job_name)
    return {"jobName": name, "jobQueue": queue.arn, "jobDefinition": revision.arn, **request}


def _require_parameters_to_arrive(revision: Live, changes: containers.Changes, overrides: Overrides) -> None:
    """AWS may show a job's own command with its parameters filled in, and a new value would be lost."""
    effective = [one | changes.get(place, {}) for place, one in containers.by_place(revision.data).items()]
    words = {word for one in effective for field in ("command", "args") for word in one.get(field, ())}
    if lost := [key for key in overrides.parameters if f"Ref::{key}" not in words]:
        cause = f"The job's command has no Ref::{lost[0]}, so that parameter would change nothing"
        raise BatchwrightError(cause, "Give the whole command after `--`.")
