"""The stack as the requests that AWS would be sent."""

from typing import Any

from batchwright.aws.writes import with_tags
from batchwright.kinds._old_rules import RULES
from batchwright.model import masking
from batchwright.model.desired import Resource, Stack
from batchwright.model.values import Deferred, Json, Kind, Unknown, map_leaves


def render(stack: Stack) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for address, resource in stack.resources.items():
        sections.setdefault(address.kind.value, {})[address.key] = _request(resource)
    return sections


def _request(resource: Resource) -> Json:
    def as_text(leaf: Any) -> Any:
        return str(leaf) if isinstance(leaf, Deferred | Unknown) else leaf

    kind = resource.address.kind
    request, tags = masking.mask_value(
        map_leaves([resource.request, dict(resource.tags)], as_text), resource.secrets
    )
    sendable = RULES[kind].to_send(request)
    if kind is Kind.LAUNCH_TEMPLATE and request.get("LaunchTemplateData", {}).get("UserData") == masking.MASK:
        sendable["LaunchTemplateData"]["UserData"] = masking.MASK
    return with_tags(kind, sendable, tags)
