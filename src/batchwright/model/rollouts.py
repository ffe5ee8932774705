"""What the planners of environments and queues decide, and the drains then go by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from batchwright.model.live import Live
from batchwright.model.values import Json
from batchwright.model.waits import Wait


@dataclass(frozen=True, eq=False)
class Group:
    """One environment of a stack: the member that serves, and those on their way out.

    The marks give the roles. Its planner may decide otherwise, and returns the group as it should be.
    """

    owner: str | None
    name: str
    owned_and_in_scope: bool = False
    owned: bool = False  # its marks then say how a queue's list moves on, even outside this run's scope
    members: Sequence[Live] = ()
    target: Live | None = None
    outgoing: Sequence[Live] = ()
    leaving: bool = False
    moves_foreign_queues: bool = False
    wanted: Json | None = None  # its request, when this run plans it
    coming: str | None = None  # the name of the member that this pass creates

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and (self.owner, self.name) == (other.owner, other.name)

    def __hash__(self) -> int:
        return hash((self.owner, self.name))


@dataclass
class Wiring:
    """The list that a queue should have now, on its way to the file's."""

    queue: Live
    wanted: list[Group]
    entries: list[tuple[int, Live]] = field(default_factory=list)
    starved: list[Group] = field(default_factory=list)  # their new member has no slot yet
    lingering: list[Live] = field(default_factory=list)
    wait: Wait | None = None
    differs: bool = False
    is_writable: bool = False

    def order(self) -> list[Json]:
        return [{"order": order, "computeEnvironment": member.arn} for order, member in self.entries]
