"""Brings up a new environment: the first of its name, or a sibling that is to replace another."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds.compute_environment import callers, canary, departures, images, quota
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.comparison import compare
from batchwright.kinds.compute_environment.fleet import Fleet, Group
from batchwright.kinds.compute_environment.wiring import NEW_QUEUE, require_compatible
from batchwright.kinds.job_queue import request as job_queue
from batchwright.lifecycle import changes, ownership
from batchwright.lifecycle.context import Context
from batchwright.model import masking, tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Comparison, On, Planned, Refused, Step, Task, Wait
from batchwright.model.words import count, listed


def create(fleet: Fleet, resource: Resource, group: Group) -> Planned:
    context = fleet.context
    for old in filter(context.is_leaving, fleet.environments.values()):  # it may be a rename
        if system := images.system_change(context, old, resource.request):
            warn_of_system(context, resource, f"If it takes the place of {old.name}, {system}")
    going = (changes.unsettled(m) or Wait(On.OTHER_TASK, f"{m.name} goes first") for m in group.members)
    planned = changes.creation(context, resource, next(going, None) or _create_step(fleet, resource))
    if planned.task and (job := resource.lifecycle.canary):
        change = replace(planned.task.change, steps=(f"create {resource.name}", canary.outline(job)))
        planned = replace(planned, task=replace(planned.task, change=change))
    return replace(quota.admitted(context, planned), decision=group)


def _create_step(fleet: Fleet, resource: Resource) -> Step:
    step = changes.create_step(fleet.context, resource)
    if resource.lifecycle.canary:
        step = canary.unproved(fleet, resource.lifecycle.canary, step)
    if step.params.get("state") == "DISABLED":  # it must be born enabled (CE4); the next pass disables it
        return replace(step, params={**step.params, "state": "ENABLED"})
    return step


def replace_with_a_sibling(
    fleet: Fleet, resource: Resource, group: Group, old: Live, causes: list[str], name: str = ""
) -> Planned:
    context, address = fleet.context, resource.address
    queues = [queue for member in group.members for queue in fleet.queues_of(member)]
    queues = list({queue.name: queue for queue in queues}.values())
    require_movable(fleet, group, group.members)
    callers.require_followed(fleet, resource, old)
    for queue in queues:
        if not context.is_leaving(queue):
            require_compatible(queue, old.data, resource.request, NEW_QUEUE)
    failed = [
        m
        for m in group.members
        if m is not old
        and (m.status == "INVALID" or fleet.is_unproved(m))
        and not fleet.queues_of(m)
        and m.name != name
    ]
    number = max(member.generation for member in group.members) + 1
    name = name or _sibling_name(fleet, resource.name, old, number)
    group = replace(group, outgoing=list(dict.fromkeys([*group.outgoing, *failed])), coming=name)
    compared = compare(context, resource, old)
    running = fleet.jobs_on(old)
    protects = (
        [f"{old.name} stays until its jobs end: {count(len(running), 'running job')}"] if running else []
    )
    dropping = departures.dropping(fleet, group, old)
    outline = _outline(context, resource, old, name, [queue for queue in queues if queue not in dropping])
    notes = unknown_version(compared)
    notes += ownership.room_made(ownership.mark(context, old, {tags.REPLACED: "", tags.RETIRE: ""}))
    if system := images.system_change(context, old, resource.request):
        notes.append(system)
        warn_of_system(context, resource, f"With the replacement, {system}")
    notice = notice_of(resource, compared)
    reasons = [f"replaced: {cause}" for cause in causes] or ["replaced"]
    change = changes.describe(
        resource,
        old,
        Action.REPLACE,
        [*reasons, *notes, *filter(None, [notice])],
        compared.found,
        outline,
        protects,
    )
    create = _create_step(fleet, resource)
    create = replace(
        create,
        summary=f"create {name}",
        params={**create.params, "computeEnvironmentName": name},
        tags={**create.tags, tags.NAME: resource.name, tags.GENERATION: str(number)},
    )
    steps = [*ownership.take_over(context, old), *departures.marking(fleet, group, old), create]
    attributes = {"name": name, "arn": context.arn(address.kind, name)}
    task = Task(
        address,
        change,
        steps,
        notice=notice,
        causes=[masking.redact(text, resource.secrets) for text in causes + notes],
    )
    return quota.admitted(context, Planned(task, attributes, is_ready=False, decision=group))


def _sibling_name(fleet: Fleet, name: str, old: Live, number: int) -> str:
    """The same for every run that sees the same thing, so a repeated create is refused (ER3)."""
    seed = f"{fleet.context.stack.name} {old.name} {old.data.get('uuid')} {number}"
    while True:
        seed = hashlib.sha256(seed.encode()).hexdigest()
        if (sibling := f"{name[:121]}-{seed[:6]}") not in fleet.environments:
            return sibling


def _outline(context: Context, resource: Resource, old: Live, name: str, queues: list[Live]) -> list[str]:
    full = [queue for queue in queues if len(job_queue.attached(queue)) >= job_queue.SLOTS]
    roomy = [queue.name for queue in queues if queue not in full]
    steps = [f"create {name} and wait until it is VALID"]
    if resource.lifecycle.canary:
        steps.append(canary.outline(resource.lifecycle.canary))
    if roomy:
        steps.append(f"add it to {listed(roomy)} in the place of {old.name}")
    steps.append(f"disable {old.name} and wait until no job runs on it")
    if full:
        steps.append(f"swap the two in {listed(queue.name for queue in full)}, which has no spare slot")
    for queue in full:
        cancels = (
            " Its jobStateTimeLimitActions may cancel them."
            if queue.data.get("jobStateTimeLimitActions")
            else ""
        )
        context.warn(
            resource.address,
            f"The queue {queue.name} has no spare slot, so it runs without this environment during the drain",
            f"Jobs that fit only this environment wait until then.{cancels}",
        )
    return [*steps, f"{'detach and delete' if roomy else 'delete'} {old.name}"]


def require_movable(fleet: Fleet, group: Group, members: Sequence[Live]) -> None:
    foreign = [q.name for member in members for q in fleet.queues_of(member) if not fleet.context.owns(q)]
    if foreign and not group.moves_foreign_queues:
        raise Refused(
            f"It must be replaced, but the queue {listed(foreign)} uses it and is not this stack's",
            "Set lifecycle.moveForeignQueues to true to let Batchwright move that queue, or detach it first.",
        )


def unknown_version(compared: Comparison) -> list[str]:
    versions = [use.get("version") for use in compute_environment.template_uses(compared.before)]
    floating = [version or "$Default" for version in versions if not str(version).isdecimal()]
    if not floating or not compared.found:
        return []
    return [f"it is on {floating[0]} of its launch template, and AWS does not say which version that was"]


def notice_of(resource: Resource, compared: Comparison) -> str:
    return (
        canary.UNPROVED_NOTICE
        if not resource.lifecycle.canary and canary.can_break_capacity(compared)
        else ""
    )


def warn_of_system(context: Context, resource: Resource, cause: str) -> None:
    remedy = (
        "Check that its user data and jobs work there. computeResources.ec2Configuration names the image."
    )
    context.warn(resource.address, cause, remedy)
