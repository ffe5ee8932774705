"""State machines change in place; running executions keep their definition (SF1, SF13)."""

from batchwright.kinds.state_machine import request as state_machine
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.tasks import Refused, Step, Task


def plan(context: Context, resource: Resource) -> Task | None:
    live = ownership.find(context, resource)
    if live is None or live.status == "DELETING":
        return changes.creation(context, resource, going=live)
    context.attributes[resource.address] = changes.attributes_of(live)
    compared = changes.compare(live.kind, state_machine.request_of(live), resource.request)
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
        params = {
            "stateMachineArn": live.arn,
            **state_machine.update_request(
                resource.request, read_back.fields_to_send(compared, state_machine.CLEARED)
            ),
        }
        step = Step(f"update {live.name}", "UpdateStateMachine", params)
        steps = [read_back.aimed(context, live, step, compared.found)]
        reasons = ["updated in place: running executions keep the definition they started with"]
    return changes.in_place(
        context, resource, live, compared.found, steps, compared.wait, reasons, marks, echoes=compared.echoes
    )
