"""Compute environments: scale in place, update when idle, and otherwise bring up a sibling."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds.compute_environment import canary, departures, images, quota
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.fleet import Fleet, Group
from batchwright.kinds.compute_environment.request import Impact
from batchwright.kinds.compute_environment.rollout import NEXT, Move, Seen, phase_of
from batchwright.kinds.compute_environment.wiring import NEW_QUEUE, require_compatible
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.launch_template import request as launch_template
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import masking, tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.observed import LEFT_FOR_PRUNE, Need
from batchwright.model.tasks import Action, Comparison, Lacking, Next, On, Planned, Refused, Step, Task, Wait
from batchwright.model.values import Json, Kind, resolve
from batchwright.model.words import count, listed

_OUTGOING_MARKS = (tags.REMOVED, tags.RETIRE, tags.REPLACED)
_MARKS = (*_OUTGOING_MARKS, tags.UNPROVED)
_UPDATE = "UpdateComputeEnvironment"
_IF_IDLE = "; should it be idle when the apply begins, it is updated in place instead"


def deployed(context: Context, resource: Resource) -> Live | None:
    fleet = Fleet.of(context)
    return fleet.best(fleet.own(resource.name).members)


def identities(context: Context, resource: Resource) -> list[str]:
    return [member.name for member in Fleet.of(context).own(resource.name).members]


def plan(context: Context, resource: Resource) -> Planned:
    """Its decision is the `Group` as it should be, by which the queues and the drains go."""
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
        return replace(changes.refused(context, resource, refusal), decision=group)


def _choose(fleet: Fleet, resource: Resource, group: Group) -> Planned:
    context, standing = fleet.context, [member for member in group.members if not fleet.is_discarded(member)]
    incumbent = fleet.best(standing)
    written = context.memory.written.get(resource.address)
    created = written.identity if written and written.operation != _UPDATE else None
    ours = next((member for member in group.members if member.name == created), None)
    if ours is not None and (incumbent or fleet.is_unproved(ours)):
        return _keep(fleet, resource, group, ours, is_new=True)
    if incumbent is None:
        return _create(fleet, resource, group)
    if created:  # AWS does not show it yet
        return _replace(fleet, resource, group, incumbent, [], created)

    banned = context.options.aim.replace.get(resource.address, frozenset())
    if fitting := [m for m in standing if m.name not in banned and _fits(context, resource, m)]:
        chosen = max(fitting, key=Live.rank)
        causes = departures.why_replace(fleet, resource, group, chosen)
    elif incumbent.name in banned:
        chosen, causes = incumbent, ["asked for with --replace"]
    elif written is not None and incumbent.status == "INVALID":
        chosen, causes = incumbent, []
    else:
        chosen, causes = incumbent, _why_replace(fleet, resource, incumbent)
    return (
        _replace(fleet, resource, group, chosen, causes) if causes else _keep(fleet, resource, group, chosen)
    )


def _create(fleet: Fleet, resource: Resource, group: Group) -> Planned:
    context = fleet.context
    for old in filter(context.is_leaving, fleet.environments.values()):  # it may be a rename
        if system := images.system_change(context, old, resource.request):
            _warn_of_system(context, resource, f"If it takes the place of {old.name}, {system}")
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


def pin_templates(context: Context, request: Json, *, strict: bool = False) -> Json:
    """Templates by id, and with `strict` their versions by number: AWS resolves `$Latest` once (CE19)."""
    request = copy.deepcopy(request)
    for use in compute_environment.template_uses(request):
        given = compute_environment.template_in(use)
        templates = context.observed.all(Kind.LAUNCH_TEMPLATE)
        live = next((t for t in templates if given in (t.name, t.data["LaunchTemplateId"])), None)
        if live is None:
            if strict and isinstance(given, str):
                raise Lacking(f"launch template {given}")
            continue
        use.pop("launchTemplateName", None)
        use["launchTemplateId"] = live.data["LaunchTemplateId"]
        version, latest = use.get("version") or "$Default", launch_template.latest(live)
        # What a live `$Latest` stands for is unknown, unless there has only ever been one version.
        if version in ("$Latest", "$Default") and (strict or latest == 1):
            use["version"] = str(latest if version == "$Latest" else live.data["DefaultVersionNumber"])
    return request


def compare(context: Context, resource: Resource, member: Live) -> Comparison:
    held = pin_templates(context, compute_environment.request_of(member))
    compared = changes.compare(
        compute_environment, {**held, "computeEnvironmentName": resource.name}, resource.request
    )
    return read_back.without_known_echoes(member, compared)


def _without_echoes(context: Context, resource: Resource, member: Live, is_new: bool) -> Comparison:
    compared, is_first_look = compare(context, resource, member), read_back.is_first_look(context, member)

    def is_echo(item: Difference) -> bool:
        """AWS fills some fields in only once the environment is VALID."""
        level, _ = compute_environment.impact(compared.before, compared.after, [item])
        is_filled_in = level is Impact.REPLACEMENT or (level is Impact.INFRASTRUCTURE and item.after is None)
        return is_first_look or (is_new and is_filled_in)

    return read_back.without_echoes(context, resource, member, compared, is_echo)


def _impact(compared: Comparison) -> tuple[Impact, list[str]]:
    return compute_environment.impact(compared.before, compared.after, compared.found)


def _fits(context: Context, resource: Resource, member: Live) -> bool:
    if member.status in ("INVALID", "DELETING"):
        return False
    compared = compare(context, resource, member)
    needs_proof = resource.lifecycle.canary is not None and canary.can_break_capacity(compared)
    return _impact(compared)[0] <= Impact.SCALING and not needs_proof


def _why_replace(fleet: Fleet, resource: Resource, member: Live) -> list[str]:
    """Empty when the member can be updated instead."""
    compared = compare(fleet.context, resource, member)
    level, reasons = _impact(compared)
    if level is Impact.INFRASTRUCTURE and images.is_stuck_with_its_image(
        fleet.context, compared.before, compared.after
    ):
        level, reasons = (
            Impact.REPLACEMENT,
            ["an update cannot remove the AMI that its launch template gave it"],
        )
    rollout = resource.lifecycle.rollout
    if level is Impact.REPLACEMENT and rollout == "in-place":
        raise Refused(f"It cannot be updated in place: {reasons[0]}", "Set lifecycle.rollout to auto.")
    if level is Impact.REPLACEMENT:
        return reasons
    if (
        resource.lifecycle.canary
        and compared.found
        and (member.status != "INVALID" or level > Impact.SCALING or canary.can_break_capacity(compared))
    ):
        fields = listed(compute_environment.field_of(item).rpartition(".")[2] for item in compared.found)
        return [f"it has a canary, which tries the new {fields} on a new environment"]
    if member.status == "INVALID" and not (rollout == "in-place" and level is Impact.INFRASTRUCTURE):
        mends_role = level is Impact.SCALING and "serviceRole" in compared.fields  # (CE27)
        return [] if mends_role else [f"it is INVALID ({member.status_reason})"]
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


def _keep(fleet: Fleet, resource: Resource, group: Group, member: Live, is_new: bool = False) -> Planned:
    """`member` is the one that stays. Once it serves, every other member is on its way out."""
    context, address = fleet.context, resource.address
    compared = _without_echoes(context, resource, member, is_new)
    level, why = _impact(compared)
    is_discarded = is_new and (
        member.retired_at or member.status == "DELETING" or _is_being_discarded(resource, member)
    )
    has_failed = is_discarded or (member.status == "INVALID" and (is_new or not compared.found))
    if (
        is_new
        and not has_failed
        and level > (Impact.SCALING if fleet.queues_of(member) else Impact.INFRASTRUCTURE)
    ):
        cause = f"{member.name} differs from what was sent, in {listed(item.path for item in compared.found)}"
        context.warn(address, cause, "Someone else may have changed it; `batchwright plan` shows how.")
        compared, level = replace(compared, found=[], wait=None), Impact.NONE
    serves = member.status == "VALID" and level <= Impact.SCALING and "state" not in compared.fields
    is_ready = serves and not any(mark in member.tags for mark in _MARKS)
    seen = Seen.FAILED if has_failed else Seen.READY if is_ready else Seen.UNREADY
    proof: Next | Refused = []
    if fleet.is_unproved(member):
        group = replace(group, outgoing=[other for other in group.outgoing if other is not member])
        if resource.lifecycle.canary and not has_failed:
            proof = canary.prove(fleet, resource, resource.lifecycle.canary, member)
            seen = Seen.FAILED if isinstance(proof, Refused) else Seen.UNPROVED
    move = NEXT[phase_of(fleet, group, member, is_new)][seen]
    if move in (Move.DISCARD, Move.REPORT) or isinstance(proof, Refused):
        return _fail(fleet, resource, group, member, move, proof if isinstance(proof, Refused) else None)
    if move is Move.PROVE:
        return replace(_prove(context, resource, member, compared, proof), decision=group)

    others = [other for other in group.members if other is not member]
    predecessors = [other for other in others if other.status != "DELETING" and not other.is_superseded]
    _require_movable(fleet, group, [other for other in predecessors if other.status != "INVALID"])
    steps: list[Step] = []
    if move is Move.TAKE_OVER:
        group = replace(group, target=member, outgoing=others)
        # From here on it is housekeeping, which `prune` can finish from the tags alone.
        mark = {tags.REPLACED: tags.ALL_QUEUES if group.moves_foreign_queues else tags.OWN_QUEUES}
        for other in predecessors:
            steps += ownership.mark(context, other, mark, f"mark {other.name} as replaced")
    else:
        group = replace(group, outgoing=[m for m in group.outgoing if m is not member and not m.enabled])

    departing = departures.marking(fleet, group, member)
    steps += departing
    wait = changes.unsettled(member)
    if wait and changes.is_slow(context, member) and (jobs := fleet.jobs_on(member)):  # (CE16)
        wait = Wait(On.WORK, f"{wait.reason}, and has {count(len(jobs), 'running job')}")
    wait = wait or compared.wait
    if compared.found and wait is None:
        updating, wait = _update(fleet, resource, member, compared, level)
        steps += updating
    reasons = [f"updated in place: {reason}" for reason in why] + _unknown_version(compared)
    if level is Impact.INFRASTRUCTURE and resource.lifecycle.rollout == "auto":
        reasons.append("it is idle; should a job arrive first, it is replaced instead")
        if system := images.system_change(context, member, resource.request):
            _warn_of_system(context, resource, f"Should it be replaced, {system}")
    if level is Impact.INFRASTRUCTURE and images.changes_in_place(context, compared.before, compared.after):
        reasons.append("AWS chooses its AMI anew: the one that it or its template names, or else the latest")
    reasons += [departing[-1].summary] if departing else []
    reasons += filter(None, [notice := _notice(resource, compared)])
    if predecessors:
        reasons.append(f"{member.name} takes over from {listed(other.name for other in predecessors)}")
    if (
        not (compared.found or predecessors or address in context.memory.written)
        and member.status == "UPDATING"
    ):
        wait, is_ready = None, True  # someone else's update, or AWS scaling it
    planned = changes.in_place(
        context, resource, member, compared.found, steps, wait, reasons, _MARKS, echoes=compared.echoes
    )
    task = planned.task and replace(planned.task, may_replace=level is Impact.INFRASTRUCTURE, notice=notice)
    return replace(planned, task=task, is_ready=is_ready, decision=group)


def _prove(
    context: Context, resource: Resource, member: Live, compared: Comparison, upcoming: Next
) -> Planned:
    """It is not updated meanwhile: whatever still differs is a matter of scaling."""
    steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    reasons = [
        f"{member.name} is yet to be proved by its canary: {wait.reason if wait else steps[0].summary}"
    ]
    planned = changes.in_place(
        context, resource, member, (), steps, wait, reasons, _OUTGOING_MARKS, echoes=compared.echoes
    )
    return replace(planned, is_ready=False)


def _notice(resource: Resource, compared: Comparison) -> str:
    return (
        canary.UNPROVED_NOTICE
        if not resource.lifecycle.canary and canary.can_break_capacity(compared)
        else ""
    )


def _warn_of_system(context: Context, resource: Resource, cause: str) -> None:
    remedy = (
        "Check that its user data and jobs work there. computeResources.ec2Configuration names the image."
    )
    context.warn(resource.address, cause, remedy)


def _is_being_discarded(resource: Resource, member: Live) -> bool:
    return not member.enabled and resource.request.get("state") != "DISABLED"


def _fail(
    fleet: Fleet, resource: Resource, group: Group, member: Live, move: Move, verdict: Refused | None
) -> Planned:
    what = (
        f"became INVALID: {member.status_reason}"
        if member.status == "INVALID"
        else "was taken out of service by someone else"
    )
    verdict = verdict or Refused(f"{member.name} {what}", "")
    remedy = "Correct the cause and apply again, which replaces it."
    if move is Move.DISCARD:
        target = fleet.best_proved([other for other in group.members if other is not member])
        group = replace(
            group, target=target, outgoing=[*(m for m in group.outgoing if m is not target), member]
        )
        stays = f", and {target.name} stays in service" if target else ""
        remedy = f"{member.name} is removed{stays}. {verdict.remedy or 'Correct the cause and apply again.'}"
    planned = changes.refused(fleet.context, resource, Refused(verdict.cause, remedy, verdict.details))
    return replace(planned, attributes=changes.name_and_arn(member), decision=group)


def _update(
    fleet: Fleet, resource: Resource, member: Live, compared: Comparison, level: Impact
) -> tuple[list[Step], Wait | None]:
    target = {"computeEnvironment": member.arn}
    fields = {compute_environment.field_of(item) for item in compared.found}
    if fields == {"state"} or ("state" in fields and not member.enabled and level is Impact.SCALING):
        verb, state = ("disable", "DISABLED") if member.enabled else ("enable", "ENABLED")
        return [Step(f"{verb} {member.name}", _UPDATE, {**target, "state": state})], None  # alone (CE23)
    desired = compute_environment.resources_of(member.data).get("desiredvCpus", 0)
    most = compute_environment.resources_of(resource.request).get("maxvCpus")
    if "computeResources.maxvCpus" in fields and isinstance(most, int) and most < desired:  # (CE18)
        return [], Wait(
            On.WORK,
            f"{member.name} runs {desired} vCPUs; AWS refuses a maxvCpus below that, unless --replace",
        )
    is_forced = level is Impact.INFRASTRUCTURE and resource.lifecycle.rollout == "in-place"
    if is_forced and (running := fleet.jobs_on(member)):
        fleet.context.warn(
            resource.address,
            f"In-place rollout ends any of its {count(len(running), 'running job')} that lasts 5 more days",
            "With lifecycle.rollout set to auto it is replaced, and jobs run as long as they need.",
        )
    params = compute_environment.update_request(compared.before, resource.request, fields - {"state"}, level)
    if level is Impact.INFRASTRUCTURE and images.changes_in_place(
        fleet.context, compared.before, compared.after
    ):
        params[compute_environment.RESOURCES]["updateToLatestImageVersion"] = True  # (CE22)
    step = Step(f"update {member.name}", _UPDATE, {**target, **params})
    return [read_back.aimed(fleet.context, member, step, compared.found)], None


def _replace(
    fleet: Fleet, resource: Resource, group: Group, old: Live, causes: list[str], name: str = ""
) -> Planned:
    context, address = fleet.context, resource.address
    queues = [queue for member in group.members for queue in fleet.queues_of(member)]
    queues = list({queue.name: queue for queue in queues}.values())
    _require_movable(fleet, group, group.members)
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
    notes = _unknown_version(compared)
    notes += ownership.room_made(ownership.mark(context, old, {tags.REPLACED: "", tags.RETIRE: ""}))
    if system := images.system_change(context, old, resource.request):
        notes.append(system)
        _warn_of_system(context, resource, f"With the replacement, {system}")
    notice = _notice(resource, compared)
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


def _require_movable(fleet: Fleet, group: Group, members: Sequence[Live]) -> None:
    foreign = [q.name for member in members for q in fleet.queues_of(member) if not fleet.context.owns(q)]
    if foreign and not group.moves_foreign_queues:
        raise Refused(
            f"It must be replaced, but the queue {listed(foreign)} uses it and is not this stack's",
            "Set lifecycle.moveForeignQueues to true to let Batchwright move that queue, or detach it first.",
        )


def _unknown_version(compared: Comparison) -> list[str]:
    versions = [use.get("version") for use in compute_environment.template_uses(compared.before)]
    floating = [version or "$Default" for version in versions if not str(version).isdecimal()]
    if not floating or not compared.found:
        return []
    return [f"it is on {floating[0]} of its launch template, and AWS does not say which version that was"]
