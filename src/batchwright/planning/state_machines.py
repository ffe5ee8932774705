"""State machines change in place; running executions keep their definition (SF1, SF13)."""

from batchwright.planning import changes, ownership
from batchwright.planning.context import Context
from batchwright.planning.tasks import Refused, Step, Task
from batchwright.resources import state_machine
from batchwright.resources.desired import Resource


def plan(context: Context, resource: Resource) -> Task | None:
    live = ownership.find(context, resource)
    if live is None or live.status == "DELETING":
        return changes.creation(context, resource, going=live)
    context.attributes[resource.address] = changes.attributes_of(live)
    compared = changes.compare(live.kind, state_machine.request_of(live), resource.request)
    if "type" in compared.fields:
        raise Refused(
            "A state machine cannot change between STANDARD and EXPRESS",
            "Give it a new name: the new machine is created, and the old one goes once its executions end.",
        )
    if not compared.found:
        return changes.in_place(context, resource, live)
    params = {"stateMachineArn": live.arn, **state_machine.update_request(resource.request, compared.fields)}
    step = Step(f"update {live.name}", "UpdateStateMachine", params)
    reason = "updated in place: running executions keep the definition they started with"
    return changes.in_place(context, resource, live, compared.found, [step], reasons=[reason])
