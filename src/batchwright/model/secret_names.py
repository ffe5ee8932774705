"""Finds the values whose names say that they are secrets, such as that of DB_PASSWORD."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from batchwright.model.values import leaves

# The patterns are compiled on first use, since a plan with no changes needs none of them.
_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
# These match a name's words, in lower case and joined by spaces.
_SAYS_SECRET = (
    r"(password|passwd|passphrase|secret|credential)s?\b|token\b|\b(pass|pwd)$"
    r"|\b(db|database|mysql|pg|redis|smtp|ftp|admin|root|user) ?(pass|pwd|pw)\b"
    r"|(api|access|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|ssh) ?key\b"
)
_IS_ABOUT_ONE = (
    r"\b(arn|id|name|file|path|dir|url|uri|endpoint|host|parameter|param|prefix|region|header|type|mode"
    r"|provider|source|version|ttl|expiry|timeout|seconds|days|length|size|limit|count|enabled"
    r"|stdin|location|bucket|manager|backend)$|^(no|use|ask) "
    r"|\b(max|min|num|pad|eos|bos|unk|sep|cls) token$|\b(two|first|second|single|multi) pass$"
)
_NO_SECRET = (
    # These say where one is kept.
    r"(?s)arn:\S+|(s3|gs|file|ssm|secretsmanager):/\S+|(~|\.\.?|\$[A-Z_]+|\$\{\w+\})?(/[\w.@-]+)+/?"
    r"|[\w./-]+\.(json|pem|p12|key|txt|ya?ml|ini|cfg|conf|env)"
    # These are filled in when the work starts.
    r"|\$\$?([.\[]\S*)?|\{%.*%\}|States\.\w+\(.*\)|Ref::\S+|\$\(\w+\)|\$\{\w+\}|\$\{\{ \S+ \}\}|<[\w.-]+>"
    r"|(?i:true|false|yes|no|on|off|none|null)|[0-9]{,2}"
)
# One base64 key in 64 begins with a slash, as a path does.
_RANDOM_KEY = r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9/]{32,}"
# Most things that are called a key are no secret. Their names say so, or their values look like words.
_IS_ANOTHER_KEY = (
    r"(^|\b(cache|partition|sort|hash|range|primary|foreign|idempotency|object|s|input|output|sample"
    r"|public|kms) )key$"
)
_A_TOKEN = r"[\w+/=.-]{20,}"
_SIGN_OF_A_KEY = r"^((sk|rk|gsk|hf|gh[a-z]|xox[a-z]|key)[-_]|AIza|SG\.)|=$"
# Words change case or turn to digits seldom, and random text at almost every other character.
_A_TURN = r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])"
_LEAST_TURNS = 9
_QUOTED = r"""'([^'\n]+)'|"([^"$`\n]+)\""""
# Each finds a name, and its value in one of the other groups.
_PAIRS_IN_TEXT = (
    rf"""(?<![\w-])([\w-]+)=(?:{_QUOTED}|([^\s'"$`;&(){{}}]+))""",  # TOKEN=x
    r"""\A(--[\w-]+)=([^\s'"$]\S*)\Z""",  # an argument of its own, which no shell splits
    rf"""(?<![\w-])(--[\w-]+) +(?!-)(?:{_QUOTED}|([^\s'"$`;&(){{}}|<>\\]{{4,}}))""",  # --token x
    r'"([\w.-]+)"\s*:\s*"(?!\$[A-Z({])((?:[^"\\\n]|\\.)+)"',  # JSON
    rf"""(?m)^[ \t]*([\w.-]+)(?:: +| += +)(?:{_QUOTED}|([^\s'"$`(){{}}\[\]|>]+))[ \t\r]*$""",  # YAML, INI
)
# In these, the place says what a name would: the user's part of a URL, and an HTTP header.
_CREDENTIALS = (
    r"://[^\s:/@]*:([^\s/@$][^\s/'\"]*)@|https?://([\w-]{20,})@"
    r"|Authorization: *(?:Bearer|Basic|token) +([\w.~+/=-]+)"
)
_JOINS_A_PAIR = re.compile('[=" ]|://')  # Without one of these, a text matches none of the above.
_OPTION = r"--[\w-]+"
_NO_VALUE = r"--.*|-\w"
_LABELS = (("name", "value"), ("Name", "Value"), ("Key", "Value"))


def is_secret(name: str, value: Any) -> bool:
    """An ARN or a path only says where a secret is kept."""
    if not isinstance(value, str):
        return False
    if _says_secret(name):
        return _may_be_secret(value)
    return name.endswith(("KEY", "Key", "key")) and _is_a_vendor_s_key(name, value)


def _is_a_vendor_s_key(name: str, value: str) -> bool:
    if not re.fullmatch(_A_TOKEN, value) or re.search(_IS_ANOTHER_KEY, _words(name)):
        return False
    turns = len(re.findall(_A_TURN, value))
    is_random = turns >= max(_LEAST_TURNS, len(value) / 5)
    return (is_random or bool(turns > 2 and re.search(_SIGN_OF_A_KEY, value))) and _may_be_secret(value)


def _words(name: str) -> str:
    return " ".join(re.findall(_WORD, name)).lower()


@lru_cache(maxsize=1024)
def _says_secret(name: str) -> bool:
    words = _words(name)
    return bool(re.search(_SAYS_SECRET, words)) and not re.search(_IS_ABOUT_ONE, words)


def _may_be_secret(text: str) -> bool:
    return not re.fullmatch(_NO_SECRET, text.strip()) or bool(re.fullmatch(_RANDOM_KEY, text))


def named_secrets(value: Any) -> frozenset[str]:
    """Anywhere in a request or a job, the text of its scripts and URLs included."""
    found = {item for name, item in variables(value) if is_secret(name, item)}
    texts = {leaf for leaf in leaves(value) if isinstance(leaf, str) and _JOINS_A_PAIR.search(leaf)}
    return frozenset(found.union(*map(_secrets_in_text, texts)))


@lru_cache(maxsize=1024)  # The resources of a stack share most of their texts.
def _secrets_in_text(text: str) -> frozenset[str]:
    pairs = (pair for pattern in _PAIRS_IN_TEXT for pair in re.findall(pattern, text))
    assigned = ((name, "".join(spellings)) for name, *spellings in pairs)
    credentials = filter(_may_be_secret, map("".join, re.findall(_CREDENTIALS, text)))
    return frozenset([*(item for name, item in assigned if is_secret(name, item)), *credentials])


def variables(value: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its value: of an environment variable, a map's entry, or a command's option."""
    pending = [value]
    for holder in pending:
        if isinstance(holder, dict):
            for label, key in _LABELS:
                if isinstance(holder.get(label), str):
                    yield holder[label], holder.get(key)
            for key, item in holder.items():
                if isinstance(item, dict | list):
                    pending.append(item)
                else:
                    yield key, item
        elif isinstance(holder, list):
            for option, item in pairwise(holder):
                if (
                    isinstance(option, str)
                    and option.startswith("--")
                    and re.fullmatch(_OPTION, option)
                    and not re.fullmatch(_NO_VALUE, str(item))
                ):
                    yield option, item
            pending += holder
