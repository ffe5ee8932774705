"""What went wrong, where, and what to do about it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import overload


@dataclass(frozen=True)
class Problem:
    """An error or a warning. `place` is `file:line`, a resource address, or empty.

    `details` are lines of evidence, which follow it.
    """

    cause: str
    remedy: str = ""
    place: str = ""
    details: tuple[str, ...] = ()
    # The same problem of other resources has the same gist, so that a view can tell them once.
    gist: Hashable = field(default=None, repr=False, compare=False, kw_only=True)
    # The address of the resource that it is about, where `place` gives a line of the stack file.
    subject: str = field(default="", repr=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return "\n  ".join([self._headline(), *self.details])

    def _headline(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text.rstrip('.')}. {self.remedy}" if self.remedy else text


class BatchwrightError(Exception):
    """Every failure that Batchwright expects: a cause with its remedy, or all the problems found."""

    @overload
    def __init__(self, cause: str, remedy: str = "", place: str = "") -> None: ...
    @overload
    def __init__(self, cause: Problem | Iterable[Problem], /) -> None: ...

    def __init__(self, cause: str | Problem | Iterable[Problem], remedy: str = "", place: str = "") -> None:
        found = Problem(cause, remedy, place) if isinstance(cause, str) else cause
        self.problems = (found,) if isinstance(found, Problem) else tuple(found)
        super().__init__("\n".join(map(str, self.problems)))


class Stopped(Exception):
    """The run was asked to stop."""
