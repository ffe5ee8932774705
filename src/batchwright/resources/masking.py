"""Keeps secrets, and the values that they replaced, out of everything shown."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from batchwright.resources import tags
from batchwright.resources.compare import Difference, flatten
from batchwright.resources.problems import Problem
from batchwright.resources.values import Json, leaves

MASK = "(sensitive)"
_EVERY_FIELD = "all"
_LONGER_THAN_CHANCE = 6


def _spellings(secrets: Collection[str]) -> list[str]:
    """Longest first. Text may be trimmed on its way to AWS."""
    found = {
        text for secret in secrets for text in (secret, secret.strip(), json.dumps(secret)[1:-1]) if text
    }
    return sorted(found, key=lambda text: (-len(text), text))


def redact(text: str, secrets: Collection[str]) -> str:
    for spelling in _spellings(secrets) if secrets else ():
        text = text.replace(spelling, MASK)
    return text


def redact_problem(problem: Problem, secrets: Collection[str]) -> Problem:
    return Problem(redact(problem.cause, secrets), redact(problem.remedy, secrets), problem.place)


def redact_problems(problems: Iterable[Problem], secrets: Collection[str]) -> tuple[Problem, ...]:
    """Each only once."""
    return tuple(dict.fromkeys(redact_problem(problem, secrets) for problem in problems))


def holds_secret(value: Any, secrets: Collection[str]) -> bool:
    return any(
        (secret.strip() or secret) in str(leaf) for secret in secrets if secret for leaf in leaves(value)
    )


def mask_value(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {_redact_key(key, secrets): mask_value(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_value(item, secrets) for item in value]
    return MASK if holds_secret(value, secrets) else value


def _redact_key(key: str, secrets: Collection[str]) -> str:
    """A secret as a key of its own, or one too long to be part of a field's name by chance."""
    return MASK if key in secrets else redact(key, [s for s in secrets if len(s) >= _LONGER_THAN_CHANCE])


def sensitive_tag(normalised: Json, secrets: Collection[str]) -> str:
    """Names the fields that hold a secret, so that they stay masked once the file has moved on."""
    if not secrets:
        return ""
    paths = (path for path, leaf in flatten(normalised).items() if holds_secret(leaf, secrets))
    return either(*map(_digest, paths))


def either(*sensitive_tags: str | None) -> str:
    digests = {digest for tag in sensitive_tags for digest in (tag or "").split()}
    text = " ".join(sorted(digests))
    return text if len(text) <= tags.LONGEST_VALUE and _EVERY_FIELD not in digests else _EVERY_FIELD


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
    parts = re.split(r"([.\[\]])", _redact_key(path, secrets))
    return "".join(MASK if part and part in secrets else part for part in parts)


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:6]
