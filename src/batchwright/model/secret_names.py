"""Finds the values whose names say that they are secrets, such as that of DB_PASSWORD."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from batchwright.model.values import leaves

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These match a name's words, in lower case and joined by spaces.
_SAYS_SECRET = re.compile(
    r"(password|passwd|passphrase|secret|credential)s?\b|token\b|\b(pass|pwd)$"
    r"|\b(db|database|mysql|pg|redis|smtp|ftp|admin|root|user) ?(pass|pwd|pw)\b"
    r"|(api|access|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|ssh) ?key\b"
)
_IS_ABOUT_ONE = re.compile(
    r"\b(arn|id|name|file|path|dir|url|uri|endpoint|host|parameter|param|prefix|region|header|type|mode"
    r"|provider|source|version|ttl|expiry|timeout|seconds|days|length|size|limit|count|enabled"
    r"|stdin|location|bucket|manager|backend)$|^(no|use|ask) "
    r"|\b(max|min|num|pad|eos|bos|unk|sep|cls) token$|\b(two|first|second|single|multi) pass$"
)
_NO_SECRET = re.compile(
    # These say where one is kept.
    r"arn:\S+|(s3|gs|file|ssm|secretsmanager):/\S+|(~|\.\.?|\$[A-Z_]+|\$\{\w+\})?(/[\w.@-]+)+/?"
    r"|[\w./-]+\.(json|pem|p12|key|txt|ya?ml|ini|cfg|conf|env)"
    # These are filled in when the work starts.
    r"|\$\$?([.\[]\S*)?|\{%.*%\}|States\.\w+\(.*\)|Ref::\S+|\$\(\w+\)|\$\{\w+\}|\$\{\{ \S+ \}\}|<[\w.-]+>"
    r"|(?i:true|false|yes|no|on|off|none|null)|[0-9]{,2}",
    re.DOTALL,
)
# One base64 key in 64 begins with a slash, as a path does.
_RANDOM_KEY = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9/]{32,}")
_QUOTED = r"""'([^'\n]+)'|"([^"$`\n]+)\""""
# Each finds a name, and its value in one of the other groups.
_PAIRS_IN_TEXT = tuple(
    re.compile(pattern)
    for pattern in (
        rf"""(?<![\w-])([\w-]+)=(?:{_QUOTED}|([^\s'"$`;&(){{}}]+))""",  # TOKEN=x
        r"""\A(--[\w-]+)=([^\s'"$]\S*)\Z""",  # an argument of its own, which no shell splits
        rf"""(?<![\w-])(--[\w-]+) +(?!-)(?:{_QUOTED}|([^\s'"$`;&(){{}}|<>\\]{{4,}}))""",  # --token x
        r'"([\w.-]+)"\s*:\s*"(?!\$[A-Z({])((?:[^"\\\n]|\\.)+)"',  # JSON
        rf"""(?m)^[ \t]*([\w.-]+)(?:: +| += +)(?:{_QUOTED}|([^\s'"$`(){{}}\[\]|>]+))[ \t\r]*$""",  # YAML, INI
    )
)
# In these, the place says what a name would: the user's part of a URL, and an HTTP header.
_CREDENTIALS = re.compile(
    r"://[^\s:/@]*:([^\s/@$][^\s/'\"]*)@|https?://([\w-]{20,})@"
    r"|Authorization: *(?:Bearer|Basic|token) +([\w.~+/=-]+)"
)
_LABELS = (("name", "value"), ("Name", "Value"), ("Key", "Value"))


def is_secret(name: str, value: Any) -> bool:
    """An ARN or a path only says where a secret is kept."""
    return isinstance(value, str) and _says_secret(name) and _may_be_secret(value)


@lru_cache(maxsize=4096)  # Each pass of a run asks about the same names.
def _says_secret(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_SAYS_SECRET.search(words)) and not _IS_ABOUT_ONE.search(words)


def _may_be_secret(text: str) -> bool:
    return not _NO_SECRET.fullmatch(text.strip()) or bool(_RANDOM_KEY.fullmatch(text))


def named_secrets(value: Any) -> frozenset[str]:
    """Anywhere in a request or a job, the text of its scripts and URLs included."""
    found = {item for name, item in variables(value) if is_secret(name, item)}
    for text in (leaf for leaf in leaves(value) if isinstance(leaf, str)):
        found |= _secrets_in_text(text)
    return frozenset(found)


@lru_cache(maxsize=4096)  # It also asks about the same texts.
def _secrets_in_text(text: str) -> frozenset[str]:
    pairs = (pair for pattern in _PAIRS_IN_TEXT for pair in pattern.findall(text))
    assigned = ((name, "".join(spellings)) for name, *spellings in pairs)
    found = frozenset(item for name, item in assigned if is_secret(name, item))
    return found.union(filter(_may_be_secret, map("".join, _CREDENTIALS.findall(text))))


def variables(value: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its value: of an environment variable, a map's entry, or a command's option."""
    if isinstance(value, dict):
        pairs = ((value.get(label), value.get(key)) for label, key in _LABELS)
        yield from ((name, item) for name, item in pairs if isinstance(name, str))
        for key, item in value.items():
            yield from variables(item) if isinstance(item, dict | list) else [(key, item)]
    elif isinstance(value, list):
        for option, item in pairwise(value):
            if re.fullmatch(r"--[\w-]+", str(option)) and not re.fullmatch(r"--.*|-\w", str(item)):
                yield option, item
        for item in value:
            yield from variables(item)
