"""What a task waits for, when it has no step that is safe now."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto


class On(Enum):
    """What a wait is for, which decides how long a run stays for it."""

    AWS = auto()  # a status to settle: always waited for
    SECOND_LOOK = auto()  # a few seconds, to rule out a stale read
    WORK = auto()  # jobs or executions to end: waited for up to `--wait`
    OTHER_TASK = auto()  # something else in this plan
    OUTSIDE = auto()  # time, or a person: reported, not waited for
    CANARY = auto()  # its job to end: always waited for, since it has a time-out of its own
    GATE = auto()  # every proof in the plan to pass


@dataclass(frozen=True)
class Wait:
    on: On
    reason: str
    if_stuck: str = ""  # the remedy, should the run end with nothing else to wait for
    gist: Hashable = field(default=None, compare=False)  # what the same wait of other resources shares
    detail: str = ""  # the end of the reason, which a summary leaves out
