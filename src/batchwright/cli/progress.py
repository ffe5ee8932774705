"""A run's progress on stderr: live on a terminal, and plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from batchwright import Event
from batchwright.cli.output import is_terminal, print_lines, safe, styled
from batchwright.cli.views.alike import MANY, many
from batchwright.model.durations import format_duration
from batchwright.model.values import Kind

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_COLOURS = {"done": "green", "failed": "red", "waiting": "yellow"}
_MOST_WAITS = 8
_HELD_BACK_FOR = 5.0  # seconds


class Progress:
    """Events come from several threads. A closed stderr must not end a run half way."""

    def __init__(self, *, full: bool = False) -> None:
        """Without `full`, only the first of many alike events is printed, and the others are counted."""
        self._is_full = full
        self._alike: dict[Hashable, list[Event]] = {}  # the first has been told
        self._timer: threading.Timer | None = None
        self._is_terminal = is_terminal(sys.stderr)
        self._lock = threading.RLock()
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
        self._tell_the_rest()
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
        if self._is_terminal and event.kind == "waiting":
            self.say(None)
        elif event.kind in _COLOURS and not self._holds_back(event):
            self._tell(event)

    def _holds_back(self, event: Event) -> bool:
        sort = event.kind, event.address.partition(".")[0], event.gist or event.message
        with self._lock:
            told = self._alike.get(sort, [])
            is_news = event.kind != "done" and event in told
            if self._is_full or not told or is_news:
                self._tell_the_rest()  # what was held back happened before this
                self._alike[sort] = [event]
                return False
            told.append(event)
            if self._timer is None:
                self._timer = threading.Timer(_HELD_BACK_FOR, self._tell_the_rest)
                self._timer.daemon = True
                self._timer.start()
            return True

    def _tell_the_rest(self) -> None:
        with self._lock:
            if self._timer is None:  # nothing is held back
                return
            self._timer.cancel()
            for told in self._alike.values():
                rest = told[1:]
                if (number := len({event.address for event in rest})) >= MANY:
                    address = many(rest[0].address, number)
                    rest = [replace(rest[0], address=address, message=f"{rest[0].message}, and likewise")]
                elif (number := len(set(rest))) >= MANY and rest[0].address.startswith(Kind.JOB_DEFINITION):
                    more = f"and likewise {number - 1:,} more revisions"
                    rest = [replace(rest[0], message=f"{rest[0].message}, {more}")]
                for event in rest:
                    self._tell(event)
                del told[1:]
            self._timer = None

    def _tell(self, event: Event) -> None:
        kind = styled(event.kind.ljust(7), _COLOURS[event.kind])
        self.say(f"  {kind} {safe(event.address)}: {safe(event.message)}")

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
