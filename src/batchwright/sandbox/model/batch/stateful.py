"""What compute environments and job queues share: a state, a status, a quota and a slow deletion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from batchwright.sandbox.model.batch.checks import Refusal, check_new_name, does_not_exist, require
from batchwright.sandbox.model.batch.lookup import PAGER, find
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.records import Environment, Queue
from batchwright.sandbox.model.region import RegionState

S = TypeVar("S", bound=Environment | Queue)

STATES = ("ENABLED", "DISABLED")
_CHANGING = ("CREATING", "UPDATING", "DELETING")


@dataclass(frozen=True)
class StatefulKind(Generic[S]):
    noun: str
    table: Callable[[RegionState], dict[str, S]]

    def arn(self, region: RegionState, name: str) -> str:
        return region.arn("batch", f"{self.noun.replace(' ', '-')}/{name}")

    def live(self, region: RegionState) -> dict[str, S]:
        """By name. A deleted one is left out, though AWS still describes it for a while (CE1)."""
        return {name: one for name, one in self.table(region).items() if one.status != "DELETED"}

    def find(self, region: RegionState, reference: str) -> S | None:
        found = find(self.table(region), reference)
        return found if found and found.status != "DELETED" else None

    def must_find(self, region: RegionState, reference: str) -> S:
        if found := self.find(region, reference):
            return found
        raise does_not_exist(reference if reference.startswith("arn:") else self.arn(region, reference))

    def select(self, region: RegionState, request: Doc, field: str) -> tuple[list[S], Doc]:
        """A page of a Describe call. Unknown names are left out, and no names means all (CE5)."""
        table, names = self.table(region), request.get(field, [])
        require(len(names) <= 100, f"{field} can have at most 100 entries.")
        named = {found.name: found for name in names if (found := find(table, name))}
        return PAGER.by_key(region, request, (named if names else table).values(), lambda one: one.name)

    def check_room(self, region: RegionState, name: str, quota: int) -> None:
        live = self.live(region)
        check_new_name(name, live)
        if len(live) >= quota:  # QL1
            raise Refusal(region.switches.over_quota_words.format(kinds=f"{self.noun}s", quota=quota))

    def check_updatable(self, resource: S) -> None:
        if resource.status in _CHANGING:  # CE28, JQ1, ER7
            raise Refusal(f"Cannot update, {self.noun} {resource.arn} is being modified.")

    def find_to_delete(self, region: RegionState, reference: str) -> S | None:
        if not self.find(region, reference) and not region.switches.deleting_absent_is_error:
            return None
        found = self.must_find(region, reference)
        if found.state == "ENABLED":  # CE24, JQ5, ER4
            raise Refusal(f"Cannot delete an enabled {self.noun}, set the state to DISABLED first.")
        return found

    def begin_deleting(self, region: RegionState, resource: S) -> None:
        if resource.status in _CHANGING:  # CE28, JQ5, ER6
            raise Refusal("Cannot delete, resource is being modified")
        region.journal.set(resource, status="DELETING")

    def finish_deleting(self, region: RegionState, resource: S) -> None:
        def vanish() -> None:
            if self.table(region).get(resource.name) is resource:
                region.journal.drop(self.table(region), resource.name)

        region.journal.set(resource, status="DELETED")  # CE1
        region.note_deleted(resource)
        region.timeline.after(region.switches.deleted_lingers_seconds, vanish)


ENVIRONMENTS = StatefulKind("compute environment", lambda region: region.environments)
QUEUES = StatefulKind("job queue", lambda region: region.queues)
