"""A run's progress on stderr: live on a terminal, and plain lines anywhere else."""

import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from batchwright import Event
from batchwright.cli.output import is_terminal, print_lines, safe, styled
from batchwright.model.durations import format_duration

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_COLOURS = {"done": "green", "failed": "red", "waiting": "yellow"}
_MOST_WAITS = 8


class Progress:
    """Events come from several threads. A closed stderr must not end a run half way."""

    def __init__(self) -> None:
        self._is_terminal = is_terminal(sys.stderr)
        self._lock = threading.Lock()
        self._waits: dict[str, tuple[str, float]] = {}
        self._live: Live | None = None
        self._has_begun = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_terminal = False
        self.make_way()

    def make_way(self) -> None:
        """Takes the live display down, until there is more to show."""
        with self._lock, suppress(OSError):
            self._has_begun = False
            if live := self._live:
                self._live = None
                live.stop()

    def show(self, event: Event) -> None:
        with self._lock:
            if event.kind == "waiting":
                self._waits[event.address] = event.message, time.monotonic()
            elif event.kind in _COLOURS or self._waits.get(event.address, [""])[0] == event.message:
                self._waits.pop(event.address, None)
        if event.kind in _COLOURS:
            kind = styled(event.kind.ljust(7), _COLOURS[event.kind])
            is_live = self._is_terminal and event.kind == "waiting"
            self.say(None if is_live else f"  {kind} {safe(event.address)}: {safe(event.message)}")

    def say(self, line: str | None) -> None:
        """None only makes sure that the live display is up."""
        with self._lock, suppress(OSError):
            if not self._has_begun:
                self._has_begun = True
                print_lines([""], err=True)
                self._live = self._start_live() if self._is_terminal else None
            if line is not None and self._live:
                from rich.text import Text

                self._live.console.print(Text.from_ansi(line), soft_wrap=True)
            elif line is not None:
                print_lines([line], err=True)

    def _start_live(self) -> "Live":
        from rich.console import Console, Group
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots", style="yellow")

        def draw() -> "RenderableType":
            now = time.monotonic()
            frame = spinner.render(now)
            assert isinstance(frame, Text)
            rows = [
                f"waiting {safe(address)}: {safe(reason)} ({format_duration(timedelta(seconds=now - since))})"
                for address, (reason, since) in self._waits.copy().items()
            ]
            if len(rows) > _MOST_WAITS:
                rows[_MOST_WAITS:] = [f"and {len(rows) - _MOST_WAITS:,} more"]
            return Group(*(Text.assemble(frame, " ", row) for row in rows or ["working"]))

        live = Live(
            console=Console(stderr=True),
            get_renderable=draw,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        live.start()
        return live
