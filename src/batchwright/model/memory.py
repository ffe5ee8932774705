"""What a run remembers from one pass to the next."""

from collections.abc import Mapping
from datetime import datetime
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from batchwright.model.values import Address


class Claim(Enum):
    """Something that a pass can find true of a resource."""

    UNUSED = auto()  # nothing needs it
    IDLE = auto()  # no job is in it, or on it
    SPARE = auto()  # its queues can do without it
    FOLLOWED = auto()  # its callers do not stand in the way of replacing it
    LISTS = auto()  # a queue has this list of environments
    PROVING = auto()  # this run has seen to its canary
    PROVED = auto()  # its canary has passed
    TRIED = auto()  # it was a trial, and has done its job
    HELD_BACK = auto()  # its change waits for a proof
    CLEARED = auto()  # this run has seen to the removal of a probe's job definition
    CLOSED_WHILE_IDLE = auto()  # this run has disabled it, although a queue has nothing else like it
    HAS_STATUS = auto()
    SEEN = auto()  # it has been read since this run created it
    LACKS = auto()  # a field does not have the value that is wanted
    READS_BACK = auto()  # a field has this value, after so many writes
    ECHOES = auto()  # AWS gives a field this value by itself


class Fact(NamedTuple):
    claim: Claim
    arn: str
    detail: object = None


class Verb(Enum):
    """What a write does. It follows from AWS's name for the operation, so no planner can forget to say it."""

    CREATE = "Create"
    REGISTER = "Register"
    UPDATE = "Update"
    DELETE = "Delete"
    DEREGISTER = "Deregister"
    TAG = "Tag"
    UNTAG = "Untag"
    OTHER = ""

    @staticmethod
    @cache
    def of(operation: str) -> "Verb":
        return next(verb for verb in Verb if operation.startswith(verb.value))


class Written(NamedTuple):
    """What the reply to a write has said, which outranks a read (QL4)."""

    verb: Verb
    identity: str


class Memory(NamedTuple):
    """Nothing depends on it surviving the run."""

    written: Mapping[Address, Written] = {}
    true_since: Mapping[Fact, datetime] = {}
    writes_against: Mapping[Fact, int] = {}  # by difference, while it lasts
    failed: frozenset[Address] = frozenset()  # whose change this run has given up
    over_quota: frozenset[str] = frozenset()  # the operations that AWS has refused for lack of room
    is_running: bool = False  # the steps will be performed, and not only shown
