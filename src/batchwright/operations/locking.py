"""Holds a stack's lock for as long as a command writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from batchwright.aws.client import Aws
from batchwright.aws.lock import Lock
from batchwright.model.desired import Stack
from batchwright.runner.results import Event, OnEvent


@contextmanager
def holding_the_lock(aws: Aws, stack: Stack, on_event: OnEvent | None) -> Iterator[Lock | None]:
    """It may wait first, so whatever was read before it has to be read again."""

    def tell(message: str, is_over: bool) -> None:
        if on_event:
            on_event(Event("resumed" if is_over else "waiting", "lock", message))

    if stack.lock is None:
        yield None
        return
    with Lock(aws, stack.lock, stack.lock_wait, tell) as lock, aws.beating(lock.renew):
        yield lock
