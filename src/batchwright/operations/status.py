"""How the deployed stack is doing: health, drains and drift."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from batchwright.aws.client import Aws
from batchwright.aws.execution_scan import count_running
from batchwright.diagnosis.job import of_queue
from batchwright.diagnosis.report import Diagnosis, Inquiry, masked
from batchwright.findings import rules, stacks
from batchwright.findings.finding import Finding, Level, Rule
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options, Reporting, Tidying
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.masking import redact
from batchwright.model.observed import Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import Change
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed
from batchwright.runner.results import Note
from batchwright.runner.survey import Survey

_MOST_MACHINES = 40  # beyond which counting their executions would wait on AWS's rate (SF16)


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
    blocked: tuple[Diagnosis, ...] = ()  # the jobs that block the head of a queue
    running_jobs: int = 0
    waiting_jobs: int = 0
    vcpus_in_use: float = 0
    running_executions: int | None = None  # None if they were not counted
    uncompared: tuple[str, ...] = ()  # the addresses whose drift is unknown, for lack of a variable
    is_complete: bool = True  # otherwise jobs or drift may be missing, and a warning says why


def status(aws: Aws, stack: Stack) -> Status:
    reporting = Reporting(names_stale_callers=True, counts_waiting_jobs=True)
    survey = Survey(aws, stack, Options(tidying=Tidying(retire=False, is_thrifty=True), reporting=reporting))
    lacking = [address for address, resource in stack.resources.items() if resource.lacks_values]
    if lacking:
        owned = survey.observed.owned_by(stack.name)
        everything = {*stack.resources, *map(survey.context().address_of, owned)}
        survey.options = survey.options.only(everything.difference(lacking))
    has_queues = bool(stack.of_kind(Kind.JOB_QUEUE) or stack.of_kind(Kind.COMPUTE_ENVIRONMENT))
    gaps = survey.scan(Need.JOBS).gaps if has_queues else ()
    this_pass, context = survey.make_pass(), survey.context()
    warned_of = {*context.observed.gaps, *this_pass.agenda.gaps}
    untold = [gap for gap in gaps if gap not in warned_of]
    refusals = [task.error for task in this_pass.changes if task.error]
    ours = [live for live in context.observed.everything() if context.owns(live) and not live.is_temporary]
    queues = [live.name for live in ours if live.kind is Kind.JOB_QUEUE]
    work = [job for job in survey.scan(Need.JOBS).jobs if job.queue in queues] if has_queues else []
    inquiry = Inquiry(aws)
    blocked = _blocked(inquiry, sorted({job.queue for job in work if not job.has_started}), stack.secrets)
    executions = _running_executions(inquiry, [live for live in ours if live.kind is Kind.STATE_MACHINE])
    unchecked = (Problem(f"Not checked: {what}") for what in inquiry.unchecked)
    region = stacks.as_deployed(stack, context.observed, context.now)
    names = {live.name: live.logical_name for live in ours if live.kind is Kind.COMPUTE_ENVIRONMENT}
    # A caller on an old revision is drift, or is named in a warning already.
    news = (one for one in rules.of(region) if one.rule is not Rule.STALE_REVISION)
    found = list(stacks.by_address(stack.resources, news, names))
    return Status(
        stack=stack.name,
        account=aws.account,
        region=aws.region,
        resources=tuple(_health(context, resource, blocked, found) for resource in stack.resources.values()),
        draining=tuple(Note(task.change.address, task.change.reasons[0]) for task in this_pass.housekeeping),
        drift=tuple(task.change for task in this_pass.changes if not task.error),
        warnings=survey.redacted(
            [
                *(Problem(one.cause, one.remedy, str(address)) for address, one in found),
                *refusals,
                *untold,
                *this_pass.warnings,
                *unchecked,
                *_uncompared(stack, lacking),
            ]
        ),
        blocked=blocked,
        running_jobs=sum(job.has_started for job in work),
        waiting_jobs=sum(not job.has_started for job in work),
        vcpus_in_use=sum(job.vcpus for job in work if job.running),
        running_executions=executions,
        uncompared=tuple(map(str, lacking)),
        is_complete=not (gaps or context.observed.gaps),
    )


def _uncompared(stack: Stack, lacking: Sequence[Address]) -> list[Problem]:
    lead = f"Drift is not checked for {listed(map(str, lacking))}"
    return [Problem(f"{lead}: {why.cause}", why.remedy) for why in stack.missing_values if lacking]


def _blocked(inquiry: Inquiry, queues: Sequence[str], secrets: Collection[str]) -> tuple[Diagnosis, ...]:
    heads = inquiry.aws.each(lambda name: inquiry.ask(f"the head of {name}", of_queue, name), queues)
    return tuple(masked(head, secrets) for head in heads if head and head.blocked)


def _running_executions(inquiry: Inquiry, machines: Sequence[Live]) -> int | None:
    """Leaves out Express machines, whose executions cannot be listed (SF7)."""
    arns = [machine.arn for machine in machines if machine.data.get("type") != "EXPRESS"]
    if not 0 < len(arns) <= _MOST_MACHINES:
        return None
    return inquiry.ask("running executions", lambda aws: sum(aws.each(partial(count_running, aws), arns)))


def _health(
    context: Context,
    resource: Resource,
    blocked: Sequence[Diagnosis],
    found: Sequence[tuple[Address, Finding]],
) -> Health:
    spec = KINDS[resource.address.kind]
    live = spec.deployed(context, resource)
    if live is None:
        return Health(str(resource.address), None, False, "not deployed")
    faults = [str(one.rule) for at, one in found if at == resource.address and one.level is Level.HAZARD]
    if live.status == "INVALID":
        faults.append(redact(live.status_reason, resource.secrets))
    if live.kind is Kind.JOB_QUEUE and any(head.queue == live.name for head in blocked):
        faults.append("blocked at its head")
    details = dict.fromkeys([*spec.details(context, live), *faults])
    return Health(str(resource.address), live.label, not faults, ", ".join(details))
