"""Rules for the fields that name something: ARNs, ids and images; and for placeholders left in any field.

`${ACCOUNT}` cannot be a part of any name, so it is an error. `REPLACE_ME` can, so it is only a warning,
unless the field has a fixed form that the value breaks, as a subnet's id and an image's repository have.
"""

import re
from typing import Any

from batchwright.model.compare import DOCUMENTS
from batchwright.model.fields import Field
from batchwright.model.values import Deferred, Path

PLACEHOLDER_REMEDY = "Fill it in, or use an expression such as ${{ vars.NAME }}."

_LONGEST_NAME = 4096  # an ARN has at most 2,048 characters
_TEMPLATE_SYNTAX = re.compile(
    r"\$\{|\{\{|\$\(|\$[A-Z_]{2}|<[^<>]+>|\[[A-Za-z_][\w -]*\]|\{[A-Za-z_][\w-]*\}|%[A-Z_]{2,}%"
)
_PLACEHOLDER_WORDS = re.compile(
    r"(?<![A-Za-z])(REPLACE|INSERT|YOUR)[_-]|(?<![A-Za-z])(REPLACE(WITH|ME)|PLACEHOLDER|TODO|TBD|FIXME)(?![A-Za-z])"
    r"|(?i:(?<![a-z])(change|replace|fill)[_-]?me(?![a-z])|^placeholder$)|\b__[A-Z][A-Z_]*__\b|@[A-Z_]{2,}@"
    r"|^[a-z]+-[xX]{5,}$|\b[xX]{12}\b"
    # ACCOUNT_ID is a fair name for a secret. It is suspect where the account or the region belongs.
    r"|^arn:[^:]*:[^:]*:([^:]*:)?[A-Z][A-Z_-]+:|^(AWS_)?ACCOUNT[_-]ID\b|\.dkr\.ecr\.[A-Z]"
)
# These forms are suspect in any field that nothing expands. Kubernetes does expand `$(NAME)`.
_LEFTOVER = re.compile(
    r"\$\{[\w.:-]+\}|\$[A-Z_]{2}|\{\{ *\w[\w. |-]*\}\}|<[\w -]+>"
    r"|\b__(?!pycache__)[A-Za-z][\w-]{0,99}?__\b(?!\.py)"
)
_NOT_IN_IMAGE = re.compile(r"[^A-Za-z0-9_:./#@\[\]-]")
_UNFILLED_TAG = re.compile(r":([A-Z]+_)*(TAG|VERSION|SHA)$")

_ARN = re.compile(r"arn:[a-z-]+:[a-z0-9-]+:[a-z0-9-]*:([0-9]*|aws):.+")
_FORMS = {
    name: re.compile(f"{prefix}-[0-9a-f]+")
    for prefix, names in {
        "subnet": ("subnets", "SubnetId"),
        "sg": ("securityGroupIds", "securityGroups", "SecurityGroupIds", "Groups"),
        "lt": ("launchTemplateId",),
        "fs": ("fileSystemId",),
        "fsap": ("accessPointId",),
    }.items()
    for name in names
} | dict.fromkeys(("imageId", "imageIdOverride", "ImageId"), re.compile("ami-[0-9a-f]+|resolve:ssm:.+"))
_KEY_PAIRS = ("ec2KeyPair", "KeyName")  # their names may hold any ASCII character
_PASSED_ON = ("valueFrom", "credentialsParameter", "awslogs-region", "awslogs-group")  # to ECS
_IDENTIFIERS = {
    *(*_FORMS, *_KEY_PAIRS, *_PASSED_ON, "image", "KmsKeyId", "kmsKeyId", "launchTemplateName"),
    *("serviceRole", "instanceRole", "spotIamFleetRole"),
    *("computeEnvironment", "serviceEnvironment", "consumableResource"),
}
# The job's own text, where `${HOME}` means what it says.
_FREE_TEXT = {
    *("command", "args", "environment", "env", "parameters", "resourceRequirements"),
    *("tags", "capacityTags", "metadata", *DOCUMENTS),
    *("UserData", "InputTransformer", "Description", "VersionDescription", "versionDescription", "reason"),
}


def has_template_syntax(value: Any) -> bool:
    """Characters that no name in AWS holds, such as those of `${ACCOUNT}` or `<account>`."""
    return _matches(_TEMPLATE_SYNTAX, value)


def has_placeholder_word(value: Any) -> bool:
    """Only a guess: something may really be called `REPLACE_ME`."""
    return _matches(_PLACEHOLDER_WORDS, value)


def looks_unfilled(value: Any) -> bool:
    """Enough for a warning, and never for an error."""
    return has_placeholder_word(value) or _matches(_LEFTOVER, value)


def _matches(pattern: re.Pattern[str], value: Any) -> bool:
    parts = value.parts if isinstance(value, Deferred) else (value,)
    return any(isinstance(part, str) and pattern.search(part) for part in parts)


def check_identifiers(request: Field, name_field: str) -> None:
    """The resource's own name has rules of its own."""

    def visit(value: Any, path: Path, name: str) -> None:
        if type(value) is dict:
            for key, item in value.items():
                if key not in _FREE_TEXT and (path or key != name_field):
                    visit(item, (*path, key), key)
        elif type(value) is list:
            for index, item in enumerate(value):
                visit(item, (*path, index), name)
        elif name in _IDENTIFIERS or name.endswith("Arn"):
            _check_identifier(request.at(path), name, value)
        # Other log drivers than awslogs have templates of their own.
        elif looks_unfilled(value) and ("options" not in path or name == "awslogs-stream-prefix"):
            _warn_of_placeholder(request.at(path), name, value)

    visit(request.value, (), "")


def _check_identifier(place: Field, name: str, value: Any) -> None:
    text = value if type(value) is str else ""
    if len(text) > _LONGEST_NAME:
        place.error(f"{name} has {len(text):,} characters, which is too long for a name", "Check its quotes.")
    elif _is_certainly_unfilled(name, value):
        place.error(f"{name} holds an unfilled placeholder: {str(value)!r}", PLACEHOLDER_REMEDY)
    elif text != "".join(text.split()) and name not in _KEY_PAIRS:
        if name in _PASSED_ON:
            place.warn(f"{name} holds white space: {text!r}", "Remove it, unless the name really has it.")
        else:
            place.error(f"{name} holds white space: {text!r}", "Remove it.")
    elif name == "image" and (odd := _NOT_IN_IMAGE.search(text)):
        cause = f"the image {text!r} holds the character U+{ord(odd[0]):04X}"
        place.error(cause, "Use letters, digits and - _ : . / # @.")
    elif looks_unfilled(value) or has_template_syntax(value) or _has_unfilled_tag(name, text):
        _warn_of_placeholder(place, name, value)
    elif name == "image" and _has_capitals_in_repository(text):
        cause = f"the image {text!r} cannot be pulled, because a repository's name is in lower case"
        place.warn(cause, "Correct it, or fill it in if it is a placeholder.")


def _warn_of_placeholder(place: Field, name: str, value: Any) -> None:
    place.warn(f"{name} looks like an unfilled placeholder: {str(value)!r}", PLACEHOLDER_REMEDY)


def _is_certainly_unfilled(name: str, value: Any) -> bool:
    if name in _KEY_PAIRS:
        return False
    if name == "valueFrom" and type(value) is str and ":secretsmanager:" in value:
        value = ":".join(value.split(":")[:7])  # a JSON key follows, which may hold anything
    if has_template_syntax(value):
        return True
    if type(value) is not str or not has_placeholder_word(value):
        return False
    if name == "image":
        return _has_capitals_in_repository(value)
    form = _ARN if name.endswith("Arn") or value.startswith("arn:") else _FORMS.get(name)
    return form is not None and not form.fullmatch(value)


def _has_unfilled_tag(name: str, text: str) -> bool:
    return name == "image" and _UNFILLED_TAG.search(text) is not None


def _has_capitals_in_repository(image: str) -> bool:
    """Docker allows them only in the registry's host and in the tag."""
    first, slash, rest = image.partition("/")
    path = rest if slash and ("." in first or ":" in first) else image
    return any(character.isupper() for character in re.split("[:@]", path)[0])
