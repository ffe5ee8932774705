"""Another tool's plan, as changes that are spelled the same whichever tool made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from batchwright.model.problems import Problem
from batchwright.model.values import Json
from batchwright.region.region import SOME_REVISION


class Tool(StrEnum):
    TERRAFORM = "terraform"
    PULUMI = "pulumi"
    CLOUDFORMATION = "cloudformation"


def revision_label(name: str, number: int) -> str:
    return f"{name}:{number}" if number < SOME_REVISION else f"the current revision of {name}"


class Role(Enum):
    """What a resource is to the rules."""

    JOB_DEFINITION = auto()
    ENVIRONMENT = auto()
    QUEUE = auto()
    TEMPLATE = auto()
    MACHINE = auto()
    RULE = auto()  # where a tool keeps a rule apart from its targets
    RULE_TARGET = auto()
    SCHEDULE = auto()
    PIPE = auto()
    FUNCTION = auto()
    IAM_ROLE = auto()
    POLICY = auto()  # an inline policy of a role, or the attachment of a managed one
    INSTANCE_PROFILE = auto()
    SECURITY_GROUP = auto()
    LOG_GROUP = auto()
    OTHER = auto()  # anything else that holds a revision's ARN, such as a parameter


class ToolAction(Enum):
    KEEP = auto()  # unchanged, imported, moved or forgotten: AWS is not written to
    CREATE = auto()
    UPDATE = auto()
    DELETE = auto()
    DELETE_THEN_CREATE = auto()
    CREATE_THEN_DELETE = auto()


REPLACEMENTS = (ToolAction.DELETE_THEN_CREATE, ToolAction.CREATE_THEN_DELETE)


class Location(NamedTuple):
    """None is a part that the plan does not give."""

    account: str | None
    region: str | None

    def may_be(self, other: "Location") -> bool:
        return all(None in pair or pair[0] == pair[1] for pair in zip(self, other, strict=True))


class Reference(NamedTuple):
    """`attribute` is empty where the plan does not say which one is used."""

    declaration: str
    attribute: str = ""


@dataclass(frozen=True)
class Side:
    """A resource before or after. `name` is None where it is not known, and any value may be `Unknown`.

    `request` is the API's create request for Batch's kinds, and the arguments for any other.
    `attributes` are the tool's own top-level values, named in camelCase.
    """

    name: str | None
    request: Json
    attributes: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class PlannedChange:
    """One instance of a resource. Arguments are named in camelCase, and nested ones joined with dots."""

    address: str
    declaration: str  # the address without instance keys, which is what references name
    expression: str  # how the configuration beside it refers to it
    role: Role
    action: ToolAction
    before: Side | None
    after: Side | None
    location: Location
    edited: frozenset[str] = frozenset()  # the top-level arguments that change, tags apart
    empty_blocks: tuple[str, ...] = ()  # as the tool spells them
    written: Mapping[str, frozenset[Reference]] = field(default_factory=dict)  # argument to what it uses
    dependencies: frozenset[str] = frozenset()  # declarations, those reached through locals included
    is_leftover: bool = False  # the old half of a replacement that an earlier run left unfinished
    is_batchwright: bool = False
    may_be_replaced: bool = False  # an update, unless the tool goes by its older rules (CF11)
    may_stick: bool = False  # a rollback of this update can get stuck (CF7)

    @property
    def creates(self) -> bool:
        return self.action is ToolAction.CREATE or self.action in REPLACEMENTS

    @property
    def deletes(self) -> bool:
        return self.action is ToolAction.DELETE or self.action in REPLACEMENTS

    @property
    def old_name(self) -> str | None:
        return self.before.name if self.before else None

    @property
    def new_name(self) -> str | None:
        return self.after.name if self.after else None

    @property
    def was_enabled(self) -> bool:
        return self.before is not None and self.before.request.get("state") != "DISABLED"

    def old_attribute(self, name: str) -> Any:
        return self.before.attributes.get(name) if self.before else None

    def new_attribute(self, name: str) -> Any:
        return self.after.attributes.get(name) if self.after else None

    def attributes_used_of(self, other: "PlannedChange") -> set[str]:
        references = (reference for found in self.written.values() for reference in found)
        return {attribute for declaration, attribute in references if declaration == other.declaration}

    def depends_on(self, other: "PlannedChange") -> bool:
        return other.declaration in self.dependencies or bool(self.attributes_used_of(other))


class Export(NamedTuple):
    """A revision's ARN that other stacks may import. `importers` is None where they are not known."""

    address: str
    name: str
    changes: bool  # whether the deploy changes or removes it. If not, the deploy adds it.
    importers: Sequence[str] | None


@dataclass(frozen=True)
class ToolPlan:
    """`gaps` say what the file leaves out. `secrets` are the sensitive values that a finding might quote."""

    tool: Tool
    changes: Sequence[PlannedChange]
    region: str | None = None
    gaps: Sequence[Problem] = ()
    secrets: frozenset[str] = frozenset()
    exports: Sequence[Export] = ()
    otherwise: "ToolPlan | None" = None  # what the same deploy may do instead

    def of(self, role: Role, near: PlannedChange | None = None) -> list[PlannedChange]:
        """With `near`, only those that may be in its account and region."""
        found = (change for change in self.changes if change.role is role)
        return [change for change in found if near is None or change.location.may_be(near.location)]

    def judged(self, role: Role) -> list[PlannedChange]:
        """Batchwright's own resources keep the promises by themselves."""
        return [change for change in self.of(role) if not change.is_batchwright]
