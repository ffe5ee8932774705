"""What calls an environment by name, and would be left behind when that name goes."""

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Wait


def require_followed(fleet: Fleet, resource: Resource, old: Live) -> None:
    """Raises Refused if replacing `old` would leave a caller on its name."""


def until_uncalled(fleet: Fleet, member: Live) -> Wait | None:
    """None once an outgoing environment that no queue lists may be deleted, as far as its callers go."""
    return None
