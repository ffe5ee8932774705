"""An environment's life: its phase, what is seen of it, and what is done next (CE23-CE29).

`plan` observes the member that the file wants, and `drains` those on their way out.
"""

from enum import Enum, auto

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.model.live import Live
from batchwright.model.rollouts import Group


class Phase(Enum):
    PROVING = auto()  # new, and no queue lists it yet
    SERVING = auto()
    SUPERSEDED = auto()  # on its way out, and still enabled
    DRAINING = auto()  # disabled, and still listed
    DETACHED = auto()  # disabled, and no queue lists it


class Seen(Enum):
    # Of the member that the file wants:
    UNREADY = auto()  # it is settling, differs from the file, or is marked
    UNPROVED = auto()  # its canary or probe has not passed yet
    READY = auto()
    FAILED = auto()
    # Of one on its way out:
    SETTLING = auto()
    NEEDED = auto()  # a queue cannot do without it yet
    SPARE = auto()
    MISSED = auto()  # a job landed just as it was disabled, and a full queue has nothing else like it
    UNMARKED = auto()  # it is disabled, and no tag says since when
    BUSY = auto()  # jobs run on it, or it is not yet certain that none does
    IDLE = auto()


class Move(Enum):
    PREPARE = auto()  # update it, and clear its marks
    PROVE = auto()  # which is the work of `canary`
    TAKE_OVER = auto()  # every other member is on its way out
    DISCARD = auto()
    REPORT = auto()  # fail, and leave it where it is
    WAIT = auto()
    DISABLE = auto()
    REOPEN = auto()
    MARK = auto()
    DETACH = auto()  # which is the work of `wiring`
    DELETE = auto()


NEXT: dict[Phase, dict[Seen, Move]] = {
    Phase.PROVING: {
        Seen.UNREADY: Move.PREPARE,
        Seen.UNPROVED: Move.PROVE,
        Seen.READY: Move.TAKE_OVER,
        Seen.FAILED: Move.DISCARD,
    },
    Phase.SERVING: {Seen.UNREADY: Move.PREPARE, Seen.READY: Move.TAKE_OVER, Seen.FAILED: Move.REPORT},
    Phase.SUPERSEDED: {
        Seen.UNREADY: Move.PREPARE,  # the file has been reverted
        Seen.FAILED: Move.REPORT,
        Seen.SETTLING: Move.WAIT,
        Seen.NEEDED: Move.WAIT,
        Seen.SPARE: Move.DISABLE,
    },
    Phase.DRAINING: {
        Seen.UNREADY: Move.PREPARE,
        Seen.FAILED: Move.REPORT,
        Seen.SETTLING: Move.WAIT,
        Seen.NEEDED: Move.WAIT,
        Seen.MISSED: Move.REOPEN,
        Seen.UNMARKED: Move.MARK,
        Seen.BUSY: Move.WAIT,
        Seen.IDLE: Move.DETACH,
    },
    Phase.DETACHED: {
        Seen.UNREADY: Move.PREPARE,
        Seen.FAILED: Move.DISCARD,
        Seen.SETTLING: Move.WAIT,
        Seen.UNMARKED: Move.MARK,
        Seen.BUSY: Move.WAIT,
        Seen.IDLE: Move.DELETE,
    },
}


def phase_of(fleet: Fleet, group: Group, member: Live, is_new: bool = False) -> Phase:
    """`is_new` says that this run has created it."""
    is_listed = bool(fleet.queues_of(member))
    if member in group.outgoing:
        return Phase.SUPERSEDED if member.enabled else Phase.DRAINING if is_listed else Phase.DETACHED
    is_candidate = is_new or fleet.is_unproved(member) or group.target not in (None, member)
    return Phase.PROVING if is_candidate and not is_listed else Phase.SERVING
