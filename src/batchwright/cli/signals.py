"""Handling Ctrl-C and SIGTERM for a while."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def interrupt(number: int) -> None:
    """Makes SIGTERM unwind as Ctrl-C does."""
    raise KeyboardInterrupt


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can have handlers, so on any other this does nothing."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda number, _: handle(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
