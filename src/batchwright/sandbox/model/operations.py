"""The table of operations that the model answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from batchwright.sandbox.errors import not_modelled
from batchwright.sandbox.model.documents import Doc, clone
from batchwright.sandbox.model.region import RegionState

Handler = Callable[[RegionState, Doc], Doc | None]  # None is an empty reply
H = TypeVar("H", bound=Handler)
Claim = Callable[[Doc], bool]

# No call of these services goes to moto, which knows nothing of the model's resources.
WHOLLY_MODELLED = (
    "batch",
    "stepfunctions",
    "events",
    "scheduler",
    "pipes",
    "resourcegroupstaggingapi",
    "eventbridgev2",
    "lambda",
)
_READS_MAY_BE_STALE = ("batch", "stepfunctions", "ec2", "ecs", "autoscaling", "lambda")


@dataclass(frozen=True)
class Operation:
    handler: Handler
    may_be_stale: bool = False
    claims: Claim | None = None  # set where moto answers the other requests of this operation

    def reply(self, region: RegionState, request: Doc) -> Doc:
        return clone(self.handler(region, request) or {})


_OPERATIONS: dict[tuple[str, str], Operation] = {}


def answers(
    service: str, name: str, *, always_fresh: bool = False, claims: Claim | None = None
) -> Callable[[H], H]:
    def register(handler: H) -> H:
        may_be_stale = service in _READS_MAY_BE_STALE and not always_fresh
        _OPERATIONS[service, name] = Operation(handler, may_be_stale, claims)
        return handler

    return register


def find_operation(service: str, name: str, request: Doc) -> Operation | None:
    """The model's own operation for this request, or None if it is moto's."""
    operation = _OPERATIONS.get((service, name))
    if operation:
        return operation if operation.claims is None or operation.claims(request) else None
    if service not in WHOLLY_MODELLED:
        return None

    def refuse(_region: RegionState, _request: Doc) -> Doc:
        raise not_modelled(f"{service} {name}")

    return Operation(refuse)
