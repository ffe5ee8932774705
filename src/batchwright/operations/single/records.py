"""What the Terraform and Pulumi providers pass to the engine, and what they get back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from batchwright.findings.stacks import objections
from batchwright.kinds.checks import check_resource
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.options import Aim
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
    arn: str | None = None  # in the tool's state, if this is in it

    @property
    def address(self) -> Address:
        return Address(self.kind, self.name)

    @property
    def entry(self) -> str:
        """Tells this entry of the tool's state from others that have the same name in AWS."""
        return self.import_id or InstanceTag.read(self.instance).id

    @property
    def aim(self) -> Aim:
        return Aim(frozenset({self.address}), revision=self.arn if self.kind is Kind.JOB_DEFINITION else None)

    @property
    def resource(self) -> Resource:
        request = {**self.request, KINDS[self.kind].name_field: self.name}
        lifecycle = Lifecycle(move_foreign_queues=True, canary=self.canary)
        return Resource(self.address, self.name, request, self.tags, lifecycle, secrets=self.secrets)


@dataclass(frozen=True)
class Deletion:
    """What a tool knows of the run that a delete is part of."""

    is_destroy: bool = False  # a destroy means to delete now, so recent use holds nothing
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
    """`action` is the action of the plan's change, or None if there is nothing to do.

    With no change, it is `finish` if a drain can now be completed, and `drain` if work must be waited for.
    """

    state: ResourceState | None
    action: str | None = None
    differences: tuple[Difference, ...] = ()
    unknown: frozenset[str] = frozenset()  # the attributes that applying may change
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """`state` is what AWS holds afterwards, even if there are errors."""

    state: ResourceState | None
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()
    interrupted: bool = False


def findings(spec: ResourceSpec) -> tuple[list[Problem], list[Problem]]:
    """Returns the errors and the warnings that can be found without asking AWS."""
    resource, errors, warnings = spec.resource, list[Problem](), list[Problem]()
    for item in (*check_resource(resource), *(one for _, one in objections({spec.address: resource}, None))):
        problem = Problem(item.cause, item.remedy, ".".join(map(str, item.path)))
        (warnings if item.is_warning else errors).append(redact_problem(problem, spec.secrets))
    return errors, warnings
