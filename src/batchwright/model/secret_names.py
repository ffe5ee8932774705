"""Finds the values whose names say that they are secrets, such as that of DB_PASSWORD."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from batchwright.model.values import leaves

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These match a name's words, in lower case and joined by spaces.
_SAYS_SECRET = re.compile(
    r"(password|passwd|passphrase|secret|token|credentials?)\b|\b(pass|pwd)$"
    r"|(api|access|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|ssh) ?key\b"
)
_IS_ABOUT_ONE = re.compile(
    r"\b(arn|id|name|file|path|dir|url|uri|endpoint|host|parameter|param|prefix|region|header|type|mode"
    r"|provider|source|version|ttl|expiry|timeout|seconds|days|length|size|limit|count|enabled)$"
)
_NO_SECRET = re.compile(
    r"arn:\S+|(s3|file)://\S+|(~|\.\.?)?(/[\w.@-]+)+/?"  # where one is kept
    r"|\$\$?([.\[]\S*)?|\{%.*%\}|Ref::\S+|\$\(\w+\)|\$\{\w+\}|<[\w.-]+>"  # filled in when the work starts
    r"|(?i:true|false|yes|no|on|off|none|null)|[0-9]{,2}",
    re.DOTALL,
)
# One base64 key in 64 begins with a slash, as a path does.
_RANDOM_KEY = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9/]{32,}")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+)=(?:'([^'\n]+)'|"([^"$`\n]+)"|([^\s'"$`;&(){}]+))""")
_PASSWORD_IN_A_URL = re.compile(r"://[^\s:/@]*:([^\s/@$]+)@")
_LABELS = (("name", "value"), ("Name", "Value"), ("Key", "Value"))


def is_secret(name: str, value: Any) -> bool:
    """An ARN or a path only says where a secret is kept."""
    if not isinstance(value, str):
        return False
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_SAYS_SECRET.search(words)) and not _IS_ABOUT_ONE.search(words) and _may_be_secret(value)


def _may_be_secret(text: str) -> bool:
    return not _NO_SECRET.fullmatch(text.strip()) or bool(_RANDOM_KEY.fullmatch(text))


def named_secrets(value: Any) -> frozenset[str]:
    """Anywhere in a request or a job, the text of its scripts and URLs included."""
    found = {item for name, item in variables(value) if is_secret(name, item)}
    for text in (leaf for leaf in leaves(value) if isinstance(leaf, str)):
        assigned = ((name, "".join(spellings)) for name, *spellings in _ASSIGNMENT.findall(text))
        found.update(item for name, item in assigned if is_secret(name, item))
        found.update(filter(_may_be_secret, _PASSWORD_IN_A_URL.findall(text)))
    return frozenset(found)


def variables(value: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its value: of an environment variable, a map's entry, or a command's option."""
    if isinstance(value, dict):
        pairs = ((value.get(label), value.get(key)) for label, key in _LABELS)
        yield from ((name, item) for name, item in pairs if isinstance(name, str))
        for key, item in value.items():
            yield from variables(item) if isinstance(item, dict | list) else [(key, item)]
    elif isinstance(value, list):
        for option, item in pairwise(value):
            if re.fullmatch(r"--[\w-]+", str(option)) and not str(item).startswith("--"):
                yield option, item
        for item in value:
            yield from variables(item)
