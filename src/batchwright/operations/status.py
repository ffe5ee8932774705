"""How the deployed stack is doing: health, drains and drift."""

from dataclasses import dataclass

from batchwright.aws.client import Aws
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options, Reporting, Tidying
from batchwright.model.desired import Resource, Stack
from batchwright.model.masking import redact
from batchwright.model.observed import Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import Change
from batchwright.model.values import Kind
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
    reporting = Reporting(names_stale_callers=True, counts_waiting_jobs=True)
    survey = Survey(aws, stack, Options(tidying=Tidying(retire=False, is_thrifty=True), reporting=reporting))
    has_queues = any(
        address.kind in (Kind.JOB_QUEUE, Kind.COMPUTE_ENVIRONMENT) for address in stack.resources
    )
    gaps = survey.scan(Need.JOBS).gaps if has_queues else ()
    this_pass, context = survey.make_pass(), survey.context()
    refusals = [task.error for task in this_pass.changes if task.error]
    return Status(
        stack=stack.name,
        account=aws.account,
        region=aws.region,
        resources=tuple(_health(context, resource) for resource in stack.resources.values()),
        draining=tuple(Note(task.change.address, task.change.reasons[0]) for task in this_pass.housekeeping),
        drift=tuple(task.change for task in this_pass.changes if not task.error),
        warnings=survey.redacted([*refusals, *gaps, *this_pass.warnings]),
    )


def _health(context: Context, resource: Resource) -> Health:
    spec = KINDS[resource.address.kind]
    live = spec.deployed(context, resource)
    if live is None:
        return Health(str(resource.address), None, False, "not deployed")
    is_usable, details = spec.health(context, live)
    if live.status == "INVALID":
        is_usable, details = False, [*details, redact(live.status_reason, resource.secrets)]
    return Health(str(resource.address), live.label, is_usable, ", ".join(details))
