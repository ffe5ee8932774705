"""The name of a resource that was given none."""

import hashlib
import re
from typing import Any

from pulumi.runtime.proto.provider_pb2 import CheckRequest

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Unknown

_Mode = CheckRequest.AutonamingOptions
_LONGEST_STEM = 100


def automatic_name(request: CheckRequest, olds: Json, prefix: Any) -> Any:
    """Made from the URN and not at random, so that a killed `pulumi up` leaves nothing orphaned."""
    if isinstance(prefix, Unknown):
        return prefix
    earlier = olds.get("name")
    if isinstance(earlier, str) and earlier.startswith(prefix or ""):
        return earlier
    suffix = hashlib.sha256(request.urn.encode()).hexdigest()[:7]
    if prefix:
        return prefix + suffix
    if request.autonaming.mode == _Mode.DISABLE:
        cause = "This argument is required, because the stack turns auto-naming off"
        raise BatchwrightError(cause, place="name")
    if request.autonaming.proposed_name:
        return request.autonaming.proposed_name
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", request.urn.split("::", 3)[-1]).strip("-_")
    return f"{stem[:_LONGEST_STEM] or 'batch'}-{suffix}"
