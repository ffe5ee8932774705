"""The stack as the requests that AWS would be sent."""

from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model import masking
from batchwright.model.desired import Resource, Stack
from batchwright.model.secret_names import named_secrets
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
    fields = map_leaves([resource.request, dict(resource.tags)], as_text)
    request, tags = masking.mask_value(fields, resource.secrets, named_secrets(fields))
    sendable = KINDS[kind].request.to_send(request)
    if kind is Kind.LAUNCH_TEMPLATE and request.get("LaunchTemplateData", {}).get("UserData") == masking.MASK:
        sendable["LaunchTemplateData"]["UserData"] = masking.MASK
    return KINDS[kind].tagging.on_create(sendable, tags) if tags else sendable
