"""JSONPath with the commonest intrinsic functions, and JSONata (SF10).

The two libraries are imported where they are used, because they come only with the sandbox extra.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from batchwright.sandbox.model.documents import Doc, clone

if TYPE_CHECKING:
    from jsonpath_ng import JSONPath

_ROOT = re.compile(r"\$(\$|\w*)")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SELECTS_MANY = re.compile(r"[*?:,]|\.\.")
_INTRINSIC = re.compile(r"States\.(\w+)\((.*)\)", re.S)
_UNKNOWN_FUNCTION = "T1006"  # JSONata's code, which AWS's own additions such as `$uuid` get
_JSONATA_MILLISECONDS = 1000  # AWS's limit for one expression


class CannotRun(Exception):
    """The state uses something that the model lacks, so its execution stays RUNNING."""


class StateError(Exception):
    """A failure that the States Language can retry and catch."""

    def __init__(self, error: str | None, cause: str | None) -> None:
        super().__init__(error, cause)
        self.error = error
        self.cause = cause


def select(path: str, roots: Doc) -> Any:
    """Follows a path. `roots` holds the input under "", the context under "$", and the variables."""
    root = _ROOT.match(path)
    if root is None:
        raise CannotRun(path)
    steps = path[root.end() :]
    found = [match.value for match in _parsed(steps).find(roots[root[1]])] if root[1] in roots else []
    if _SELECTS_MANY.search(re.sub(_QUOTED, "", steps)):
        return found
    if not found:
        raise StateError("States.Runtime", f"The path '{path}' could not be found in the input")
    return found[0]


def assign(path: str, document: Any, value: Any) -> Any:
    """The document with `value` at a ResultPath."""
    if path == "$":
        return value
    place = _parsed(path[1:])
    with suppress(TypeError, AttributeError):
        result = place.update_or_create(clone(document), value)
        if place.find(result):
            return result
    raise StateError("States.ResultPathMatchFailure", f"Unable to apply the ResultPath '{path}'")


@lru_cache(maxsize=1024)
def _parsed(steps: str) -> "JSONPath":
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    try:
        return parse(f"${steps}")
    except JSONPathError:
        raise CannotRun(steps) from None


def fill_jsonpath(template: Any, roots: Doc) -> Any:
    if isinstance(template, list):
        return [fill_jsonpath(item, roots) for item in template]
    if not isinstance(template, dict):
        return template
    return {
        key.removesuffix(".$"): _jsonpath(value, roots) if key.endswith(".$") else fill_jsonpath(value, roots)
        for key, value in template.items()
    }


def fill_jsonata(template: Any, roots: Doc) -> Any:
    if isinstance(template, list):
        return [fill_jsonata(item, roots) for item in template]
    if isinstance(template, dict):
        return {key: fill_jsonata(value, roots) for key, value in template.items()}
    if isinstance(template, str) and template.startswith("{%") and template.endswith("%}"):
        return _jsonata(template[2:-2], roots)
    return template


def _jsonpath(text: str, roots: Doc) -> Any:
    text = text.strip()
    call = _INTRINSIC.fullmatch(text)
    if call is None:
        return select(text, roots) if text.startswith("$") else _literal(text)
    arguments = [_jsonpath(part, roots) for part in _arguments(call[2])]
    if call[1] == "Format":
        pieces = arguments[0].split("{}")
        if len(pieces) != len(arguments):
            raise StateError("States.Runtime", f"Wrong number of arguments in {text}")
        return "".join(
            piece + _text(value) for piece, value in zip(pieces, [*arguments[1:], ""], strict=True)
        )
    if call[1] == "Array":
        return arguments
    if call[1] == "JsonToString":
        return json.dumps(arguments[0], separators=(",", ":"))
    raise CannotRun(text)


def _jsonata(text: str, roots: Doc) -> Any:
    from jsonata import JException, Jsonata, Utils

    try:
        expression = Jsonata(text, timeout=_JSONATA_MILLISECONDS)
        expression.set_output_convert_nulls(False)  # so that None means undefined, and not null
        result = expression.evaluate(None, roots)
    except (JException, RecursionError) as error:
        if getattr(error, "error", None) == _UNKNOWN_FUNCTION:
            raise CannotRun(text) from None
        raise StateError("States.QueryEvaluationError", str(error)) from None
    if result is None:
        raise StateError("States.QueryEvaluationError", f"The JSONata expression '{text}' returned nothing")
    return json.loads(json.dumps(Utils.convert_nulls(result)))  # the library has its own type of list


def _arguments(text: str) -> list[str]:
    """Splits at the commas that are outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(f"{_QUOTED}|.", text, re.S):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts if text.strip() else []


def _literal(text: str) -> Any:
    if re.fullmatch(_QUOTED, text):
        return re.sub(r"\\(.)", r"\1", text[1:-1])
    try:
        return json.loads(text)
    except ValueError:
        raise CannotRun(text) from None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
