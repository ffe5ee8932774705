"""State machines change in place; running executions keep their definition (SF1, SF13)."""

from batchwright.kinds.state_machine import request as state_machine
from batchwright.lifecycle import callers, changes, evidence, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.tasks import Next, Planned, Refused, Step
from batchwright.model.timing import EXPRESS_LIFETIME
from batchwright.model.waits import On, Wait


def plan(context: Context, resource: Resource) -> Planned:
    live = ownership.find(context, resource)
    if live is None or live.status == "DELETING":
        return changes.creation(context, resource, _until_gone(context, live) if live else None)
    compared = changes.compare(state_machine, state_machine.request_of(live), resource.request)
    is_first_look = read_back.is_first_look(context, live)
    # Creating a machine that exists keeps its role (SF13).
    compared = read_back.without_echoes(
        context, resource, live, compared, lambda item: is_first_look and item.path != "roleArn"
    )
    if "type" in compared.fields:
        raise Refused(
            "A state machine cannot change between STANDARD and EXPRESS",
            "Give it a new name: the new machine is created, and the old one goes once its executions end.",
        )
    # On a machine that stays, the retirement tag is about its old versions.
    marks = [tags.REMOVED, *([tags.RETIRE] if live.retired_at else [])]
    steps, reasons = [], []
    if compared.found and not compared.wait:
        fields = read_back.fields_to_send(compared, state_machine.CLEARED)
        params = {"stateMachineArn": live.arn, **state_machine.update_request(resource.request, fields)}
        step = Step(f"update {live.name}", "UpdateStateMachine", params)
        steps = [read_back.aimed(context, live, step, compared.found)]
        reasons = ["updated in place: running executions keep the definition they started with"]
    return changes.in_place(
        context, resource, live, compared.found, steps, compared.wait, reasons, marks, echoes=compared.echoes
    )


def finish(context: Context, machine: Live) -> Next:
    if going := _until_gone(context, machine):
        return going
    if context.options.is_forced and (stops := _stop_executions(context, machine)):
        return stops
    found = evidence.holders(context, Need.CALLERS)
    computing = found.may_compute_machine(began_before=context.now + evidence.grace_left(context, machine))
    is_express = machine.data.get("type") == "EXPRESS"
    unseen = EXPRESS_LIFETIME if is_express else evidence.unseen_work_lasts(context, found)
    # Like recent use, these do not hold when the user has said "now".
    redrivable = found.redrivable_in(machine.name) if context.grace_given(machine) else []
    holders = [*found.of_machine(machine.name), *redrivable, *computing]
    if uncalled := callers.until_uncalled(context, machine, found, holders, unseen):
        return uncalled
    # A scan of a large region may have read this machine's executions minutes before it ended.
    watched = "" if is_express or context.options.is_forced else machine.arn
    params, which = {"stateMachineArn": machine.arn}, (machine.kind, machine.name)
    step = Step(f"delete {machine.name}", "DeleteStateMachine", params, unless_running=watched, deletes=which)
    return [step]


def _until_gone(context: Context, live: Live) -> Wait | None:
    wait = changes.unsettled(live)
    if wait and changes.is_slow(context, live):  # (SF14)
        return Wait(On.WORK, f"{wait.reason} until its executions take their next step, or are stopped")
    return wait


def _stop_executions(context: Context, machine: Live) -> list[Step]:
    """A deleted machine lingers until each execution's next transition, which may be months away (SF14)."""
    prefix = machine.arn.replace(":stateMachine:", ":execution:")
    return [
        Step(f"stop {h.name}", "StopExecution", {"executionArn": f"{prefix}:{h.name.partition('/')[2]}"})
        for h in context.scan(Need.CALLERS, even_if_forced=True).holders
        if h.running and h.machine == machine.name
    ]
