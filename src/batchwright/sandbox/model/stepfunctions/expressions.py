"""The small part of JSONPath and JSONata that is needed to name a job (SF10)."""

import json
import re
from typing import Any

from batchwright.sandbox.model.documents import Doc

_STEP = re.compile(r"\.([\w-]+)|\[(\d+)\]|\['([^']*)'\]")
_ROOT = re.compile(r"\$(\$|\w*)")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_INTRINSIC = re.compile(r"States\.(\w+)\((.*)\)", re.S)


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
    steps = _steps(path[root.end() :])
    try:
        value = roots[root[1]]
        for step in steps:
            value = value[step]
    except (LookupError, TypeError):
        raise StateError("States.Runtime", f"The path '{path}' could not be found in the input") from None
    return value


def assign(path: str, document: Any, value: Any) -> Any:
    """The document with `value` at a ResultPath."""

    def placed(steps: list[str | int], into: Any) -> Any:
        if not steps:
            return value
        if not isinstance(into, dict):
            raise StateError("States.ResultPathMatchFailure", f"Unable to apply the ResultPath '{path}'")
        return into | {steps[0]: placed(steps[1:], into.get(steps[0], {}))}

    return placed(_steps(path[1:]), document)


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
        try:
            return _jsonata(template[2:-2], roots)
        except StateError as error:
            raise StateError("States.QueryEvaluationError", error.cause) from None
    return template


def _jsonpath(text: str, roots: Doc) -> Any:
    text = text.strip()
    call = _INTRINSIC.fullmatch(text)
    if call is None:
        return select(text, roots) if text.startswith("$") else _literal(text)
    arguments = [_jsonpath(part, roots) for part in _split(call[2], ",")]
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
    text = text.strip()
    if len(parts := _split(text, "&")) > 1:
        return "".join(_text(_jsonata(part, roots)) for part in parts)
    if text.startswith("$string(") and text.endswith(")"):
        return _text(_jsonata(text[8:-1], roots))
    if text.startswith("{") and text.endswith("}"):
        pairs = [_split(pair, ":") for pair in _split(text[1:-1], ",")]
        return {_jsonata(key, roots): _jsonata(value, roots) for key, value in pairs}
    if text.startswith("[") and text.endswith("]"):
        return [_jsonata(item, roots) for item in _split(text[1:-1], ",")]
    return select(text, roots) if text.startswith("$") else _literal(text)


def _steps(text: str) -> list[str | int]:
    if _STEP.sub("", text):
        raise CannotRun(text)
    return [int(index) if index else name or quoted for name, index, quoted in _STEP.findall(text)]


def _split(text: str, separator: str) -> list[str]:
    """Splits outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(f"{_QUOTED}|.", text, re.S):
        depth += (token in "([{") - (token in ")]}")
        if token == separator and depth == 0:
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
