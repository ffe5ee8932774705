"""Brings up a new environment: the first of its name, a successor, or a trial of a change."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds.compute_environment import callers, canary, departures, images, probe, quota
from batchwright.kinds.compute_environment.comparison import compare
from batchwright.kinds.compute_environment.fleet import Fleet, is_usable
from batchwright.kinds.compute_environment.wiring import NEW_QUEUE, require_compatible
from batchwright.kinds.launch_template.uses import template_uses
from batchwright.lifecycle import changes, ownership
from batchwright.lifecycle.context import Context
from batchwright.model import masking, tags
from batchwright.model.desired import Canary, Resource
from batchwright.model.live import SLOTS, Live
from batchwright.model.rollouts import Group
from batchwright.model.tasks import Action, Comparison, Gate, Planned, Refused, Step, Task
from batchwright.model.waits import On, Wait
from batchwright.model.words import count, listed


def create(fleet: Fleet, resource: Resource, group: Group) -> Planned:
    context, proof = fleet.context, canary.of(resource)
    for old in filter(context.is_leaving, fleet.environments.values()):  # it may be a rename
        images.require_a_named_system(context, old, resource.request)
    is_first = not canary.has_capacity_to_lose(fleet)
    if is_first and proof and proof.is_probe:
        proof = None
    going = (changes.unsettled(m) or Wait(On.OTHER_TASK, f"{m.name} goes first") for m in group.members)
    planned = changes.creation(context, resource, next(going, None) or _create_step(fleet, resource, proof))
    assert planned.task
    notice = "" if is_first or resource.lifecycle.canary is None else canary.notice(resource)
    change = replace(
        planned.task.change,
        reasons=(*planned.task.change.reasons, *filter(None, [notice])),
        steps=(f"create {resource.name}", canary.outline(proof)) if proof else (),
    )
    planned = planned._replace(task=planned.task._replace(change=change, notice=notice), group=group)
    return _admitted(context, planned, proof)


def _admitted(context: Context, planned: Planned, proof: Canary | None) -> Planned:
    if proof and planned.task:
        quota.warn_of_the_temporary_queue(context, planned.task.address)
    return quota.admitted(context, planned.gating(Gate.PROOF) if proof else planned)


def _create_step(fleet: Fleet, resource: Resource, proof: Canary | None, is_trial: bool = False) -> Step:
    step = changes.create_step(fleet.context, probe.while_unproved(resource, is_trial) if proof else resource)
    if proof:
        step = canary.unproved(fleet.context, proof, step, is_trial)
    if step.params.get("state") == "DISABLED":  # it must be born enabled (CE4); a later pass disables it
        return step._replace(params={**step.params, "state": "ENABLED"})
    return step


def _sibling(
    fleet: Fleet, resource: Resource, group: Group, old: Live, name: str, is_trial: bool = False
) -> tuple[Step, Group]:
    """The step that creates it, and the group without the siblings of earlier tries."""
    unlisted = (m for m in group.members if m is not old and m.name != name and not fleet.queues_of(m))
    failed = [member for member in unlisted if member.status == "INVALID" or fleet.is_unproved(member)]
    number = max(member.generation for member in group.members) + 1
    name = name or _sibling_name(fleet, resource.name, old, number)
    create = _create_step(fleet, resource, canary.of(resource), is_trial)
    create = create._replace(
        summary=f"create {name}",
        params={**create.params, "computeEnvironmentName": name},
        tags={**create.tags, tags.NAME: resource.name, tags.GENERATION: str(number)},
    )
    return create, replace(group, outgoing=list(dict.fromkeys([*group.outgoing, *failed])), coming=name)


def try_on_a_sibling(fleet: Fleet, resource: Resource, group: Group, old: Live, update: Planned) -> Planned:
    """A *trial* is probed in the place of `old`, which gets its `update` only after that."""
    context, proof = fleet.context, canary.of(resource)
    assert proof and update.task
    images.require_a_named_system(context, old, resource.request)
    create, group = _sibling(fleet, resource, group, old, "", is_trial=True)
    create = create._replace(if_rejected="Correct the file. To update it with no trial, turn its canary off.")
    outline = (
        f"create {group.coming} as a trial of the change",
        canary.outline(proof),
        f"update {old.name}, and delete the trial",
    )
    change = replace(update.task.change, steps=outline)
    task = update.task._replace(change=change, steps=[*ownership.take_over(context, old), create], wait=None)
    return _admitted(context, update._replace(task=task, is_ready=False, group=group), proof)


def replace_with_a_sibling(
    fleet: Fleet, resource: Resource, group: Group, old: Live, causes: list[str], name: str = ""
) -> Planned:
    context, address = fleet.context, resource.address
    require_replaceable(fleet, resource, group, old)
    create, group = _sibling(fleet, resource, group, old, name)
    name = create.params["computeEnvironmentName"]
    compared = compare(context, resource, old)
    protects = []
    if running := fleet.jobs_on(old):
        protects.append(f"{old.name} stays until its jobs end: {count(len(running), 'running job')}")
    dropping = departures.dropping(fleet, group, old)
    staying = [queue for queue in _queues(fleet, group) if queue not in dropping]
    outline = _outline(fleet, resource, old, name, staying)
    notes = unknown_version(compared)
    notes += ownership.room_made(ownership.mark(context, old, {tags.REPLACED: "", tags.RETIRE: ""}))
    notice = canary.notice(resource)
    reasons = [f"replaced: {cause}" for cause in causes] or ["replaced"]
    reasons += [*notes, *filter(None, [notice])]
    change = changes.describe(resource, old, Action.REPLACE, reasons, compared.found, outline, protects)
    marking = [*ownership.take_over(context, old), *departures.marking(fleet, group, old, is_replaced=True)]
    attributes = {"name": name, "arn": context.arn(address.kind, name)}
    redacted = [masking.redact(text, resource.secrets) for text in causes + notes]
    task = Task(address, change, [*marking, create], notice=notice, causes=redacted)
    return _admitted(context, Planned(task, attributes, is_ready=False, group=group), canary.of(resource))


def _sibling_name(fleet: Fleet, name: str, old: Live, number: int) -> str:
    """The same for every run that sees the same thing, so a repeated create is refused (ER3)."""
    seed = f"{fleet.context.stack.name} {old.name} {old.data.get('uuid')} {number}"
    while True:
        seed = hashlib.sha256(seed.encode()).hexdigest()
        if (sibling := f"{name[:121]}-{seed[:6]}") not in fleet.environments:
            return sibling


def _outline(fleet: Fleet, resource: Resource, old: Live, name: str, queues: list[Live]) -> list[str]:
    full = [queue for queue in queues if len(queue.environment_order) >= SLOTS]
    roomy = [queue.name for queue in queues if queue not in full]
    steps = [f"create {name} and wait until it is VALID"]
    if proof := canary.of(resource):
        steps.append(canary.outline(proof))
    if roomy:
        steps.append(f"add it to {listed(roomy)} in the place of {old.name}")
    if needy := [queue.name for queue in full if is_usable(old) and not fleet.can_do_without(queue, old)]:
        steps.append(f"wait until {old.name} is idle: nothing else in {listed(needy)} takes its largest jobs")
    steps.append(f"disable {old.name} and wait until no job runs on it")
    if full:
        steps.append(f"swap the two in {listed(queue.name for queue in full)}, which has no spare slot")
    for queue in (queue for queue in full if queue.name not in needy):
        fleet.context.warn(
            resource.address,
            f"The queue {queue.name} has no spare slot, so it runs without this environment during the drain",
            "Its other environments take its jobs until then.",
        )
    return [*steps, f"{'detach and delete' if roomy else 'delete'} {old.name}"]


def _queues(fleet: Fleet, group: Group) -> list[Live]:
    return list(dict.fromkeys(queue for member in group.members for queue in fleet.queues_of(member)))


def require_replaceable(fleet: Fleet, resource: Resource, group: Group, old: Live) -> None:
    require_movable(fleet, group, group.members)
    callers.require_followed(fleet, resource, old)
    images.require_a_named_system(fleet.context, old, resource.request)
    for queue in _queues(fleet, group):
        if not fleet.context.is_leaving(queue):
            require_compatible(queue, old.data, resource.request, NEW_QUEUE)


def require_movable(fleet: Fleet, group: Group, members: Sequence[Live]) -> None:
    foreign = [q.name for member in members for q in fleet.queues_of(member) if not fleet.context.owns(q)]
    if foreign and not group.moves_foreign_queues:
        raise Refused(
            f"It must be replaced, but the queue {listed(foreign)} uses it and is not this stack's",
            "Set lifecycle.moveForeignQueues to true to let Batchwright move that queue, or detach it first.",
        )


def unknown_version(compared: Comparison) -> list[str]:
    versions = [use.get("version") for use in template_uses(compared.before)]
    floating = [version or "$Default" for version in versions if not str(version).isdecimal()]
    if not floating or not compared.found:
        return []
    return [f"it is on {floating[0]} of its launch template, and AWS does not say which version that was"]
