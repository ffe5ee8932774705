"""Collects the problems of one load, so that all are told at once, in file order, without secrets."""

import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from batchwright.model.masking import redact
from batchwright.model.messages import nearest
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.secret_names import named_secrets
from batchwright.parsing.nodes import Node, too_deep

_MASK = "(secret)"
MOST_ERRORS = 2_000
_NEIGHBOURS = 15


class TooManyErrors(Exception):
    """Ends a load. It is no BatchwrightError, because readers catch those and carry on."""


class Report:
    def __init__(self, main_file: str) -> None:
        self.subject = ""  # the address of the resource being read
        self.stage: str | None = None  # while several are read, one after the other
        self.copy = ""  # the key of the `forEach` item that it is made for
        self.secrets: set[str] = set()
        self._main_file = main_file
        # By place and cause, because an anchor or a variable repeats one mistake in many resources.
        self._errors: dict[tuple[str, str], Problem] = {}
        self._warnings: dict[tuple[str, str], Problem] = {}

    def error(self, at: Node, cause: str, remedy: str) -> None:
        if (key := self._key(at, cause)) in self._errors:
            return
        if len(self._errors) >= MOST_ERRORS:
            raise TooManyErrors
        self._errors[key] = self._problem(at, cause, remedy)

    def warn(self, at: Node, cause: str, remedy: str) -> None:
        self._warnings.setdefault(self._key(at, cause), self._problem(at, cause, remedy))

    def _key(self, at: Node, cause: str) -> tuple[str, str]:
        """Copies that differ only in their own item make one mistake."""
        own = self.copy and rf"(?<![A-Za-z0-9]){re.escape(self.copy)}(?![A-Za-z0-9])|[0-9][0-9,.]*"
        return at.place, re.sub(own, "", cause) if own else cause

    def include(self, error: BatchwrightError) -> None:
        if len(self._errors) >= MOST_ERRORS:
            raise TooManyErrors
        for problem in error.problems:
            self._errors.setdefault((problem.place, problem.cause), problem)

    def include_at(self, at: Node, error: BatchwrightError) -> None:
        """Tells a failure to read something at the line that asked for it."""
        for problem in error.problems:
            cause = problem.cause if problem.place in ("", at.place) else f"{problem.place}: {problem.cause}"
            self.error(at, cause, problem.remedy)

    def failure(self) -> BatchwrightError:
        return BatchwrightError(self._presented(self._errors.values()))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Turns whatever ends the reading early into one failure, with the errors found until then."""
        try:
            try:
                yield
                return
            except RecursionError:  # each document is within the limit, but they can hold each other
                self.include(too_deep(Node(None, self._main_file, 0)))
            except BatchwrightError as error:
                self.include(error)
            problems = self.failure().problems
        except TooManyErrors:
            cause = f"reading stopped at the limit of {MOST_ERRORS:,} errors"
            problems = (*self.failure().problems, Problem(cause, "Correct these first.", self._main_file))
        raise BatchwrightError(problems)

    def finish(self) -> tuple[Problem, ...]:
        """Raises the errors, or returns the warnings."""
        if self._errors:
            raise self.failure()
        return self._presented(self._warnings.values())

    def _problem(self, at: Node, cause: str, remedy: str) -> Problem:
        cause += f" (stage {self.stage})" if self.stage else ""
        lead = f"{self.subject}: " if self.subject else ""
        return Problem(lead + cause, remedy, at.place, subject=self.subject)

    def _presented(self, problems: Iterable[Problem]) -> tuple[Problem, ...]:
        ordered = sorted(problems, key=self._position)
        return tuple(
            Problem(
                redact(problem.cause, self.secrets | named_secrets(problem.cause), _MASK, quotes_values=True),
                redact(problem.remedy, self.secrets, _MASK),
                problem.place,
                subject=problem.subject,
            )
            for problem in ordered
        )

    def _position(self, problem: Problem) -> tuple[bool, str, int]:
        file, _, line = problem.place.rpartition(":")
        if not line.isdecimal():
            file, line = problem.place, "0"
        return file != self._main_file, file, int(line)


def with_keys(
    entries: dict[str, Node], filled: Callable[[str, Node], str | None], report: Report
) -> dict[str, Node]:
    """Fills in a mapping's keys. Two may then be the same, and one value would be lost without a word."""
    found: dict[str, Node] = {}
    for written, node in entries.items():
        if (key := filled(written, node) or written) in found:
            report.error(node, f"duplicate key {key!r}, once its value is filled in", "Change one of them.")
        found[key] = node
    return found


def closest(word: str, choices: Iterable[str]) -> str | None:
    return _closest(word.lower()[:200], tuple(choices))


@lru_cache(maxsize=64)
def _closest(word: str, choices: tuple[str, ...]) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    candidates: Collection[str] = folded
    if len(folded) > 4 * _NEIGHBOURS:  # comparing is slow, and a slip leaves the start or the end as it was
        backwards = _neighbours(word[::-1], [choice[::-1] for choice in folded])
        candidates = {*_neighbours(word, folded), *(choice[::-1] for choice in backwards)}
    match = nearest(word, candidates, cutoff=0.7)
    return None if match is None else folded[match]


def _neighbours(word: str, choices: Iterable[str]) -> list[str]:
    ordered = sorted(choices)
    place = bisect(ordered, word)
    return ordered[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]


def suggest(word: str, choices: Iterable[str], otherwise: str = "Remove it.") -> str:
    """A remedy for an unknown name: the nearest choice, else all of them if they are few."""
    names = list(choices)
    if match := closest(word, names):
        return f"Did you mean {match!r}?"
    return f"Use one of: {', '.join(names)}." if 0 < len(names) <= 25 else otherwise
