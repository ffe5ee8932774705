"""Chooses an environment's way: scale in place, update when idle and proved, or bring up a sibling."""

from dataclasses import replace

from batchwright.kinds.compute_environment import canary, departures, images, probe, successors
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.comparison import compare, impact_of, pin_templates
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.keeping import keep
from batchwright.kinds.compute_environment.request import Impact
from batchwright.lifecycle import changes, ownership
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact, Verb
from batchwright.model.observed import LEFT_FOR_PRUNE, Need
from batchwright.model.rollouts import Group
from batchwright.model.tasks import Comparison, Gate, Planned, Refused
from batchwright.model.values import resolve
from batchwright.model.words import count, listed

_IF_IDLE = "; should it be idle when the apply begins, it is updated in place instead"


def deployed(context: Context, resource: Resource) -> Live | None:
    fleet = Fleet.of(context)
    return fleet.best(fleet.own(resource.name).members)


def identities(context: Context, resource: Resource) -> list[str]:
    return [member.name for member in Fleet.of(context).own(resource.name).members]


def plan(context: Context, resource: Resource) -> Planned:
    fleet = Fleet.of(context)
    group = fleet.own(resource.name)
    namesake = fleet.environments.get(resource.name)
    if namesake is not None and not group.members:
        ownership.require_ours(context, namesake)
    resource = replace(resource, request=pin_templates(context, resource.request, strict=True))
    moves = group.moves_foreign_queues or resource.lifecycle.move_foreign_queues
    if job := resource.lifecycle.canary:
        job = replace(job, job_definition=resolve(job.job_definition, context.attributes))
        resource = replace(resource, lifecycle=replace(resource.lifecycle, canary=job))
    group = replace(group, wanted=resource.request, moves_foreign_queues=moves)
    try:
        return _choose(fleet, resource, group)
    except Refused as refusal:
        planned = changes.refused(context, resource, refusal)._replace(group=group)
        return planned.gating(Gate.PROOF) if canary.of(resource) else planned


def _choose(fleet: Fleet, resource: Resource, group: Group) -> Planned:
    context, standing = fleet.context, [member for member in group.members if not fleet.is_discarded(member)]
    incumbent = fleet.best(standing)
    written = context.memory.written.get(resource.address)
    created = written.identity if written and written.verb is not Verb.UPDATE else None
    if created and context.keep_watching(Fact(Claim.TRIED, created)):
        created = None  # it was a trial, which has passed and may be gone by now
    ours = next((member for member in group.members if member.name == created), None)
    if ours is not None and (incumbent or fleet.is_unproved(ours)):
        return _go_on_with(fleet, resource, group, ours, is_new=True)
    if incumbent is None:
        return successors.create(fleet, resource, group)
    if created:  # AWS does not show it yet
        return successors.replace_with_a_sibling(fleet, resource, group, incumbent, [], created)

    banned = context.options.aim.replace.get(resource.address, frozenset())
    if fitting := [m for m in standing if m.name not in banned and _fits(context, resource, m)]:
        chosen = max(fitting, key=Live.rank)
        causes = departures.why_replace(fleet, resource, group, chosen)
    elif incumbent.name in banned:
        has_an_update = images.has_an_update(incumbent)
        chosen = incumbent
        causes = ["Batch has a newer AMI for it" if has_an_update else "asked for with --replace"]
    elif written is not None and incumbent.status == "INVALID":
        chosen, causes = incumbent, []
    else:
        chosen, causes = incumbent, _why_replace(fleet, resource, incumbent)
    if causes:
        return successors.replace_with_a_sibling(fleet, resource, group, chosen, causes)
    planned = _go_on_with(fleet, resource, group, chosen)
    is_tried = written is not None  # by this point, this run has had its trial or has sent its update
    if fitting or is_tried or not _needs_proof(resource, compare(context, resource, chosen)):
        return planned
    return successors.try_on_a_sibling(fleet, resource, group, chosen, planned)


def _go_on_with(
    fleet: Fleet, resource: Resource, group: Group, member: Live, is_new: bool = False
) -> Planned:
    """A trial that has passed gives way to the environment that it stood in for, if that is still idle."""
    context = fleet.context
    incumbent = fleet.best_proved(group.members)
    is_trial = fleet.is_trial(member)
    as_created = probe.while_unproved(resource, is_trial) if fleet.is_unproved(member) else resource
    if not is_trial or incumbent is None:
        return keep(fleet, as_created, group, member, is_new)
    if not fleet.is_discarded(member) and canary.has_passed(context, canary.of(resource), member):
        context.watch(Fact(Claim.TRIED, member.name))
        is_banned = incumbent.name in context.options.aim.replace.get(resource.address, ())
        if not is_banned and (
            _fits(context, resource, incumbent) or not _why_replace(fleet, resource, incumbent)
        ):
            return keep(fleet, resource, group, incumbent)
        successors.require_replaceable(fleet, resource, group, incumbent)
        return keep(fleet, as_created, group, member, is_new)
    planned = keep(fleet, as_created, group, member, is_new)
    task = planned.task and planned.task._replace(may_replace=True)
    return planned._replace(task=task, attributes=changes.name_and_arn(incumbent))  # unless it takes over


def _fits(context: Context, resource: Resource, member: Live) -> bool:
    if member.status in ("INVALID", "DELETING"):
        return False
    compared = compare(context, resource, member)
    return impact_of(compared)[0] <= Impact.SCALING and not _needs_proof(resource, compared)


def _needs_proof(resource: Resource, compared: Comparison) -> bool:
    return canary.of(resource) is not None and canary.can_break_capacity(compared)


def _why_replace(fleet: Fleet, resource: Resource, member: Live) -> list[str]:
    """Empty when the member can be updated instead."""
    compared = compare(fleet.context, resource, member)
    level, reasons = impact_of(compared)
    if level is Impact.INFRASTRUCTURE and (
        why := images.why_not_in_place(fleet.context, compared.before, compared.after)
    ):
        level, reasons = Impact.REPLACEMENT, [why]
    rollout, proof = resource.lifecycle.rollout, canary.of(resource)
    if fleet.is_unproved(member) and proof:
        return ["it has never served, and differs from the file"]
    if level is Impact.REPLACEMENT and rollout == "in-place":
        raise Refused(f"It cannot be updated in place: {reasons[0]}", "Set lifecycle.rollout to auto.")
    if level is Impact.REPLACEMENT:
        return reasons
    only_repairs = (
        member.status == "INVALID" and level <= Impact.SCALING and not canary.can_break_capacity(compared)
    )
    if proof and not proof.is_probe and compared.found and not only_repairs:
        fields = listed(compute_environment.field_of(item).rpartition(".")[2] for item in compared.found)
        return [f"it has a canary, which tries the new {fields} on a new environment"]
    if member.status == "INVALID" and not (rollout == "in-place" and level is Impact.INFRASTRUCTURE):
        mends_role = level is Impact.SCALING and "serviceRole" in compared.fields  # (CE27)
        return [] if mends_role else [f"it is INVALID ({member.status_reason})"]
    if level <= Impact.SCALING:  # a new role, which touches no instance
        return []
    if rollout != "auto":
        return ["lifecycle.rollout is replace"] if rollout == "replace" else []
    scan = fleet.context.scan(Need.JOBS)
    if running := fleet.jobs_on(member):
        return [f"{reasons[0]}, which could kill its {count(len(running), 'running job')}{_IF_IDLE}"]
    if waiting := fleet.waiting_jobs(fleet.queues_of(member)):
        return [f"{reasons[0]}, and {count(len(waiting), 'job')} may start on them at any moment{_IF_IDLE}"]
    gaps = scan.gaps or fleet.far_gaps(member)
    if LEFT_FOR_PRUNE in gaps:
        cause = (
            "It is replaced, and not updated in place: the region is too busy to make sure that it is idle"
        )
        fleet.context.warn(resource.address, cause, "With --prune, an apply takes the time to make sure.")
        return [f"{reasons[0]}, and the region is too busy to make sure that it is idle"]
    return [f"{reasons[0]}, and it may be busy: {gaps[0]}"] if gaps else []
