"""VALID does not mean that an environment can run a job (OP19), so one is run there first.

A job cannot be aimed at an environment, only at a queue (OP20). The new environment is born with the tag
`unproved`, gets a temporary queue, and loses the tag when the job succeeds. AWS holds all of that, so any
run can carry on.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from batchwright.kinds.compute_environment import quota
from batchwright.kinds.compute_environment.fleet import Fleet, Group
from batchwright.kinds.compute_environment.request import RESOURCES, field_of
from batchwright.kinds.job_queue.request import ORDER
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Canary, Resource
from batchwright.model.durations import format_duration
from batchwright.model.live import CANARY_QUEUE_PREFIX, Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import CanariesIn, CanaryJob, DiagnosisOf
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Comparison, Next, On, Refused, Step, Task, Wait
from batchwright.model.values import Json, Kind, is_known, name_in

UNPROVED_NOTICE = "the new capacity is unproved: no job is tried on it first, as one is with a canary"

_FINISHED = ("SUCCEEDED", "FAILED")
# Beyond its time-out, for the environment and the queue to be created. Then `prune` may discard it.
_SPARE_TIME = timedelta(hours=1)
_CAN_BREAK_CAPACITY = {"serviceRole"} | {
    f"{RESOURCES}.{name}"
    for name in (
        *("imageId", "ec2Configuration", "launchTemplate", "instanceRole", "spotIamFleetRole"),
        *("subnets", "securityGroupIds", "managedInstancesProvider"),
    )
}


def can_break_capacity(compared: Comparison) -> bool:
    """Whether the AMI, the user data, a role or the network changes."""
    return any(field_of(item) in _CAN_BREAK_CAPACITY for item in compared.found)


def unproved(fleet: Fleet, canary: Canary, create: Step) -> Step:
    """The step that creates an environment which is yet to be proved."""
    context = fleet.context
    wanted = (one for one in context.stack.resources.values() if one.address.kind is Kind.JOB_QUEUE)
    # A new queue of an environment that exists is created at once, and may take the last place.
    early = sum(
        not context.observed.one(Kind.JOB_QUEUE, one.name) and not _awaits_a_canary(context, one)
        for one in wanted
    )
    if not fleet.temporary_queues and len(fleet.queues) <= quota.QUOTA <= len(fleet.queues) + early:
        raise _no_room()
    return replace(create, tags={**create.tags, **_mark(context, canary)})


def _awaits_a_canary(context: Context, queue: Resource) -> bool:
    return any(context.stack.resources[address].lifecycle.canary for address in queue.depends_on)


def _mark(context: Context, canary: Canary) -> dict[str, str]:
    return {tags.UNPROVED: tags.write_time(context.now + canary.timeout + _SPARE_TIME)}


def mark_if_untried(fleet: Fleet, canary: Canary, group: Group, member: Live) -> list[Step]:
    """A run without a canary may have left a successor that has never served. It is proved like any other."""
    context, proving = fleet.context, Fact(Claim.PROVING, member.arn)
    context.remembers(Fact(Claim.PROVED, member.arn))
    if fleet.is_unproved(member) or fleet.temporary_queue(member):
        context.watching.add(proving)
    serving = (other for other in group.members if fleet.queues_of(other) and not other.is_superseded)
    is_tried = context.remembers(proving) or proving in context.watching or tags.UNPROVED in member.tags
    if is_tried or member.is_superseded or fleet.queues_of(member) or not any(serving):
        return []
    return ownership.mark(context, member, _mark(context, canary), f"mark {member.name} as unproved")


def outline(canary: Canary) -> str:
    job = name_in(str(canary.job_definition)) if is_known(canary.job_definition) else "the canary"
    limit = format_duration(canary.timeout)
    return f"run {job} on it through a temporary queue, and go on only if that succeeds within {limit}"


def prove(fleet: Fleet, resource: Resource, canary: Canary, member: Live) -> Next | Refused:
    """The next step towards a proof, or why there will be none."""
    context, queue = fleet.context, fleet.temporary_queue(member)
    proved = Fact(Claim.PROVED, member.arn)
    accept = ownership.untag(member, [tags.UNPROVED], f"accept {member.name}: its canary has SUCCEEDED")
    if context.remembers(proved) and resource.address not in context.memory.failed:
        return accept  # the read is stale, and the temporary queue may be gone
    if resource.address in context.memory.failed:
        return Refused(f"The canary could not be run on {member.name}", "")
    if wait := unsettled(member) or (unsettled(queue) if queue else None):
        return wait
    if queue is None:
        return _create_queue(fleet, resource, member)
    if not queue.enabled:
        return Wait(On.OTHER_TASK, f"{queue.name}, of an earlier try, goes first")
    # Only the job definition that is wanted now counts, whatever an earlier run has tried.
    name = f"canary-{_digest(str(canary.job_definition))}"
    scan = context.scan(CanariesIn(queue.name))
    jobs = [job for job in scan.canaries if job.name == name]
    if any(job.status == "SUCCEEDED" for job in jobs):
        context.watching.add(proved)
        return accept
    if scan.gaps:
        failure = Refused(f"The canary cannot be followed: {scan.gaps[0].cause}", scan.gaps[0].remedy)
    elif not jobs:
        request = {"jobName": name, "jobQueue": queue.arn, "jobDefinition": canary.job_definition}
        return [
            Step(
                f"submit the canary to {member.name}",
                "SubmitJob",
                {**request, "retryStrategy": {"attempts": 1}},
                {tags.CANARY: member.name},
            )
        ]
    else:
        job = max(jobs, key=lambda job: (job.status != "FAILED", job.created))  # two, after a lost reply
        if job.status != "FAILED" and context.now < job.created + canary.timeout:
            limit = format_duration(canary.timeout)
            return Wait(On.CANARY, f"the canary {job.id} is {job.status} on {member.name} (limit: {limit})")
        failure = _verdict(context, canary, member, job)
    # A plan that is refused writes nothing, so it is left to the run to report this and to clear up.
    return failure if context.memory.is_running else Wait(On.CANARY, failure.cause)


def _verdict(context: Context, canary: Canary, member: Live, job: CanaryJob) -> Refused:
    outcome = (
        "FAILED"
        if job.status == "FAILED"
        else f"was still {job.status} after {format_duration(canary.timeout)}"
    )
    why = context.scan(DiagnosisOf(job.id)).diagnosis if context.memory.is_running else None
    cause = f"The canary {job.id} {outcome} on {member.name}"
    why = why or Problem("")
    return Refused(f"{cause}. {why.cause}" if why.cause else cause, why.remedy, why.details)


def _create_queue(fleet: Fleet, resource: Resource, member: Live) -> Next | Refused:
    context = fleet.context
    tasks = (planned.task for planned in context.planned.values() if planned.task)
    coming = sum(step.operation == "CreateJobQueue" for task in tasks for step in task.steps)
    existing = len(context.observed.all(Kind.JOB_QUEUE))
    if existing <= quota.QUOTA <= existing + coming:
        is_freed = coming or fleet.temporary_queues or not context.memory.is_running
        return (
            Wait(On.OTHER_TASK, "the account has no room for the canary's queue yet")
            if is_freed
            else _no_room()
        )
    name = CANARY_QUEUE_PREFIX + _digest(member.arn)
    request: Json = {"jobQueueName": name, "state": "ENABLED", "priority": 0}
    request[ORDER] = [{"order": 1, "computeEnvironment": member.arn}]
    own = {**tags.users_own(resource.tags), tags.STACK: context.stack.name, tags.CANARY: member.name}
    return [Step(f"create the temporary queue {name}", "CreateJobQueue", request, own)]


def clear_up(fleet: Fleet) -> Iterator[Task]:
    """The temporary queues that no environment is being proved through."""
    context = fleet.context
    for queue in fleet.temporary_queues:
        member = fleet.environments.get(queue.tags[tags.CANARY])
        address = context.address_of(member or queue)
        # A failed job is the only record of the failure until its environment is disabled.
        is_in_use = member is not None and fleet.is_unproved(member) and not fleet.is_discarded(member)
        if context.in_scope(address) and not (is_in_use and queue.enabled):
            upcoming = _remove(context, queue)
            outlook = upcoming.reason if isinstance(upcoming, Wait) else upcoming[0].summary
            task = Task.chore(
                address, queue.name, Action.DELETE, f"a canary's queue goes: {outlook}", upcoming
            )
            yield replace(task, is_essential=True)


def _remove(context: Context, queue: Live) -> Next:
    if wait := unsettled(queue):
        return wait
    if not queue.enabled:
        return [Step(f"delete {queue.name}", "DeleteJobQueue", {"jobQueue": queue.arn})]
    stops = [
        Step(f"end the canary {job.id}", "TerminateJob", {"jobId": job.id, "reason": "The canary is over"})
        for job in context.scan(CanariesIn(queue.name)).canaries
        if job.status not in _FINISHED
    ]
    return [
        *stops,
        Step(f"disable {queue.name}", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"}),
    ]


def _no_room() -> Refused:
    return Refused(
        f"Its canary needs a temporary queue, and the account's quota of {quota.QUOTA} job queues is used up",
        "Apply again once the account has a queue less, or without the canary.",
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
