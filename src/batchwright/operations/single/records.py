"""What the Terraform and Pulumi providers pass to the engine, and what they get back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from batchwright.findings.stacks import objections
from batchwright.kinds.checks import check_resource
from batchwright.kinds.registry import KINDS
from batchwright.model.compare import Difference
from batchwright.model.desired import PROBE, Canary, Lifecycle, Resource
from batchwright.model.masking import redact_problem
from batchwright.model.problems import Problem
from batchwright.model.values import Address, Json, Kind
from batchwright.operations.single.instances import InstanceTag


@dataclass(frozen=True)
class ResourceSpec:
    """`request` is the API's create request without tags, and may hold `Unknown` anywhere in a preview."""

    kind: Kind
    name: str
    request: Json = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)  # default tags included
    keep_every_revision: bool = False
    secrets: frozenset[str] = frozenset()
    instance: str | None = None
    canary: Canary | None = PROBE
    import_id: str | None = None  # tells an imported entry from the one that created the same instance

    @property
    def address(self) -> Address:
        return Address(self.kind, self.name)

    @property
    def entry(self) -> str:
        """Tells this entry of the tool's state from others that have the same name in AWS."""
        return self.import_id or InstanceTag.read(self.instance).id

    @property
    def resource(self) -> Resource:
        request = {**self.request, KINDS[self.kind].name_field: self.name}
        lifecycle = Lifecycle(move_foreign_queues=True, canary=self.canary)
        return Resource(self.address, self.name, request, self.tags, lifecycle, secrets=self.secrets)


@dataclass(frozen=True)
class Deletion:
    """What a tool knows of the run that a delete is part of."""

    is_destroy: bool = False  # which means now, so recent use holds nothing
    may_be_awaited: bool = False  # a create whose name is not known yet may want it, so it gets its grace
    successor: Callable[[], str] | None = None  # gives the id that the create of this name will use


@dataclass(frozen=True)
class ResourceState:
    """What AWS holds. `name` stays the same when an environment is replaced; `physicalName` does not."""

    kind: Kind
    name: str
    request: Json
    tags: Mapping[str, str]
    attributes: Mapping[str, Any]
    instance: InstanceTag
    is_tagged: bool  # what was moved or imported has no ownership tag until its first change
    sensitive: str = ""  # the tag that names the fields that were filled from secrets


@dataclass(frozen=True)
class Preview:
    """`action` is that of a plan's change, or None.

    Or it is `finish` for a drain that can now be completed, or `drain` for work that must be waited for.
    """

    state: ResourceState | None
    action: str | None = None
    differences: tuple[Difference, ...] = ()
    unknown: frozenset[str] = frozenset()  # the attributes that applying may change
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """`state` is the state reached, errors or not."""

    state: ResourceState | None
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()
    interrupted: bool = False


def findings(spec: ResourceSpec) -> tuple[list[Problem], list[Problem]]:
    """The errors and the warnings that need no account."""
    found = [
        (
            item.is_warning,
            redact_problem(Problem(item.cause, item.remedy, ".".join(map(str, item.path))), spec.secrets),
        )
        for item in (
            *check_resource(spec.resource),
            *(one for _, one in objections({spec.resource.address: spec.resource}, None)),
        )
    ]
    return [p for is_warning, p in found if not is_warning], [p for is_warning, p in found if is_warning]
