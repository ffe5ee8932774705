"""Keeps secrets, and the values that they replaced, out of everything shown."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any

from batchwright.resources import tags
from batchwright.resources.compare import Difference, flatten
from batchwright.resources.problems import Problem
from batchwright.resources.values import Json, leaves, map_leaves

MASK = "(sensitive)"
_EVERY_FIELD = "all"


def redact(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, json.dumps(secret)[1:-1]):
            text = text.replace(spelling, MASK)
    return text


def redact_problem(problem: Problem, secrets: Collection[str]) -> Problem:
    return Problem(redact(problem.cause, secrets), redact(problem.remedy, secrets), problem.place)


def holds_secret(value: Any, secrets: Collection[str]) -> bool:
    return any(secret and secret in str(leaf) for secret in secrets for leaf in leaves(value))


def mask_value(value: Any, secrets: Collection[str]) -> Any:
    return map_leaves(value, lambda leaf: MASK if holds_secret(leaf, secrets) else leaf)


def sensitive_tag(normalised: Json, secrets: Collection[str]) -> str:
    """Names the fields that hold a secret, so that they stay masked once the file has moved on."""
    if not secrets:
        return ""
    paths = (path for path, leaf in flatten(normalised).items() if holds_secret(leaf, secrets))
    text = " ".join(sorted(map(_digest, paths)))
    return text if len(text) <= tags.LONGEST_VALUE else _EVERY_FIELD


def is_sensitive(path: str, tag: str) -> bool:
    return tag == _EVERY_FIELD or (bool(tag) and _digest(path) in tag.split())


def mask_differences(
    found: Iterable[Difference], secrets: Collection[str], tag_before: str = "", tag_after: str = ""
) -> tuple[Difference, ...]:
    masked = []
    for item in found:
        hide_after = holds_secret(item.after, secrets) or is_sensitive(item.path, tag_after)
        hide_before = hide_after or holds_secret(item.before, secrets) or is_sensitive(item.path, tag_before)
        before = MASK if hide_before and item.before is not None else item.before
        after = MASK if hide_after and item.after is not None else item.after
        masked.append(Difference(_redact_label(item.path, secrets), before, after))
    return tuple(masked)


def _redact_label(path: str, secrets: Collection[str]) -> str:
    start, bracket, rest = path.partition("[")
    return start + bracket + redact(rest, secrets)


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:6]
