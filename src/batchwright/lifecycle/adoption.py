"""`--adopt` takes only what the file describes, since a name alone does not say whose a resource is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Takeover
from batchwright.model.compare import Difference, flatten, top_field
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Planned, Refused
from batchwright.model.values import Address, Deferred, Kind, Ref, as_list, resolve
from batchwright.model.words import listed


def adopted(context: Context, resource: Resource, planned: Planned) -> Live | None:
    """The untagged resource that this plan takes over, if there is one."""
    if context.options.takeover is not Takeover.ADOPT or planned.task is None:
        return None
    live = context.agenda.takeovers.get(resource.address)
    if live is None and planned.action is not Action.CREATE:
        live = context.kinds[resource.address.kind].deployed(context, resource)
    return live if live is not None and live.owner is None else None


def require_as_described(context: Context, resource: Resource, planned: Planned) -> None:
    address = resource.address
    live = adopted(context, resource, planned)
    if planned.task is None or live is None or address in context.options.aim.named:
        return
    # A creation lists all its fields, and what this run has written may not show its tags yet.
    if planned.action is Action.CREATE or address in context.memory.written:
        return
    found = [item.path for item in planned.task.change.differences if _counts(context, resource, item)]
    if found:
        raise Refused(
            f"The {context.kinds[address.kind].noun} {live.label} is not this stack's,"
            f" and differs from the file in {listed(found)}",
            "If it is someone else's, give this one another name. If it is yours, make the file match it,"
            f" or pass `--adopt {_targets(context, address)}` to take it and change it.",
        )


def _targets(context: Context, address: Address) -> str:
    """An environment can be replaced only if its queues are the stack's too."""
    users = context.stack.resources.values() if address.kind is Kind.COMPUTE_ENVIRONMENT else ()
    queues = [
        one.address for one in users if one.address.kind is Kind.JOB_QUEUE and address in one.depends_on
    ]
    return " ".join(f"--target {one}" for one in (address, *queues))


def _counts(context: Context, resource: Resource, item: Difference) -> bool:
    """Whether the difference casts doubt on whose the resource is."""
    field = top_field(item)
    if field == "retention" or (field == "tags" and item.before is None):
        return False  # these only add the stack's own tags
    is_a_version = resource.address.kind is Kind.COMPUTE_ENVIRONMENT and item.path.endswith(".version")
    if is_a_version and item.before in (None, "$Latest", "$Default"):
        return False  # AWS does not say which version that was (CE19), so no file could match it
    before, after = as_list(item.before), as_list(item.after)
    if before == after or len(before) != len(after):
        return True
    return not all(
        (old == new if field == "EventPattern" else _spelled(old) == _spelled(new))
        or any(re.fullmatch(pattern, str(old)) for pattern in _pins(context, resource, item, new))
        for old, new in zip(before, after, strict=True)
    )


def _spelled(value: Any) -> Any:
    """Where a document takes only text, or only a number, no file can give the other. So 5 matches "5"."""
    return json.dumps(value) if isinstance(value, int | float) else value


def _pins(context: Context, resource: Resource, item: Difference, wanted: Any) -> Iterator[str]:
    """Patterns for what the file's references in this field stood for, before any deploy moved them.

    Any earlier value will do. An adoption that was interrupted has already moved some of them.
    """
    field = item.path.rpartition(".")[2]
    for path, value in flatten(context.stack.resources[resource.address].request).items():
        for leaf in as_list(value) if path.rpartition(".")[2] == field else ():
            if isinstance(leaf, Deferred) and str(resolve(leaf, context.attributes)) == str(wanted):
                yield "".join(_pin(context, p) if isinstance(p, Ref) else re.escape(p) for p in leaf.parts)


def _pin(context: Context, ref: Ref) -> str:
    kind, name = ref.address.kind, context.stack.resources[ref.address].name
    if ref.attribute in ("revision", "version"):
        return "[0-9]+"
    if kind is Kind.JOB_DEFINITION and ref.attribute == "arn":
        return re.escape(context.arn(kind, name)) + ":[0-9]+"
    if kind is Kind.COMPUTE_ENVIRONMENT:  # a replacement's name has a suffix
        return re.escape(context.arn(kind, name) if ref.attribute == "arn" else name) + "(?:-[0-9a-f]{6})?"
    return re.escape(str(resolve(Deferred((ref,)), context.attributes)))
