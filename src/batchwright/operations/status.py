"""How the deployed stack is doing: health, drains and drift."""

from collections import Counter
from dataclasses import dataclass

from batchwright.aws.client import Aws
from batchwright.kinds.compute_environment.fleet import Fleet, is_usable
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.launch_template import request as launch_template
from batchwright.lifecycle import ownership
from batchwright.lifecycle.context import Options
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.masking import redact
from batchwright.model.observed import Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import Change
from batchwright.model.values import Kind
from batchwright.model.words import count, listed
from batchwright.runner import planner
from batchwright.runner.results import Note
from batchwright.runner.survey import Survey


@dataclass(frozen=True)
class Health:
    """`name` is what serves now, such as `align:4`. It is None when nothing is deployed."""

    address: str
    name: str | None
    healthy: bool
    detail: str


@dataclass(frozen=True)
class Status:
    """`drift` is what an apply would change."""

    stack: str
    account: str
    region: str
    resources: tuple[Health, ...]
    draining: tuple[Note, ...]
    drift: tuple[Change, ...]
    warnings: tuple[Problem, ...]


def status(aws: Aws, stack: Stack) -> Status:
    survey = Survey(
        aws, stack, Options(retire=False, names_stale_callers=True, counts_waiting_jobs=True, is_thrifty=True)
    )
    has_queues = any(
        address.kind in (Kind.JOB_QUEUE, Kind.COMPUTE_ENVIRONMENT) for address in stack.resources
    )
    gaps = survey.scan(Need.JOBS).gaps if has_queues else ()
    draft, fleet = survey.draft(), survey.fleet()
    refusals = [task.error for task in draft.changes if task.error]
    return Status(
        stack=stack.name,
        account=aws.account,
        region=aws.region,
        resources=tuple(_health(fleet, resource) for resource in stack.resources.values()),
        draining=tuple(Note(task.change.address, task.change.reasons[0]) for task in draft.housekeeping),
        drift=tuple(task.change for task in draft.changes if not task.error),
        warnings=survey.redacted([*refusals, *gaps, *draft.warnings]),
    )


def _health(fleet: Fleet, resource: Resource) -> Health:
    live = planner.deployed(fleet, resource)
    if live is None:
        return Health(str(resource.address), None, False, "not deployed")
    healthy, details = live.status != "INVALID", [live.status]
    if live.kind is Kind.LAUNCH_TEMPLATE:
        details = [f"version {launch_template.latest(live)}"]
    elif live.kind is Kind.JOB_DEFINITION:
        details = [count(len(fleet.context.observed.named(live.kind, live.name)), "active revision")]
    elif live.kind is Kind.COMPUTE_ENVIRONMENT:
        details += [live.data["state"], count(len(fleet.jobs_on(live)), "running job")]
    elif live.kind is Kind.JOB_QUEUE:
        usable, more = _queue_details(fleet, live)
        healthy, details = healthy and usable, details + more
    if live.status == "INVALID":
        details.append(redact(live.status_reason, resource.secrets))
    return Health(str(resource.address), ownership.label(live), healthy, ", ".join(details))


def _queue_details(fleet: Fleet, queue: Live) -> tuple[bool, list[str]]:
    names = [name for _, name in job_queue.attached(queue)]
    usable = not names or any(
        is_usable(fleet.environments[name]) for name in names if name in fleet.environments
    )
    jobs = Counter(job.running for job in fleet.context.scan(Need.JOBS).jobs if job.queue == queue.name)
    details = [queue.data["state"], f"{jobs[True]} running", f"{jobs[False]} waiting", f"on {listed(names)}"]
    return usable, details if usable else [*details, "none of which takes jobs"]
