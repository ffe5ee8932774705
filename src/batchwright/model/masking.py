"""Keeps secrets, and the values that they replaced, out of everything shown."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from batchwright.model import secret_names, tags
from batchwright.model.compare import Difference, flatten, is_name_field
from batchwright.model.problems import Problem
from batchwright.model.values import Json, leaves

MASK = "(sensitive)"
_LONGER_THAN_CHANCE = 8  # characters, from which a secret is masked inside other text too

# A secret such as "a" or "1" is also a word of many messages. Masking that word would garble the message
# and give the secret away, so such a secret is masked only where a message quotes a value.
_EVERYDAY_WORD = re.compile(
    r".|[0-9]{2}|an|the|is|in|to|of|on|or|and|no|not|it|as|at|by|for|be|has|jobs?|run|new|old", re.DOTALL
)
_AS_A_VALUE = (
    r"""(?:(?<=['"`=])|(?<=[\[({])(?<!\w.)){0}(?![\w-])(?!\s+\w)"""  # 'a', x=a, [a]
    r"|(?<==){0}(?![\w-])|(?:(?<=[Vv]alue )|(?<=[Nn]ame )){0}(?![\w-])"  # x=a is, value a is
    r"|(?:^|(?<=: )|(?<=, )|(?<=not )|(?<=got )|(?<=was )){0}(?=[.,;)\]]?$|[.,;)\]]\s)"  # ..., not 1.
)
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
_REFERENCE = re.compile(r"\$\{\{ \S+ \}\}")


def _spellings(secret: str) -> set[str]:
    """Text may be trimmed on its way to AWS, and escaped on its way into a message."""
    escaped = (json.dumps(secret)[1:-1], repr(secret)[1:-1], repr(secret + '"')[1:-2])
    return {secret, secret.strip(), *escaped} - {""}


def _pattern(spelling: str, quotes_values: bool = False) -> str:
    """Matches a secret where it stands for itself, and not as a piece of a longer word or number."""
    literal = re.escape(spelling)
    if _EVERYDAY_WORD.fullmatch(spelling):
        as_a_value = _AS_A_VALUE.replace("{0}", literal)
        if quotes_values and spelling.isdecimal():
            return rf"{as_a_value}|(?<![\w.:-]){literal}(?![\w-]|\.\d)"
        return as_a_value
    if len(spelling) >= _LONGER_THAN_CHANCE and not _PLAIN_WORD.fullmatch(spelling):
        return literal
    first, last = (
        r"\d" if end.isdecimal() else r"[^\W\d_]" if end.isalpha() else ""
        for end in (spelling[0], spelling[-1])
    )
    before = rf"(?:(?<!{first})|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))" if first else ""
    return before + literal + (rf"(?!{last})" if last else "")


def redact(text: str, secrets: Collection[str], mask: str = MASK, *, quotes_values: bool = False) -> str:
    """With `quotes_values`, the text is about a bad value, so any number in it may be that value."""
    present = {spelling for secret in secrets for spelling in _spellings(secret) if spelling in text}
    if not present:
        return text
    # One pass that skips existing masks, so that a mask is never masked in its turn.
    patterns = {spelling: _pattern(spelling, quotes_values) for spelling in present} | {mask: re.escape(mask)}
    longest_first = sorted(patterns, key=lambda spelling: (-len(spelling), spelling))
    return re.sub("|".join(patterns[spelling] for spelling in longest_first), mask, text)


def sensitive_values(fields: dict[str, Any], tag: str) -> frozenset[str]:
    """Those that the tag says are secret."""
    found = (leaf for path, leaf in flatten(fields).items() if is_sensitive(path, tag))
    return frozenset(str(item) for leaf in found for item in (leaf if isinstance(leaf, list) else [leaf]))


def redact_problem(problem: Problem, secrets: Collection[str]) -> Problem:
    details = tuple(redact(line, by_line(secrets)) for line in problem.details)
    cause = redact(problem.cause, secret_names.named_secrets(problem.cause).union(secrets))
    remedy = redact(problem.remedy, secrets)
    return replace(problem, cause=cause, remedy=remedy, details=details)


def by_line(secrets: Collection[str]) -> set[str]:
    """A log event is one line, so a secret of several lines is never met whole there."""
    lines = (line.strip() for secret in secrets if "\n" in secret for line in secret.splitlines())
    return {*secrets, *(line for line in lines if len(line) > 3)}


def redact_problems(problems: Iterable[Problem], secrets: Collection[str]) -> tuple[Problem, ...]:
    """Each only once."""
    return tuple(dict.fromkeys(redact_problem(problem, secrets) for problem in problems))


def holds_secret(value: Any, secrets: Collection[str]) -> bool:
    """A text that a short secret is glued into is not recognised, so the loader calls all of it secret."""
    return any(_holds(str(leaf), secret) for secret in secrets if secret for leaf in leaves(value))


def _holds(text: str, secret: str) -> bool:
    secret = secret.strip() or secret
    if secret not in text:
        return "${{" in secret and _is_filled_in(text, secret)
    if secret in (text, text.strip()) or len(secret) >= _LONGER_THAN_CHANCE:
        return True
    return not _EVERYDAY_WORD.fullmatch(secret) and re.search(_pattern(secret), text) is not None


def _is_filled_in(text: str, secret: str) -> bool:
    """Whether `text` is `secret` with values in the place of its references to other resources."""
    return re.fullmatch(r"\S+".join(map(re.escape, _REFERENCE.split(secret))), text.strip()) is not None


def holds_named_secret(key: str, value: Any, named: Collection[str]) -> bool:
    """`named` are the secrets that a name gives away, here or elsewhere.

    With the password `postgres`, an image or a link that has that word too must stay as it is.
    """
    if secret_names.named_secrets({key: value}):
        return True
    texts = [leaf for leaf in leaves(value) if isinstance(leaf, str)]
    return not _is_a_name(key, value) and holds_secret(texts, named)


def _is_a_name(key: str, value: Any) -> bool:
    return str(value).startswith("arn:") or key == "image" or is_name_field(key)


def mask_value(value: Any, secrets: Collection[str], named: Collection[str] = ()) -> Any:
    def masked(item: Any, key: str) -> Any:
        if isinstance(item, dict):
            return {_redact_key(name, secrets): masked(inner, name) for name, inner in item.items()}
        if isinstance(item, list):
            return [masked(inner, key) for inner in item]
        is_hidden = holds_secret(item, secrets) or (named and holds_named_secret(key, item, named))
        return MASK if is_hidden else item

    return masked(value, "")


def _redact_key(key: str, secrets: Collection[str]) -> str:
    return MASK if key in secrets else redact(key, secrets)


def sensitive_tag(normalised: Json, secrets: Collection[str]) -> str:
    """Names the fields that hold a secret, so that they stay masked once the file has moved on."""
    if not secrets:
        return ""
    paths = (path for path, leaf in flatten(normalised).items() if holds_secret(leaf, secrets))
    return either(*map(_digest, paths))


def either(*sensitive_tags: str | None) -> str:
    digests = {digest for tag in sensitive_tags for digest in (tag or "").split()}
    text = " ".join(sorted(digests))
    return text if len(text) <= tags.LONGEST_VALUE and tags.EVERY_FIELD not in digests else tags.EVERY_FIELD


def is_sensitive(path: str, tag: str) -> bool:
    return bool(tag) and not {tags.EVERY_FIELD, _digest(path)}.isdisjoint(tag.split())


def mask_differences(
    found: Sequence[Difference],
    secrets: Collection[str],
    tag_before: str = "",
    tag_after: str = "",
    *,
    requests: Sequence[Any] = (),
) -> tuple[Difference, ...]:
    """`requests` are read too, since an unchanged field may name a secret that a changed one repeats."""
    if not found:
        return ()
    sides = [(_name_in(item.path), side) for item in found for side in (item.before, item.after)]
    # What is named elsewhere never masks a name, and most deploys change only an image.
    elsewhere = () if all(_is_a_name(*side) for side in sides) else requests
    named = secret_names.named_secrets([*({key: value} for key, value in sides), *elsewhere])

    def is_hidden(path: str, value: Any, tag: str) -> bool:
        is_named = bool(named) and holds_named_secret(_name_in(path), value, named)
        return is_named or holds_secret(value, secrets) or is_sensitive(path, tag)

    masked = []
    for item in found:
        hide_after = is_hidden(item.path, item.after, tag_after)
        hide_before = hide_after or is_hidden(item.path, item.before, tag_before)
        before = MASK if hide_before and item.before is not None else item.before
        after = MASK if hide_after and item.after is not None else item.after
        masked.append(Difference(_redact_label(item.path, secrets), before, after))
    return tuple(masked)


def is_named_as_secret(path: str, value: Any) -> bool:
    return bool(secret_names.named_secrets({_name_in(path): value}))


def _name_in(path: str) -> str:
    """A variable's name is in its path, as in `environment[DB_PASSWORD].value`."""
    return re.split(r"[.\[]", path.removesuffix("].value"))[-1]


def _redact_label(path: str, secrets: Collection[str]) -> str:
    parts = re.split(r"([.\[\]])", _redact_key(path, secrets))
    is_index = re.compile("[0-9]{1,2}").fullmatch
    return "".join(MASK if part and part in secrets and not is_index(part) else part for part in parts)


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:6]
