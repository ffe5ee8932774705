"""Holds a stack's lock for as long as a command writes, or breaks it."""

from collections.abc import Iterator
from contextlib import contextmanager

from batchwright.aws.client import Aws
from batchwright.aws.lock import Lock
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError
from batchwright.runner.results import Event, OnEvent
from batchwright.runner.survey import require_allowed_account


@contextmanager
def holding_the_lock(aws: Aws, stack: Stack, on_event: OnEvent) -> Iterator[Lock | None]:
    """It may wait first, so whatever was read before it has to be read again."""

    def tell(message: str, is_over: bool) -> None:
        on_event(Event("resumed" if is_over else "waiting", "lock", message))

    if stack.lock is None:
        yield None
        return
    with Lock(aws, stack.lock, stack.lock_wait, tell) as lock, aws.beating(lock.renew):
        yield lock


def break_lock(aws: Aws, stack: Stack) -> str | None:
    if stack.lock is None:
        raise BatchwrightError("The stack file names no lock", "There is nothing to unlock.")
    require_allowed_account(aws, stack)
    return Lock(aws, stack.lock).break_open()
