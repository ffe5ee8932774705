"""Rules for every kind: names, tags, and placeholders that were never filled in."""

import re
from collections.abc import Mapping
from typing import Any

from batchwright.resources.checks.fields import Field
from batchwright.resources.kinds import KINDS
from batchwright.resources.values import Deferred, Kind, Path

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

_PLACEHOLDER = re.compile(
    r"\$\{|\{\{|\$\(|\$[A-Z_]{2}|<[^<>]+>|\[[A-Za-z_][\w -]*\]|\{[A-Za-z_][\w-]*\}|%[A-Z_]{2,}%"
    r"|REPLACE[_-]?(WITH|ME)|CHANGE[_-]?ME|\bYOUR[_-]|\b(AWS_)?ACCOUNT[_-]ID\b|^(TODO|TBD)$"
    r"|^[a-z]+-[xX]{5,}$|\b[xX]{12}\b"
)
_NOT_IN_IMAGE = re.compile(r"[^A-Za-z0-9_:./#@\[\]-]")
_IDENTIFIERS = {
    *("image", "imageId", "imageIdOverride", "ImageId", "subnets", "SubnetId", "ec2KeyPair", "KeyName"),
    *("securityGroupIds", "securityGroups", "SecurityGroupIds", "Groups", "KmsKeyId", "kmsKeyId"),
    *("serviceRole", "instanceRole", "spotIamFleetRole", "computeEnvironment", "serviceEnvironment"),
    *("launchTemplateId", "launchTemplateName", "valueFrom", "credentialsParameter", "consumableResource"),
    *("fileSystemId", "accessPointId", "awslogs-region", "awslogs-group"),
}
# The job's own text, where `${HOME}` means what it says.
_FREE_TEXT = {
    *("command", "args", "environment", "env", "parameters", "resourceRequirements"),
    *("tags", "metadata", "definition"),
}
PLACEHOLDER_REMEDY = "Fill it in, or use an expression such as ${{ vars.NAME }}."


def has_placeholder(value: Any) -> bool:
    if isinstance(value, Deferred):
        return any(map(has_placeholder, value.parts))
    return isinstance(value, str) and _PLACEHOLDER.search(value) is not None


def check_name(request: Field, kind: Kind) -> None:
    """(JD14, CE4, JQ1, LT1, SF13)"""
    name = request[KINDS[kind].name_field]
    pattern, allowed = _NAMES.get(kind, _BATCH_NAME)
    if has_placeholder(name.value):
        name.error(f"the name {name.value!r} holds an unfilled placeholder", PLACEHOLDER_REMEDY)
    elif isinstance(name.value, str) and not pattern.fullmatch(name.value):
        name.error(f"{name.value!r} is not a valid {KINDS[kind].noun} name", f"Use {allowed}.")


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


def check_placeholders(request: Field) -> None:
    def visit(value: Any, path: Path, name: str) -> None:
        if type(value) is dict:
            for key, item in value.items():
                if key not in _FREE_TEXT:
                    visit(item, (*path, key), key)
        elif type(value) is list:
            for index, item in enumerate(value):
                visit(item, (*path, index), name)
        elif name in _IDENTIFIERS or name.endswith("Arn"):
            if has_placeholder(value):
                cause = f"{name} holds an unfilled placeholder: {str(value)!r}"
                request.at(path).error(cause, PLACEHOLDER_REMEDY)
            elif (
                type(value) is str
                and name not in ("ec2KeyPair", "KeyName")
                and value != "".join(value.split())
            ):
                request.at(path).error(f"{name} holds white space: {value!r}", "Remove it.")
            elif name == "image" and type(value) is str and (odd := _NOT_IN_IMAGE.search(value)):
                cause = f"the image {value!r} holds the character U+{ord(odd[0]):04X}"
                request.at(path).error(cause, "Use letters, digits and - _ : . / # @.")

    visit(request.value, (), "")
