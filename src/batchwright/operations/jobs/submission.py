"""Submits the deployed revision of a job definition to a queue that can run it."""

import secrets

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.kinds.checks import check_resource
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import changes
from batchwright.lifecycle.options import Aim, Options
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Json, Kind, is_known, name_in
from batchwright.operations.addresses import one_definition
from batchwright.operations.jobs import containers
from batchwright.operations.jobs.overrides import Overrides, changes_of, fields_of
from batchwright.parsing.report import suggest
from batchwright.runner.results import Event, OnEvent
from batchwright.runner.survey import Survey


def submit(
    aws: Aws, stack: Stack, name: str, queue_name: str | None, overrides: Overrides, tell: OnEvent
) -> str:
    """Returns the job's id."""
    resource = one_definition(stack, name)
    if resource is None:
        keys = [item.address.key for item in stack.of_kind(Kind.JOB_DEFINITION)]
        remedy = suggest(name, keys, "Give a key under `jobDefinitions`.")
        raise BatchwrightError(f"The stack has no job definition {name}", remedy)
    scope = frozenset(item.address for item in (resource, *stack.of_kind(Kind.JOB_QUEUE)))
    fleet = Survey(aws, stack, Options(Aim(scope))).fleet()
    revision = _deployed(fleet, resource)
    changed = changes_of(revision.data, overrides)
    fields = containers.spelled(revision.data, changed, {None: fields_of(revision.data, overrides)})
    require_possible_size(revision, fields)
    queue = _queue(fleet, queue_name) if queue_name else _only_fitting_queue(fleet, revision, overrides)
    if isinstance(queue, Live):
        require_share(queue, overrides)
    queue_arn = queue.arn if isinstance(queue, Live) else queue

    suffix = f"-{secrets.token_hex(4)}"
    job_name = overrides.job_name or (revision.name.lstrip("_-") or "job")[: jobs.LONGEST_NAME - 9] + suffix
    request = {"jobName": job_name, "jobQueue": queue_arn, "jobDefinition": revision.arn, **fields}
    job_id = jobs.submit(aws, request, has_unique_name=not overrides.job_name)
    message = f"submitted {revision.label} to {name_in(queue_arn)}"
    held, wanted = job_definition.request_of(revision), resource.request
    if is_known(wanted) and changes.compare(job_definition, held, wanted).found:
        message += "; the file has changes to it that are not applied"
    tell(Event("done", job_id, message))
    return job_id


def _deployed(fleet: Fleet, resource: Resource) -> Live:
    live = KINDS[resource.address.kind].deployed(fleet.context, resource)
    if live is None:
        raise BatchwrightError("It is not deployed", "Run `batchwright apply`.", str(resource.address))
    return live


def require_possible_size(revision: Live, fields: Json) -> None:
    """It uses the stack file's checks, because they name the nearest size that Fargate has (FG1)."""
    sizes = fields.get("containerOverrides", {}).get("resourceRequirements")
    if not sizes:
        return
    held = job_definition.request_of(revision)
    container = held["containerProperties"]
    by_type = {item["type"]: item for item in (*container.get("resourceRequirements", ()), *sizes)}
    resized = {**held, "containerProperties": {**container, "resourceRequirements": list(by_type.values())}}
    address = Address(Kind.JOB_DEFINITION, revision.name)
    before, after = (check_resource(Resource(address, revision.name, request)) for request in (held, resized))
    if faults := [finding for finding in after if finding not in before and not finding.is_warning]:
        raise BatchwrightError(Problem(finding.cause, finding.remedy) for finding in faults)


def _queue(fleet: Fleet, name: str) -> Live | str:
    """A queue outside the stack that is not found is left for AWS to judge."""
    in_file = fleet.context.stack.of_kind(Kind.JOB_QUEUE)
    by_key = [item for item in in_file if name in (str(item.address), item.address.key)]
    if found := by_key or [item for item in in_file if item.name == name]:
        return _deployed(fleet, found[0])
    return next((queue for queue in fleet.queues.values() if name in (queue.name, queue.arn)), name)


def _only_fitting_queue(fleet: Fleet, revision: Live, overrides: Overrides) -> Live:
    resources = fleet.context.stack.of_kind(Kind.JOB_QUEUE)
    deployed = (KINDS[Kind.JOB_QUEUE].deployed(fleet.context, resource) for resource in resources)
    fitting = [queue for queue in deployed if queue and queue.enabled and _can_run(fleet, queue, revision)]
    if len(fitting) > 1:
        fitting = [q for q in fitting if is_fair_share(q) == bool(overrides.share_identifier)] or fitting
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        remedy = f"Choose one with --queue: {', '.join(queue.name for queue in fitting)}."
        raise BatchwrightError(f"Several queues can run {revision.name}", remedy)
    cause = f"The stack has no deployed, enabled queue that can run {revision.name}"
    raise BatchwrightError(cause, "Name a queue with --queue.")


def _can_run(fleet: Fleet, queue: Live, revision: Live) -> bool:
    data = revision.data
    platforms = data.get("platformCapabilities") or ["EC2"]
    if data.get("containerOrchestrationType") == "EKS" or "eksProperties" in data:
        platforms = ["EKS"]
    members = [fleet.environments[name] for _, name in queue.environment_order if name in fleet.environments]
    families = (compute_environment.family(member.data) or "EC2" for member in members)
    return any(family.upper().replace(" ", "_") in platforms for family in families)


def is_fair_share(queue: Live) -> bool:
    return bool(queue.data.get("schedulingPolicyArn"))


def require_share(queue: Live, overrides: Overrides) -> None:
    """A fair-share queue demands a share, and any other queue refuses one (JQ6)."""
    if is_fair_share(queue) and not overrides.share_identifier:
        raise BatchwrightError(f"{queue.name} is a fair-share queue", "Pass --share IDENTIFIER.")
    if overrides.share_identifier and not is_fair_share(queue):
        raise BatchwrightError(f"{queue.name} is not a fair-share queue", "Leave --share out.")
