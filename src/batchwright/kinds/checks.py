"""Rules for every kind: names and tags."""

import re
from collections.abc import Mapping

from batchwright.kinds.identifiers import PLACEHOLDER_REMEDY, has_placeholder_word, has_template_syntax
from batchwright.kinds.registry import KINDS
from batchwright.model.fields import Field
from batchwright.model.values import Kind

_BATCH_NAME = (re.compile(r"[A-Za-z0-9_-]{1,128}"), "1 to 128 letters, digits, hyphens and underscores")
_NAMES = {
    Kind.LAUNCH_TEMPLATE: (
        re.compile(r"[A-Za-z0-9().\-/_]{3,128}"),
        "3 to 128 letters, digits and ( ) . - / _",
    ),
    Kind.STATE_MACHINE: (
        re.compile(r"""[^\s<>{}\[\]?*"#%\\^|~`$&,;:/\x00-\x1f\x7f-\x9f]{1,80}"""),
        "1 to 80 letters, digits, hyphens and underscores",
    ),
}

_MOST_TAGS = 50
_OWN_TAGS = {Kind.JOB_DEFINITION: 4, Kind.COMPUTE_ENVIRONMENT: 7}
_SAFE_TAG = re.compile(r"[\w\s+=.:/@-]*")


def check_name(request: Field, kind: Kind) -> None:
    """(JD14, CE4, JQ1, LT1, SF13)"""
    name = request[KINDS[kind].name_field]
    pattern, allowed = _NAMES.get(kind, _BATCH_NAME)
    if has_template_syntax(name.value):
        name.error(f"the name {name.value!r} holds an unfilled placeholder", PLACEHOLDER_REMEDY)
    elif isinstance(name.value, str) and not pattern.fullmatch(name.value):
        name.error(f"{name.value!r} is not a valid {KINDS[kind].noun} name", f"Use {allowed}.")
    elif has_placeholder_word(name.value):
        name.warn(f"the name {name.value!r} looks like an unfilled placeholder", PLACEHOLDER_REMEDY)


def check_tags(tags: Field, kind: Kind) -> None:
    """(JD12)"""
    if not isinstance(tags.value, Mapping):
        return
    own = _OWN_TAGS.get(kind, 3)
    if len(tags.value) > _MOST_TAGS - own:
        cause = (
            f"there are {len(tags.value)} tags with the stack's; AWS allows 50, and Batchwright needs {own}"
        )
        tags.error(cause, f"Keep at most {_MOST_TAGS - own}.")
    for key, value in tags.value.items():
        text = value if isinstance(value, str) else ""
        if key.lower().startswith(("aws:", "batchwright:")):
            tags[key].error(f"the tag {key!r} has a reserved prefix", "Remove or rename it.")
        elif not 1 <= len(key) <= 128:
            tags[key].error(f"a tag's key has {len(key)} characters", "Use 1 to 128.")
        elif len(text) > 256:
            tags[key].error(f"the tag {key!r} has a value of {len(text)} characters", "Use at most 256.")
        elif kind is not Kind.LAUNCH_TEMPLATE and not _SAFE_TAG.fullmatch(key + text):
            cause = f"the tag {key!r} has characters that AWS may refuse"
            tags[key].warn(cause, "Use letters, digits, spaces and + - = . _ : / @.")
