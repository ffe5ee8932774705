"""Printing. Results go to stdout, all else to stderr, and other people's text stays text."""

import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from enum import Enum
from typing import Any, Literal, TextIO

import click

from batchwright.foreign.dialects.spelling import camel
from batchwright.model.messages import spell_out
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Deferred, Unknown

_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# GitHub turns these into mentions and links even after a backslash, but not inside code.
_GITHUB_LINK = re.compile(r"((?<!\S)(?=\S*?(?:@|://|www\.|#\d))\S+)")


def safe(text: object) -> str:
    """One line that cannot move the cursor, change colour or pose as another line."""
    return spell_out(str(text))


def markdown(text: object) -> str:
    """Text for a Markdown paragraph or list item."""
    pieces = _GITHUB_LINK.split(safe(text))
    return "".join(
        markdown_code(piece) if index % 2 else _MARKDOWN.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )


def markdown_code(text: object) -> str:
    line = safe(text)
    ticks = _backticks_for(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def markdown_block(lines: Iterable[str], language: str = "") -> str:
    body = "\n".join(map(safe, lines))
    fence = _backticks_for(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def _backticks_for(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def styled(text: object, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Safe text in a style. `print_lines` drops the style where it is not wanted."""
    if not (colour or bold or dim):
        return safe(text)
    return click.style(safe(text), fg=colour, bold=bold or None, dim=dim or None)


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """The lines must be made of `safe` and `styled` text."""
    colour = is_terminal(sys.stderr if err else sys.stdout) and not os.environ.get("NO_COLOR")
    if text := "".join(f"{line}\n" for line in lines):
        with _writing(err=err):
            click.echo(text, nl=False, err=err, color=colour)


def print_text(text: str) -> None:
    """A document that is already laid out. It is UTF-8, whatever the locale."""
    with _writing():
        click.echo(text.encode(errors="backslashreplace"), nl=False)


@contextmanager
def _writing(*, err: bool = False) -> Iterator[None]:
    """A result that is lost is an error. A message that is lost has nowhere to be reported."""
    try:
        yield
    except OSError as error:
        if err:
            return
        if isinstance(error, BrokenPipeError):  # the reader has had enough, as `head` does
            raise
        cause = f"The output could not be written: {error.strerror or error}"
        raise BatchwrightError(cause, "Make room, or send it elsewhere.", "standard output") from None


def is_terminal(stream: TextIO | None) -> bool:
    """Whether it understands escape codes."""
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def problem_lines(problems: Iterable[Problem], level: Literal["error", "warning"]) -> list[str]:
    label = styled(f"{level}:", "red" if level == "error" else "yellow", bold=True)
    lines = []
    for problem in problems:
        lines.append(f"{label} {safe(dataclasses.replace(problem, details=()))}")
        lines += (f"  {safe(line)}" for line in problem.details)
    return lines


def print_problems(problems: Iterable[Problem], level: Literal["error", "warning"]) -> None:
    print_lines(problem_lines(problems, level), err=True)


def print_json(value: Any) -> None:
    with _writing():
        click.echo(json.dumps(to_json(value), indent=2))


def to_json(value: Any) -> Any:
    """A dataclass's field names become camelCase. A mapping's keys are data, and stay as they are."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Deferred | Unknown):
        return {"knownAfterApply": str(value)}
    if dataclasses.is_dataclass(value):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        return {camel(name): to_json(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return to_json(value.value) if isinstance(value, Enum) else str(value)
