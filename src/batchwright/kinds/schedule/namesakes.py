"""Each group has names of its own, so a schedule elsewhere is the same one only if it does the same."""

from typing import Any

from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule import timing
from batchwright.kinds.schedule.groups import group_of
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.values import Json, Kind, name_in, references


def twins(context: Context, resource: Resource, ours: Live | None) -> list[Live]:
    """Those of its name that start the same work at the same times, and any second one of the stack's."""
    found = []
    for live in context.observed.named(Kind.SCHEDULE, resource.name):
        is_same_work = _work(context, schedule.request_of(live)) == _work(context, resource.request)
        if live is ours:
            continue
        if live.owner == context.stack.name or (
            is_same_work and timing.fire_alike(live.data, resource.request)
        ):
            found.append(live)
        elif is_same_work and ours is None:
            cause = (
                f"The group {group_of(live)} has a schedule of this name "
                "that starts the same work at other times"
            )
            context.warn(resource.address, cause, "That one is left as it is.")
    return found


def _work(context: Context, request: Json) -> object:
    """Whichever revision it pins."""

    def name(value: Any) -> str:
        named = (context.stack.resources[ref.address].name for ref in references(value))
        return next(named, None) or name_in(str(value)).partition(":")[0]

    target = request.get("Target", {})
    given = target.get("Input")
    if isinstance(given, dict) and "JobDefinition" in given:
        return name(given["JobDefinition"]), name(given.get("JobQueue"))
    return target.get("Arn"), given or None
