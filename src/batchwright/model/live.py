"""A resource as AWS holds it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from batchwright.model import tags
from batchwright.model.values import Json, Kind, name_in

CANARY_QUEUE_PREFIX = "batchwright-canary-"
ORDER = "computeEnvironmentOrder"  # a queue's list of environments
SLOTS = 3  # in that list (JQ2)


@dataclass(frozen=True, eq=False, slots=True)
class Live:
    """`data` is the Describe reply. A job definition has one per ACTIVE revision."""

    kind: Kind
    name: str
    arn: str
    tags: Mapping[str, str]
    data: Json

    @property
    def owner(self) -> str | None:
        return self.tags.get(tags.STACK)

    @property
    def logical_name(self) -> str:
        """The name in the stack file, which a replaced environment keeps in a tag."""
        return self.tags.get(tags.NAME, self.name) if self.kind is Kind.COMPUTE_ENVIRONMENT else self.name

    @property
    def label(self) -> str:
        return f"{self.name}:{self.revision}" if self.revision else self.name

    @property
    def status(self) -> str:
        return str(self.data.get("status", "VALID"))

    @property
    def status_reason(self) -> str:
        return str(self.data.get("statusReason", ""))

    @property
    def settled(self) -> bool:
        return self.status not in ("CREATING", "UPDATING", "DELETING")

    @property
    def enabled(self) -> bool:
        return bool(self.data.get("state", "ENABLED") == "ENABLED")

    @property
    def revision(self) -> int:
        return int(self.data.get("revision", 0))

    @property
    def environment_order(self) -> list[tuple[int, str]]:
        """The order and name of each of a queue's environments, the preferred one first (JQ3)."""
        entries = self.data.get(ORDER, ())
        return sorted((entry["order"], name_in(entry["computeEnvironment"])) for entry in entries)

    @property
    def removed_at(self) -> datetime | None:
        return tags.read_mark(self.tags[tags.REMOVED], self.arn) if tags.REMOVED in self.tags else None

    @property
    def retired_at(self) -> datetime | None:
        return tags.read_mark(self.tags[tags.RETIRE], self.arn) if tags.RETIRE in self.tags else None

    @property
    def generation(self) -> int:
        text = self.tags.get(tags.GENERATION, "")
        return int(text) if text.isdecimal() else 1

    @property
    def is_superseded(self) -> bool:
        return tags.REPLACED in self.tags or tags.RETIRE in self.tags

    @property
    def is_temporary(self) -> bool:
        """A canary's queue, or the probe's job definition. Neither is a resource of the stack file."""
        return (
            self.owner is not None and tags.CANARY in self.tags and self.name.startswith(CANARY_QUEUE_PREFIX)
        )

    def rank(self, is_in_use: bool = False) -> tuple[int, bool, bool, bool, bool, int]:
        """Of the revisions or environments that stand for one name, the highest is the current one."""
        is_proved = is_in_use or tags.UNPROVED not in self.tags
        return (
            self.revision,
            is_proved,
            not self.is_superseded,
            is_in_use,
            self.status != "INVALID",
            self.generation,
        )

    def without(self, fields: Collection[str]) -> Json:
        return {key: value for key, value in self.data.items() if key not in fields and key != "tags"}
