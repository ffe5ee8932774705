"""Problems as diagnostics. A provider is not told which values are sensitive, so it repeats none."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.model.messages import CONTROL, SIGN_IN
from batchwright.model.problems import Problem
from batchwright.model.values import Json, leaves
from batchwright.plugins.terraform.protocol import pb

HIDDEN = "(hidden)"
INTERRUPTED = Problem("Interrupted", "The next apply carries on from here.")

_SIGN_IN = "Sign in again, set the provider's `profile`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
# These arguments are never hidden, because they only name a resource or choose among a few fixed words.
_SHOWN = {"id", "name", "name_prefix", "region", "type", "state", "status", "allocation_strategy", "action"}
_SHOWN |= {"compute_environment", "launch_template_id", "launch_template_name", "revision"}
_SHOWN_IN_JSON = {"VCPU", "MEMORY", "GPU"}
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_LONGEST_SUMMARY = 100
_SHORT_WORD = 3


class Diagnostics:
    """Collects the diagnostics of one call. `complaints` are what AWS has said is wrong, in its own words."""

    def __init__(self, table: Sequence[Argument], complaints: Collection[str]) -> None:
        self._table = table
        self._complaints = complaints
        self._values: list[Json] = []
        self.found: list[Any] = []

    def hide(self, *values: Json | None) -> None:
        """Takes the configuration and the states that the call was given."""
        self._values += filter(None, values)

    def warn(self, problems: Iterable[Problem], is_about_values: bool = True) -> None:
        self._add("WARNING", problems, is_about_values)

    def fail(self, problems: Iterable[Problem], is_about_values: bool = True) -> None:
        self._add("ERROR", problems, is_about_values)

    def _add(self, severity: str, problems: Iterable[Problem], is_about_values: bool) -> None:
        """A problem about running work keeps its names and counts, even where an argument is the same.

        But it may pass on one of AWS's complaints, so every value that AWS has repeated is hidden.
        """
        for problem in dict.fromkeys(problems):
            texts = {text for values in self._values for text in _texts(self._table, values)}
            texts -= {values.get("name") for values in self._values}
            complaints = "\n".join(self._complaints)
            repeated = {
                text for text in texts if text in complaints and re.search(_as_a_word(text), complaints)
            }
            cause = _without_words(
                _without_quotes(problem.cause, texts), texts if is_about_values else repeated
            )
            remedy = _without_words(
                _without_quotes(problem.remedy.replace(SIGN_IN, _SIGN_IN), texts), repeated
            )
            cause, remedy = (CONTROL.sub(" ", text) for text in (cause, remedy))
            summary, detail = cause, remedy
            if len(cause) > _LONGEST_SUMMARY:
                summary = re.split("[:;] ", cause)[0]
                detail = remedy if summary == cause else f"{cause.rstrip('.')}.\n\n{remedy}".strip()
            evidence = (CONTROL.sub(" ", _without_words(line, texts)) for line in problem.details)
            detail = "\n  ".join([detail, *evidence])
            diagnostic = pb.Diagnostic(severity=severity, summary=summary, detail=detail)
            if name := self._argument_at(problem.place):
                diagnostic.attribute.steps.add(attribute_name=name)
            self.found.append(diagnostic)

    def _argument_at(self, place: str) -> str | None:
        from batchwright.kinds.registry import KINDS  # A process that only gives the schema needs no engine.

        is_name = any(place == info.name_field for info in KINDS.values())
        first = "name" if is_name else place.partition(".")[0]
        return next((a.terraform for a in self._table if first in (a.terraform, a.api)), None)


def _texts(table: Sequence[Argument], values: Json) -> Iterator[str]:
    for argument in table:
        value = values.get(argument.terraform)
        if argument.type == "block":
            for item in value if isinstance(value, list) else [value]:
                yield from _texts(argument.members, item) if isinstance(item, dict) else ()
        elif argument.terraform not in _SHOWN and (not argument.output or argument.terraform == "tags_all"):
            found = _parsed(value) if argument.type == "json" and isinstance(value, str) else value
            texts = (
                str(leaf) for leaf in leaves(found) if isinstance(leaf, str | float) or type(leaf) is int
            )
            yield from (text for text in texts if text.strip() and text not in _SHOWN_IN_JSON)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _without_quotes(message: str, texts: set[str]) -> str:
    """Hides each quotation that is a value, or a part of one."""
    spellings = [form for text in texts for form in (text, repr(text), repr(text + '"'), json.dumps(text))]
    return _QUOTED.sub(
        lambda quoted: HIDDEN if any(quoted[0][1:-1] in form for form in spellings) else quoted[0], message
    )


def _without_words(message: str, texts: set[str]) -> str:
    # Hiding a word such as "a" or "not" would garble the message, and so give the word away.
    telling = (text for text in texts if len(text) > _SHORT_WORD or not text.isalpha())
    present = sorted((text for text in telling if text in message), key=len, reverse=True)
    return re.sub("|".join(map(_as_a_word, present)), HIDDEN, message) if present else message


def _as_a_word(text: str) -> str:
    return rf"(?<![\w-]){re.escape(text)}(?![\w-])"
