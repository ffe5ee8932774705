"""Plans the member that stays: its proof, its update in place, and its taking over from the others."""

from dataclasses import replace

from batchwright.kinds.compute_environment import canary, departures, images, successors
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.comparison import compare, impact_of
from batchwright.kinds.compute_environment.fleet import Fleet, is_usable
from batchwright.kinds.compute_environment.request import Impact
from batchwright.kinds.compute_environment.rollout import NEXT, Move, Seen, phase_of
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.rollouts import Group
from batchwright.model.tasks import Comparison, Gate, Next, Planned, Refused, Step
from batchwright.model.waits import On, Wait
from batchwright.model.words import count, listed

_OUTGOING_MARKS = (tags.REMOVED, tags.RETIRE, tags.REPLACED)
_MARKS = (*_OUTGOING_MARKS, tags.UNPROVED)


def keep(fleet: Fleet, resource: Resource, group: Group, member: Live, is_new: bool = False) -> Planned:
    """`member` is the one that stays. Once it serves, every other member is on its way out."""
    context, address = fleet.context, resource.address
    compared = _without_echoes(context, resource, member, is_new)
    level, why = impact_of(compared)
    is_discarded = is_new and (
        member.retired_at or member.status == "DELETING" or _is_being_discarded(resource, member)
    )
    has_failed = is_discarded or (member.status == "INVALID" and (is_new or not compared.found))
    tolerated = Impact.SCALING if fleet.queues_of(member) else Impact.INFRASTRUCTURE
    if is_new and not has_failed and level > tolerated:
        cause = f"{member.name} differs from what was sent, in {listed(item.path for item in compared.found)}"
        context.warn(address, cause, "Someone else may have changed it; `batchwright plan` shows how.")
        compared, level = compared._replace(found=[], wait=None), Impact.NONE
    serves = member.status == "VALID" and level <= Impact.SCALING and "state" not in compared.fields
    is_ready = serves and not any(mark in member.tags for mark in _MARKS)
    seen = Seen.FAILED if has_failed else Seen.READY if is_ready else Seen.UNREADY
    proof: Next | Refused = []
    job = None if has_failed else canary.of(resource)
    has_passed = canary.has_passed(context, canary.of(resource), member)
    if job and (proof := canary.mark_if_untried(fleet, job, group, member)):
        seen = Seen.UNPROVED
    if fleet.is_unproved(member):
        group = replace(group, outgoing=[other for other in group.outgoing if other is not member])
        if job and not has_passed:
            proof = canary.prove(fleet, resource, job, member)
            seen = Seen.FAILED if isinstance(proof, Refused) else Seen.UNPROVED
    move = NEXT[phase_of(fleet, group, member, is_new)][seen]
    if move in (Move.DISCARD, Move.REPORT) or isinstance(proof, Refused):
        failed = _fail(fleet, resource, group, member, move, proof if isinstance(proof, Refused) else None)
        return failed.gating(Gate.PROOF) if fleet.is_unproved(member) else failed
    if move is Move.PROVE:
        return _prove(context, resource, member, compared, proof)._replace(group=group).gating(Gate.PROOF)

    others = [other for other in group.members if other is not member]
    predecessors = [other for other in others if not _is_known_to_go(other)]
    successors.require_movable(fleet, group, [other for other in predecessors if other.status != "INVALID"])
    steps = [step for other in others for step in ownership.take_over(context, other)]
    steps += (step for other in others for step in departures.returning(fleet, group, other))
    if move is Move.TAKE_OVER:
        group = replace(group, target=member, outgoing=others)
        # From here on it is housekeeping, which `prune` can finish from the tags alone.
        mark = {tags.REPLACED: tags.ALL_QUEUES if group.moves_foreign_queues else tags.OWN_QUEUES}
        for other in predecessors:
            fate = "not needed" if fleet.is_unproved(other) else "replaced"
            steps += ownership.mark(context, other, mark, f"mark {other.name} as {fate}")
    else:
        group = replace(group, outgoing=[m for m in group.outgoing if m is not member and not m.enabled])

    departing = departures.marking(fleet, group, member)
    steps += departing
    wait = changes.unsettled(member)
    if wait and changes.is_slow(context, member) and (jobs := fleet.jobs_on(member)):  # (CE16)
        wait = Wait(On.WORK, f"{wait.reason}, and has {count(len(jobs), 'running job')}")
    wait = wait or compared.wait
    if wait is None and "state" in compared.fields and (wait := _until_spared(fleet, member)):
        is_ready = compared.fields == {"state"}  # for its queues, which must move first
    if compared.found and wait is None:
        updating, wait = _update(fleet, resource, member, compared, level)
        steps += updating
    reasons = [f"updated in place: {reason}" for reason in why] + successors.unknown_version(compared)
    if level is Impact.INFRASTRUCTURE and resource.lifecycle.rollout == "auto":
        reasons.append("it is idle; should a job arrive first, it is replaced instead")
        images.require_a_named_system(context, member, resource.request)
    if level is Impact.INFRASTRUCTURE and images.changes_in_place(context, compared.before, compared.after):
        reasons.append("AWS chooses its AMI anew: the one that it or its template names, or else the latest")
    reasons += [departing[-1].summary] if departing else []
    served = [other for other in predecessors if not fleet.is_unproved(other)]
    is_untried = bool(served) and not (job or fleet.queues_of(member) or member.is_superseded)
    notice = canary.notice(resource) if is_untried or canary.can_break_capacity(compared) else ""
    reasons += filter(None, [notice])
    if served:
        reasons.append(f"{member.name} takes over from {listed(other.name for other in served)}")
    reasons += [f"{other.name} has never served, and goes" for other in predecessors if other not in served]
    is_our_change = compared.found or predecessors or address in context.memory.written
    if member.status == "UPDATING" and not is_our_change:
        wait, is_ready = None, True  # someone else's update, or AWS scaling it
    planned = changes.in_place(
        context, resource, member, compared.found, steps, wait, reasons, _MARKS, echoes=compared.echoes
    )
    task = planned.task and planned.task._replace(may_replace=level is Impact.INFRASTRUCTURE, notice=notice)
    return planned._replace(task=task, is_ready=is_ready, group=group)


def _until_spared(fleet: Fleet, member: Live) -> Wait | None:
    """It is not disabled while it is all that a queue has, and the file gives that queue another."""
    context = fleet.context
    for queue in fleet.queues_of(member) if member.enabled else ():
        resource = context.resource_of(queue)
        if resource is None or not context.is_active(resource.address):
            continue
        given = (context.stack.resources[address] for address in resource.depends_on)
        environments = (one for one in given if one.address.kind is member.kind)
        is_coming = any(one.request.get("state") != "DISABLED" for one in environments)
        others = (other for other in fleet.members_of(queue) if other.logical_name != member.logical_name)
        if is_coming and not any(map(is_usable, others)):
            return Wait(On.OTHER_TASK, f"{queue.name} has no other environment yet")
    return None


def _prove(
    context: Context, resource: Resource, member: Live, compared: Comparison, upcoming: Next
) -> Planned:
    """It is not updated meanwhile: whatever still differs is a matter of scaling."""
    steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    reasons = [f"{member.name} is yet to be proved: {wait.reason if wait else steps[0].summary}"]
    planned = changes.in_place(
        context, resource, member, (), steps, wait, reasons, _OUTGOING_MARKS, echoes=compared.echoes
    )
    return planned._replace(is_ready=False)


def _is_being_discarded(resource: Resource, member: Live) -> bool:
    return not member.enabled and resource.request.get("state") != "DISABLED"


def _fail(
    fleet: Fleet, resource: Resource, group: Group, member: Live, move: Move, verdict: Refused | None
) -> Planned:
    what = "was taken out of service by someone else"
    if member.status == "INVALID":
        what = f"became INVALID: {member.status_reason}"
    verdict = verdict or Refused(f"{member.name} {what}", "")
    remedy = "Correct the cause and apply again, which replaces it."
    if move is Move.DISCARD:
        target = fleet.best_proved([other for other in group.members if other is not member])
        going = [*group.outgoing, *filter(fleet.is_unproved, group.members), member]
        group = replace(group, target=target, outgoing=[m for m in dict.fromkeys(going) if m is not target])
        stays = f", and {target.name} stays in service" if target else ""
        then = verdict.remedy or "Correct the cause and apply again."
        remedy = f"{member.name} is discarded{stays}. {then}"
    planned = changes.refused(fleet.context, resource, Refused(verdict.cause, remedy, verdict.details))
    return planned._replace(attributes=changes.name_and_arn(member), group=group)


def _update(
    fleet: Fleet, resource: Resource, member: Live, compared: Comparison, level: Impact
) -> tuple[list[Step], Wait | None]:
    context, target = fleet.context, {"computeEnvironment": member.arn}
    fields = {compute_environment.field_of(item) for item in compared.found}
    if fields == {"state"} or ("state" in fields and not member.enabled and level is Impact.SCALING):
        verb, state = ("disable", "DISABLED") if member.enabled else ("enable", "ENABLED")
        alone = {**target, "state": state}  # (CE23)
        return [Step(f"{verb} {member.name}", "UpdateComputeEnvironment", alone)], None
    desired = compute_environment.resources_of(member.data).get("desiredvCpus", 0)
    most = compute_environment.resources_of(resource.request).get("maxvCpus")
    if "computeResources.maxvCpus" in fields and isinstance(most, int) and most < desired:  # (CE18)
        reason = f"{member.name} runs {desired} vCPUs; AWS refuses a maxvCpus below that, unless --replace"
        return [], Wait(On.WORK, reason)
    is_forced = level is Impact.INFRASTRUCTURE and resource.lifecycle.rollout == "in-place"
    if is_forced and (running := fleet.jobs_on(member)):
        context.warn(
            resource.address,
            f"In-place rollout ends any of its {count(len(running), 'running job')} that lasts 5 more days",
            "With lifecycle.rollout set to auto it is replaced, and jobs run as long as they need.",
        )
    params = compute_environment.update_request(compared.before, resource.request, fields - {"state"}, level)
    if level is Impact.INFRASTRUCTURE and images.changes_in_place(context, compared.before, compared.after):
        params[compute_environment.RESOURCES]["updateToLatestImageVersion"] = True  # (CE22)
    step = Step(f"update {member.name}", "UpdateComputeEnvironment", {**target, **params})
    return [read_back.aimed(context, member, step, compared.found)], None


def _without_echoes(context: Context, resource: Resource, member: Live, is_new: bool) -> Comparison:
    compared, is_first_look = compare(context, resource, member), read_back.is_first_look(context, member)

    def is_echo(item: Difference) -> bool:
        """AWS fills some fields in only once the environment is VALID."""
        level, _ = compute_environment.impact(compared.before, compared.after, [item])
        is_filled_in = level is Impact.REPLACEMENT or (level is Impact.INFRASTRUCTURE and item.after is None)
        return is_first_look or (is_new and is_filled_in)

    return read_back.without_echoes(context, resource, member, compared, is_echo)


def _is_known_to_go(member: Live) -> bool:
    """On an enabled one, a mark of draining is outdated. It is about to be taken off, so it says nothing."""
    return member.status == "DELETING" or (
        tags.REPLACED in member.tags if member.enabled else member.is_superseded
    )
