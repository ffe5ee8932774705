"""The value of the `batchwright:instance` tag. It is a stored format: see docs/internals/tags.md."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import datetime

from batchwright.model import tags
from batchwright.model.live import Live

# The id of a resource that has left its old address begins with this, and ends with that of its next create.
RELEASED = "released-"

_CHANGED = "changed="
_STAYS = "still-managed"


@dataclass(frozen=True)
class InstanceTag:
    """Tells a resource from the one that it replaces under the same name, whose delete must then spare it.

    `id` is empty for a resource that was moved or imported. `configuration` is empty where the tool does
    not say which configuration it is applying, as Terraform does not. A revision has `changed_at` for as
    long as earlier work may use a role or a log group that the revision has dropped. Something that
    is marked as removed `is_still_managed` if that delete failed, and so left it in the tool's state.
    """

    id: str = ""
    configuration: str = ""
    changed_at: datetime | None = None
    is_still_managed: bool = False

    @staticmethod
    def new(configuration: str = "") -> "InstanceTag":
        return InstanceTag(uuid.uuid4().hex[:12], configuration)

    @staticmethod
    def read(text: str | None) -> "InstanceTag":
        rest, stays, _ = (text or "").partition(_STAYS)
        identity, _, time = rest.partition(_CHANGED)
        id_, _, configuration = identity.strip().partition("@")
        return InstanceTag(id_, configuration, tags.read_time(time.strip()), bool(stays))

    @staticmethod
    def of(live: Live) -> "InstanceTag":
        return InstanceTag.read(live.tags.get(tags.INSTANCE))

    @property
    def identity(self) -> str | None:
        """The part that a tool keeps in its state."""
        return f"{self.id}@{self.configuration}".removesuffix("@") or None

    def __str__(self) -> str:
        change = _CHANGED + tags.write_time(self.changed_at) if self.changed_at else ""
        stays = _STAYS if self.is_still_managed else ""
        return " ".join(filter(None, [self.identity, change, stays]))


def configuration_id(name: str) -> str:
    """A digest, because a configuration's name may be longer than a tag, or hold what a tag cannot."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]
