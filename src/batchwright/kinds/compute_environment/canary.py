"""VALID does not mean that an environment can run a job (OP19), so one is tried there first.

A job cannot be aimed at an environment, only at a queue (OP20). The new environment is born with the tag
`unproved`, and gets a temporary queue. The tag records that the job has passed, and comes off once every
other proof in the plan has passed too. AWS holds all of that, so any run can carry on.
"""

import hashlib
from datetime import timedelta

from batchwright.kinds.compute_environment import probe, quota
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.request import RESOURCES, field_of
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Takeover
from batchwright.model import tags
from batchwright.model.desired import Canary, Resource
from batchwright.model.durations import format_duration
from batchwright.model.live import CANARY_QUEUE_PREFIX, ORDER, Live
from batchwright.model.memory import Claim, Fact, Verb
from batchwright.model.observed import CanariesIn, CanaryJob, DiagnosisOf, ProbesOf
from batchwright.model.problems import Problem
from batchwright.model.rollouts import Group
from batchwright.model.tasks import Comparison, Next, Refused, Step
from batchwright.model.values import Json, is_known, name_in
from batchwright.model.waits import On, Wait

# Beyond its time-out, for the environment and the queue to be created. Then `prune` may discard it.
_SPARE_TIME = timedelta(hours=1)
_CAN_BREAK_CAPACITY = {"serviceRole"} | {
    f"{RESOURCES}.{name}"
    for name in (
        *("imageId", "ec2Configuration", "launchTemplate", "instanceRole", "spotIamFleetRole"),
        *("subnets", "securityGroupIds", "managedInstancesProvider"),
    )
}


def of(resource: Resource) -> Canary | None:
    """What proves this environment, if anything can."""
    given = resource.lifecycle.canary
    return None if given is None or (given.is_probe and probe.obstacle(resource.request)) else given


def noun(canary: Canary) -> str:
    return "probe" if canary.is_probe else "canary"


def can_break_capacity(compared: Comparison) -> bool:
    """Whether the AMI, the user data, a role or the network changes."""
    return any(field_of(item) in _CAN_BREAK_CAPACITY for item in compared.found)


def has_capacity_to_lose(fleet: Fleet) -> bool:
    """Whether the stack has a queue or an environment in service. Its first environments are not probed."""
    context = fleet.context
    created = {one.identity for one in context.memory.written.values() if one.verb is Verb.CREATE}

    def may_be_ours(live: Live) -> bool:
        """What a provider has moved or imported has no tag until its first change."""
        return context.owns(live) or (live.owner is None and context.options.takeover is Takeover.CLAIM)

    earlier = (member for member in fleet.environments.values() if member.name not in created)
    return any(may_be_ours(one) or may_be_ours(queue) for one in earlier for queue in fleet.queues_of(one))


def notice(resource: Resource) -> str:
    """What a plan says of new capacity. A canary is the user's own idea, and needs no word."""
    given = resource.lifecycle.canary
    if given is None:
        return "the new capacity is unproved: its canary is turned off"
    if not given.is_probe:
        return ""
    if obstacle := probe.obstacle(resource.request):
        return f"the new capacity is unproved: no probe is possible {obstacle}, and it has no canary"
    probed = "the new capacity is probed first, which starts one instance"
    if probe.has_several_images(resource.request):
        return f"{probed}; the AMIs and templates of its other instance types stay unproved"
    return probed


def outline(canary: Canary) -> str:
    limit = format_duration(canary.timeout)
    if canary.is_probe:
        return f"probe it through a temporary queue, and go on only if an instance joins within {limit}"
    job = name_in(str(canary.job_definition)) if is_known(canary.job_definition) else "the canary"
    return f"run {job} on it through a temporary queue, and go on only if that succeeds within {limit}"


def unproved(context: Context, canary: Canary, create: Step, is_trial: bool = False) -> Step:
    """The step that creates an environment which is yet to be proved."""
    return create._replace(tags={**create.tags, **_mark(context, canary, is_trial)})


def _mark(context: Context, canary: Canary, is_trial: bool, has_passed: bool = False) -> dict[str, str]:
    until = context.now + canary.timeout + _SPARE_TIME
    return {tags.UNPROVED: tags.write_unproved(until, is_trial, _identity(canary) if has_passed else "")}


def mark_if_untried(fleet: Fleet, canary: Canary, group: Group, member: Live) -> list[Step]:
    """A run without a canary may have left a successor that has never served. It is proved like any other."""
    context, proving = fleet.context, Fact(Claim.PROVING, member.arn)
    if fleet.is_unproved(member) or fleet.temporary_queue(member):
        context.watch(proving)
    serving = (other for other in group.members if fleet.queues_of(other) and not other.is_superseded)
    is_tried = context.keep_watching(proving) or tags.UNPROVED in member.tags
    if is_tried or member.is_superseded or fleet.queues_of(member) or not any(serving):
        return []
    return ownership.mark(context, member, _mark(context, canary, False), f"mark {member.name} as unproved")


def has_passed(context: Context, canary: Canary | None, member: Live) -> bool:
    """Call it in each pass. Only the canary that is wanted now counts, whatever an earlier run has tried."""
    proved = _proved(member)
    if canary is None or tags.read_unproved(member.tags).passed == _identity(canary):
        context.watch(proved)
    return context.keep_watching(proved)  # a later read may be a staler one


def prove(fleet: Fleet, resource: Resource, canary: Canary, member: Live) -> Next | Refused:
    """The next step towards a proof, or why there will be none."""
    context, queue, marked = fleet.context, fleet.temporary_queue(member), tags.read_unproved(member.tags)
    if not is_known(canary.job_definition):
        return Wait(On.OTHER_TASK, "the canary's revision is not registered yet")
    if marked.passed:
        summary = f"mark {member.name} as unproved: its canary has changed"
        return ownership.tag(member, _mark(context, canary, marked.is_trial), summary, variant=marked.passed)
    if wait := unsettled(member) or (unsettled(queue) if queue else None):
        return wait
    if queue is None:
        return _create_queue(fleet, resource, member)
    if not queue.enabled:
        return Wait(On.OTHER_TASK, f"{queue.name}, of an earlier try, goes first")
    scan = context.scan(CanariesIn(queue.name))
    jobs = [job for job in scan.canaries if job.name == _job_name(canary)]
    if any(job.got_a_host if canary.is_probe else job.status == "SUCCEEDED" for job in jobs):
        context.watch(_proved(member))
        mark = _mark(context, canary, marked.is_trial, has_passed=True)
        return ownership.tag(member, mark, f"record that {member.name} has passed its {noun(canary)}")
    if scan.gaps:
        cause = f"The {noun(canary)} cannot be followed: {scan.gaps[0].cause}"
        failure = Refused(cause, scan.gaps[0].remedy)
    elif not jobs:
        return _submit(context, resource, canary, member, queue)
    else:
        job = max(jobs, key=lambda job: (job.status != "FAILED", job.created))  # two, after a lost reply
        if job.status != "FAILED" and context.now < job.created + canary.timeout:
            limit = format_duration(canary.timeout)
            state = f"the {noun(canary)} {job.id} is {job.status} on {member.name} (limit: {limit})"
            return Wait(On.CANARY, state)
        failure = _verdict(context, canary, member, job)
    # A plan that is refused writes nothing, so it is left to the run to report this and to clear up.
    return failure if context.memory.is_running else Wait(On.CANARY, failure.cause)


def _submit(context: Context, resource: Resource, canary: Canary, member: Live, queue: Live) -> list[Step]:
    steps, definition = [], canary.job_definition or queue.name
    if canary.is_probe and not context.scan(ProbesOf(queue.name)).probes:
        request, own = probe.definition(queue.name), _temporary_tags(context, resource, member)
        steps.append(Step(f"register the probe for {member.name}", "RegisterJobDefinition", request, own))
    job = {"jobName": _job_name(canary), "jobQueue": queue.arn, "jobDefinition": definition}
    job["retryStrategy"] = {"attempts": 1}
    summary = f"submit the {noun(canary)} to {member.name}"
    return [*steps, Step(summary, "SubmitJob", job, {tags.CANARY: member.name})]


def _verdict(context: Context, canary: Canary, member: Live, job: CanaryJob) -> Refused:
    still = f"was still {job.status} after {format_duration(canary.timeout)}"
    cause = f"The {noun(canary)} {job.id} {'FAILED' if job.status == 'FAILED' else still} on {member.name}"
    why = context.scan(DiagnosisOf(job.id)).diagnosis if context.memory.is_running else None
    why = why or Problem("")
    return Refused(f"{cause}. {why.cause}" if why.cause else cause, why.remedy, why.details)


def _create_queue(fleet: Fleet, resource: Resource, member: Live) -> Next | Refused:
    if obstacle := quota.for_a_temporary_queue(fleet.context):
        return obstacle
    name = CANARY_QUEUE_PREFIX + _digest(f"{member.arn} {member.data.get('uuid')}")
    request: Json = {"jobQueueName": name, "state": "ENABLED", "priority": 0}
    request[ORDER] = [{"order": 1, "computeEnvironment": member.arn}]
    own = _temporary_tags(fleet.context, resource, member)
    return [Step(f"create the temporary queue {name}", "CreateJobQueue", request, own)]


def _temporary_tags(context: Context, resource: Resource, member: Live) -> dict[str, str]:
    return {**tags.users_own(resource.tags), tags.STACK: context.stack.name, tags.CANARY: member.name}


def _proved(member: Live) -> Fact:
    return Fact(Claim.PROVED, member.arn, member.data.get("uuid"))


def _job_name(canary: Canary) -> str:
    return f"canary-{_identity(canary)}"


def _identity(canary: Canary) -> str:
    return "probe" if canary.is_probe else _digest(str(canary.job_definition))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
