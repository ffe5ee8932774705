"""A queue's environments and policy: in a stack file, and on the way into one."""

from collections.abc import Iterator

from batchwright.kinds.spec import Linker
from batchwright.model.found import Catalogue, Expression, Found
from batchwright.model.live import ORDER
from batchwright.model.values import Json, Kind, mappings_in, name_in


def names_used(request: Json) -> Iterator[tuple[Kind, str]]:
    for _, entry in mappings_in(request.get(ORDER)):
        if isinstance(name := entry.get("computeEnvironment"), str):
            yield Kind.COMPUTE_ENVIRONMENT, name
    if isinstance(policy := request.get("schedulingPolicyArn"), str):
        yield Kind.SCHEDULING_POLICY, policy


def link(request: Json, linker: Linker) -> None:
    for index, entry in mappings_in(request.get(ORDER)):
        if target := linker.target(entry.get("computeEnvironment"), Kind.COMPUTE_ENVIRONMENT):
            entry["computeEnvironment"] = linker.refer(target, "arn", (ORDER, index))
    if target := linker.target(request.get("schedulingPolicyArn"), Kind.SCHEDULING_POLICY):
        request["schedulingPolicyArn"] = linker.refer(target, "arn", ("schedulingPolicyArn",))


def link_imported(found: Found, entry: Json, catalogue: Catalogue) -> None:
    policy = catalogue.chosen.get((Kind.SCHEDULING_POLICY, name_in(entry.get("schedulingPolicyArn", ""))))
    if policy:
        entry["schedulingPolicyArn"] = policy.name
    order = entry.get(ORDER)
    if not isinstance(order, list) or not all(isinstance(slot, dict) for slot in order):
        return
    slots: dict[str, Json] = {}
    for slot in sorted(order, key=lambda slot: str(slot["order"]).zfill(12)):
        name = slot["computeEnvironment"]
        if not isinstance(name, Expression):
            key = Kind.COMPUTE_ENVIRONMENT, name_in(name)
            target = catalogue.chosen.get(key) or catalogue.outside.get(key)
            is_free = target and (key in catalogue.chosen or (key[0], target.name) not in catalogue.chosen)
            name = target.name if target and is_free else key[1]
        slots.setdefault(name, {**slot, "computeEnvironment": name})  # one that drains is listed too
    entry[ORDER] = list(slots.values())
