"""A queue keeps its name and is never replaced: deleting one ends its jobs (JQ5)."""

from dataclasses import replace
from typing import Any

from batchwright.kinds.compute_environment import quota, wiring
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.wiring import Wanted
from batchwright.kinds.job_queue import request as job_queue
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.compare import Difference, top_field
from batchwright.model.desired import Resource
from batchwright.model.live import ORDER, Live
from batchwright.model.rollouts import Wiring
from batchwright.model.tasks import Comparison, Lacking, Planned, Refused, Step
from batchwright.model.values import Json, is_known
from batchwright.model.waits import On, Wait

_NEW_NAME = (
    "Add a queue under a new name and move the callers over;"
    " then remove this one, which goes once its jobs are done."
)


class _ListsRemoved(Lacking):
    """A provider plans a queue by itself, and the same run may be about to take the environment back."""

    def __init__(self, environment: str) -> None:
        Refused.__init__(
            self, f"It lists {environment}, which has left the stack", "Take it off the list too."
        )


def plan(context: Context, resource: Resource) -> Planned:
    fleet = Fleet.of(context)
    live = ownership.find(context, resource)
    wanted = _wanted(fleet, resource, live)
    if live is None or live.status == "DELETING":
        return _create(fleet, resource, wanted, live)
    held = {**job_queue.request_of(live), ORDER: _by_name(wiring.listed_groups(fleet, live))}
    request = resource.request if wanted is None else {**resource.request, ORDER: _by_name(wanted)}
    is_first_look = read_back.is_first_look(context, live)

    def is_echo(item: Difference) -> bool:
        field = top_field(item)
        if field == ORDER:  # AWS may renumber the list that this run has written
            return resource.address in context.memory.written and _ranking(held) == _ranking(request)
        can_update = job_queue.can_update(resource.request, field) or field == "schedulingPolicyArn"
        return is_first_look or not can_update

    compared = changes.compare(job_queue, held, request)
    compared = read_back.without_echoes(context, resource, live, compared, is_echo)
    _require_updatable(fleet, live, compared, wanted or ())
    if live.status == "INVALID" and resource.address in context.memory.written:
        cause = f"{live.name} became INVALID: {live.status_reason}"
        raise Refused(cause, "Correct the cause and apply again.")
    ours_to_await = compared.found or live.status == "CREATING" or resource.address in context.memory.written
    wait = (changes.unsettled(live) if ours_to_await else None) or compared.wait

    changed = read_back.fields_to_send(compared, ["jobStateTimeLimitActions"]) - {ORDER}
    fields = {} if compared.wait else job_queue.update_request(resource.request, changed)
    update = Step(f"update {live.name}", "UpdateJobQueue", {"jobQueue": live.arn, **fields})
    steps = [update] if fields else []
    protects, wired, replaceable = [], None, list[Live]()
    if ORDER in compared.fields and wanted is not None:
        wired = wiring.wire(fleet, live, wanted)
        steps = [wiring.step(fleet, wired, fields)] if wired.is_writable else steps
        wait = wait or wired.wait or Wait(On.OTHER_TASK, "its environments are not all in service yet")
        if wait.on is On.WORK:
            protects.append(f"an environment stays listed, in last place: {wait.reason}")
        outlooks, replaceable = _departures(fleet, wired)
        protects += outlooks
    if "state" in compared.fields and live.enabled:
        context.warn(resource.address, "A DISABLED queue refuses new jobs, those of running workflows too")
    sent = [item for item in compared.found if fields and top_field(item) != ORDER]
    steps = [read_back.aimed(context, live, step, sent) for step in steps if live.settled]
    planned = changes.in_place(
        context, resource, live, compared.found, steps, wait, protects=protects, echoes=compared.echoes
    )
    involves = frozenset(map(context.address_of, replaceable))
    return planned._replace(is_ready=live.status != "CREATING", involves=involves, wiring=wired)


def _departures(fleet: Fleet, wired: Wiring) -> tuple[list[str], list[Live]]:
    """What happens to the environments that leave the queue, should it go on overflowing onto them,
    and those of them that would be replaced.
    """
    context, outlooks, replaceable = fleet.context, [], []
    for member in fleet.members_of(wired.queue):
        group = fleet.group_for(member.name)
        if group is None or group in wired.wanted or not member.enabled or context.is_leaving(member):
            continue
        if group.owned_and_in_scope and context.in_file(member):
            replaceable.append(member)
            outlooks.append(f"{member.name} is replaced instead, should it go on taking this queue's jobs")
        elif fleet.jobs_on(member, wired.queue):
            outlooks.append(
                f"{member.name} may go on taking this queue's overflow, and this run cannot replace it:"
                " apply when the queue is quiet, or disable it until its jobs have ended"
            )
    return outlooks, replaceable


def _wanted(fleet: Fleet, resource: Resource, live: Live | None) -> Wanted | None:
    """None while a provider does not know the list yet."""
    entries: Any = resource.request.get(ORDER) or []
    if not is_known(entries):
        return None
    wanted = []
    for entry in sorted(entries, key=lambda entry: entry["order"]):
        name = entry["computeEnvironment"]
        group = fleet.group_for(name)
        if group is None:
            raise Lacking(f"compute environment {name}")
        if group.members and all(map(fleet.context.is_leaving, group.members)):
            raise _ListsRemoved(group.name)
        is_listed = live is not None and any(live in fleet.queues_of(member) for member in group.members)
        if not is_listed and group.wanted is None and group.target and group.target.status == "INVALID":
            cause = f"The compute environment {group.name} is INVALID: {group.target.status_reason}"
            raise Refused(cause, "Repair it first: a queue takes only VALID environments.")
        wanted.append((entry["order"], group))
    return wanted


def _ranking(request: Json) -> list[str]:
    return [entry["computeEnvironment"] for entry in request[ORDER]] if is_known(request.get(ORDER)) else []


def _by_name(wanted: Wanted) -> list[Json]:
    return [{"order": order, "computeEnvironment": group.name} for order, group in wanted]


def _create(fleet: Fleet, resource: Resource, wanted: Wanted | None, going: Live | None) -> Planned:
    targets = [(order, group.target) for order, group in wanted or ()]
    order = [{"order": order, "computeEnvironment": target.arn} for order, target in targets if target]
    if wanted and len(order) == len(wanted):
        resource = replace(resource, request={**resource.request, ORDER: order})
    planned = changes.creation(fleet.context, resource, changes.unsettled(going) if going else None)
    planned = quota.admitted(fleet.context, planned)
    wait = next((wait for _, target in targets if target and (wait := changes.unsettled(target))), None)
    return planned.waiting(wait) if wait else planned


def _require_updatable(fleet: Fleet, live: Live, compared: Comparison, wanted: Wanted) -> None:
    cause = job_queue.why_its_policy_cannot_change(compared.before, compared.after)
    if cause and "schedulingPolicyArn" in compared.fields:
        verb = "pass" if "schedulingPolicyArn" in compared.after else "stop passing"
        raise Refused(cause, f"{_NEW_NAME} Callers must {verb} a shareIdentifier.")
    if "jobQueueType" in compared.fields or (ORDER in compared.before) != (ORDER in compared.after):
        raise Refused("A queue cannot change its type, or be left without a compute environment", _NEW_NAME)
    attached = fleet.members_of(live)
    for _, group in wanted:
        if attached and not any(member in attached for member in group.members):
            request = group.wanted or (group.target.data if group.target else {})
            wiring.require_compatible(live, attached[0].data, request, _NEW_NAME)
