"""Collects the problems of one load, so that all are told at once, in file order, without secrets."""

import re
from collections.abc import Iterable

from batchwright.resources.problems import BatchwrightError, Problem
from batchwright.stack.nodes import Node

_MASK = "(secret)"
_SHORT_SECRET = 4


class Report:
    def __init__(self, main_file: str) -> None:
        self.subject = ""  # the address of the resource being read
        self.secrets: set[str] = set()
        self._main_file = main_file
        # By place and cause, because an anchor or a variable repeats one mistake in many resources.
        self._errors: dict[tuple[str, str], Problem] = {}
        self._warnings: dict[tuple[str, str], Problem] = {}

    def error(self, at: Node, cause: str, remedy: str) -> None:
        self._errors.setdefault((at.place, cause), self._problem(at, cause, remedy))

    def warn(self, at: Node, cause: str, remedy: str) -> None:
        self._warnings.setdefault((at.place, cause), self._problem(at, cause, remedy))

    def include(self, error: BatchwrightError) -> None:
        for problem in error.problems:
            self._errors.setdefault((problem.place, problem.cause), problem)

    def include_at(self, at: Node, error: BatchwrightError) -> None:
        """Tells a failure to read something at the line that asked for it."""
        for problem in error.problems:
            cause = problem.cause if problem.place in ("", at.place) else f"{problem.place}: {problem.cause}"
            self.error(at, cause, problem.remedy)

    def failure(self) -> BatchwrightError:
        return BatchwrightError(self._presented(self._errors.values()))

    def finish(self) -> tuple[Problem, ...]:
        """Raises the errors, or returns the warnings."""
        if self._errors:
            raise self.failure()
        return self._presented(self._warnings.values())

    def _problem(self, at: Node, cause: str, remedy: str) -> Problem:
        return Problem(f"{self.subject}: {cause}" if self.subject else cause, remedy, at.place)

    def _presented(self, problems: Iterable[Problem]) -> tuple[Problem, ...]:
        ordered = sorted(problems, key=self._position)
        if not self.secrets:
            return tuple(ordered)
        secret = _pattern_of(self.secrets)
        return tuple(
            Problem(secret.sub(_MASK, p.cause), secret.sub(_MASK, p.remedy), p.place) for p in ordered
        )

    def _position(self, problem: Problem) -> tuple[bool, str, int]:
        file, _, line = problem.place.rpartition(":")
        if not line.isdecimal():
            file, line = problem.place, "0"
        return file != self._main_file, file, int(line)


def _pattern_of(secrets: set[str]) -> re.Pattern[str]:
    """Matches each secret as it is and as `repr` escapes it."""
    forms = {form for text in secrets for form in (text, repr(text)[1:-1], repr(text + '"')[1:-2])}
    return re.compile("|".join(map(_matcher, sorted(forms, key=len, reverse=True))))


def _matcher(secret: str) -> str:
    """Masking a very short secret in the message's own words would garble them, and give it away."""
    escaped = re.escape(secret)
    if len(secret) >= _SHORT_SECRET:
        return escaped
    if secret.isalpha():  # values are quoted, so between two spaces it is the message's word
        return rf"(?<=[^\w ]){escaped}(?!\w)|(?<!\w){escaped}(?=[^\w ])"
    return rf"(?<!\w){escaped}(?!\w)"


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for the import

    folded = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower()[:200], folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str], otherwise: str = "Remove it.") -> str:
    """A remedy for an unknown name: the nearest choice, else all of them if they are few."""
    names = list(choices)
    if match := closest(word, names):
        return f"Did you mean {match!r}?"
    return f"Use one of: {', '.join(names)}." if 0 < len(names) <= 25 else otherwise
