"""`retry`: submits what has failed again, with what it was given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.aws.job_scan import is_for_services
from batchwright.diagnosis.failure import ranges
from batchwright.kinds.job_definition.api import exact_revisions, revisions
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.timing import LAG
from batchwright.model.values import Json, name_in
from batchwright.operations.jobs import containers, finding, indexes, tries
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
    left: int = 0  # failed indexes that it has no room for


def retry(aws: Aws, stack: Stack, asked: Asked, tell: OnEvent) -> Retry:
    """If a retry is under way already, that one is returned."""
    if asked.overrides.array_size is not None:
        raise BatchwrightError(Problem("A retry has the size of what failed", "Leave the array size out."))
    job = _meant_by(aws, stack, asked.job)
    try:
        return _retry(aws, stack, job, asked, tell)
    except BatchwrightError as error:  # AWS may quote the request
        raise BatchwrightError(
            masking.redact_problems(error.problems, secrets_of(aws, stack, [job]))
        ) from None


def _meant_by(aws: Aws, stack: Stack, text: str) -> Json:
    """A namesake that failed before the newest may have been made up for since, so it is not guessed at."""
    newest, *older = finding.required(aws, stack, text)
    return finding.whole(finding.the_only([newest, *(job for job in older if job["status"] != "SUCCEEDED")]))


def _retry(aws: Aws, stack: Stack, job: Json, asked: Asked, tell: OnEvent) -> Retry:
    searched = [queue for queue in queues(aws) if not is_for_services(queue)]
    found = tries.of(aws, searched, job)
    if _to_run(found, asked):
        # A listing may not show a retry of a moment ago (QL4).
        tell(Event("waiting", job["jobId"], "making sure that nobody has just retried it"))
        aws.sleep(LAG.total_seconds())
        found = tries.of(aws, searched, job)
    if not (chosen := _to_run(found, asked)):
        return _under_way(found, tell)
    _require_dependencies_met(aws, searched, job)
    its_own, revision = _revisions(aws, job, asked.newest)
    (queue,) = finding.queues_of(aws, stack, asked.queue or job["jobQueue"])
    is_a_part = found.array_size is not None and len(chosen) < found.array_size
    now = chosen[: indexes.MOST] if is_a_part else chosen

    request = _request(found, its_own, revision, queue, asked.overrides, now if is_a_part else None)
    request |= {"arrayProperties": {"size": len(now)}} if now[1:] else {}
    if now[1:] and _is_sequential(job):
        request["dependsOn"] = [{"type": "SEQUENTIAL"}]
    job_id = jobs.submit(aws, request, has_unique_name=True)
    message = f"submitted {revision.label} to {queue.name} as {request['jobName']}"
    if is_a_part:
        message += f", for {ranges(list(now))} of the array" + (
            ", which it numbers from 0" if now[1:] else ""
        )
    tell(Event("done", job_id, message))
    return Retry(job_id, len(chosen) - len(now))


def _to_run(found: Tries, asked: Asked) -> Sequence[int]:
    if asked.everything and found.job["status"] in jobs.FINISHED:
        return () if found.under_way else found.covered
    return () if asked.everything else found.owed


def _under_way(found: Tries, tell: OnEvent) -> Retry:
    job = found.job
    if other := found.under_way:
        tell(
            Event("done", other["jobId"], f"{other['jobName']} is a retry under way, so nothing is submitted")
        )
        return Retry(other["jobId"])
    lead = f"{job['jobName']} ({job['jobId']})"
    if job["status"] in jobs.UNFINISHED:
        raise BatchwrightError(Problem(f"{lead} is still {job['status']}", "Wait until it has ended."))
    successes = [one for one in found.retries if one["status"] == "SUCCEEDED"]
    if job["status"] == "SUCCEEDED":
        cause = f"{lead} has succeeded"
    else:
        cause = f"What failed in {lead} has succeeded since" + "".join(
            f", in {j['jobId']}" for j in successes[-1:]
        )
    raise BatchwrightError(Problem(cause, "Nothing was submitted. With --all, it runs again all the same."))


def _require_dependencies_met(aws: Aws, searched: Sequence[Live], job: Json) -> None:
    """The retry depends on nothing, so what the job waited for must have succeeded, if only in a retry."""
    whole, _, _ = job["jobId"].partition(":")
    ids = [one["jobId"] for one in job.get("dependsOn", ()) if not one.get("jobId", whole).startswith(whole)]
    for other in map(dict, jobs.describe(aws, ids)):
        found = None if other["status"] == "SUCCEEDED" else tries.of(aws, searched, other)
        lead = f"It depends on {other['jobName']} ({other['jobId']}), which"
        if found and found.owed:
            remedy = f"Run `batchwright retry {other['jobId']}` first."
            raise BatchwrightError(Problem(f"{lead} has failed", remedy))
        if found and (found.under_way or other["status"] in jobs.UNFINISHED):
            raise BatchwrightError(Problem(f"{lead} has not succeeded yet", "Wait until it has."))


def _is_sequential(job: Json) -> bool:
    return any(one.get("type") == "SEQUENTIAL" for one in job.get("dependsOn", ()))


def _revisions(aws: Aws, job: Json, newest: bool) -> tuple[Live, Live]:
    """Its own, and the one to submit."""
    label = name_in(job["jobDefinition"])
    its_own = next(iter(exact_revisions(aws, [job["jobDefinition"]])), None)
    if its_own is None:
        cause = f"AWS no longer shows {label}, so what the job was given is not known"
        raise BatchwrightError(Problem(cause, "Submit it anew."))
    if its_own.status == "ACTIVE" and not newest:
        return its_own, its_own
    active = revisions(aws, jobDefinitionName=its_own.name, status="ACTIVE")
    if not active:
        cause = f"{label} has been deregistered, and {its_own.name} has no other revision"
        raise BatchwrightError(Problem(cause, "Register it again, and retry with --newest."))
    if not newest:
        raise BatchwrightError(
            Problem(f"{label} has been deregistered", f"With --newest, it runs on {active[0].label}.")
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
        raise BatchwrightError(Problem(cause, "Give the whole command after `--`."))
