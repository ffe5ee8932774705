"""The rules that need no account: those for every kind, and each kind's own.

A rule gives an error only where AWS is known to refuse the request, or where a value cannot name anything.
Whatever rests on a guess gives a warning.
"""

import re
from collections.abc import Iterator, Mapping

from batchwright.kinds.identifiers import (
    PLACEHOLDER_REMEDY,
    check_identifiers,
    has_template_syntax,
    looks_unfilled,
)
from batchwright.kinds.job_queue.fit import misfit_among
from batchwright.kinds.registry import KINDS
from batchwright.model.demand import demand_of
from batchwright.model.desired import Resource
from batchwright.model.fields import Field, Objection, Siblings
from batchwright.model.tags import MOST
from batchwright.model.values import Address, Kind, references

_SAFE_TAG = re.compile(r"[\w\s+=.:/@-]*")


def check_resource(resource: Resource) -> list[Objection]:
    """Rules skip whatever is `Unknown` or `Deferred`. A tag's path is `("tags", key)`."""
    found: list[Objection] = []
    kind, request = resource.address.kind, Field(resource.request, (), found)
    _check_name(request, kind)
    _check_tags(Field(resource.tags, ("tags",), found), kind)
    check_identifiers(request, KINDS[kind].name_field)
    KINDS[kind].in_file.check(request)
    return found


def check_together(resources: Mapping[Address, Resource]) -> Iterator[tuple[Address, Objection]]:
    siblings = Siblings.of(resources)
    for address, resource in resources.items():
        found: list[Objection] = []
        KINDS[address.kind].in_file.check_among(Field(resource.request, (), found), siblings)
        _check_canary(resource, siblings, Field(None, ("lifecycle", "canary"), found))
        yield from ((address, objection) for objection in found)


def _check_canary(resource: Resource, siblings: Siblings, field: Field) -> None:
    canary = resource.lifecycle.canary_definition
    if canary and resource.request.get("type") == "UNMANAGED":
        field.warn(
            "a canary waits until you give the new environment instances", "Do so within its time-out."
        )
    for ref in references(canary):
        job = siblings.get(ref.address)
        if job and (why := misfit_among(demand_of(job.request), [resource])):
            field.warn(f"the canary {job.address.key} can never start: {why.cause}", why.remedy)


def _check_name(request: Field, kind: Kind) -> None:
    """(JD14, CE4, JQ1, LT1, SF13)"""
    name = request[KINDS[kind].name_field]
    pattern, allowed = KINDS[kind].in_file.name_rule
    if has_template_syntax(name.value):
        name.error(f"the name {name.value!r} holds an unfilled placeholder", PLACEHOLDER_REMEDY)
    elif isinstance(name.value, str) and not pattern.fullmatch(name.value):
        name.error(f"{name.value!r} is not a valid {KINDS[kind].noun} name", f"Use {allowed}.")
    elif looks_unfilled(name.value):
        name.warn(f"the name {name.value!r} looks like an unfilled placeholder", PLACEHOLDER_REMEDY)


def _check_tags(tags: Field, kind: Kind) -> None:
    """(JD12)"""
    if not isinstance(tags.value, Mapping):
        return
    own = KINDS[kind].own_tags
    if len(tags.value) > MOST - own:
        cause = (
            f"there are {len(tags.value)} tags with the stack's; AWS allows 50, and Batchwright needs {own}"
        )
        tags.error(cause, f"Keep at most {MOST - own}.")
    for key, value in tags.value.items():
        text = value if isinstance(value, str) else ""
        if key.lower().startswith(("aws:", "batchwright:")):
            tags[key].error(f"the tag {key!r} has a reserved prefix", "Remove or rename it.")
        elif not 1 <= len(key) <= 128:
            tags[key].error(f"a tag's key has {len(key)} characters", "Use 1 to 128.")
        elif len(text) > 256:
            tags[key].error(f"the tag {key!r} has a value of {len(text)} characters", "Use at most 256.")
        elif not KINDS[kind].tagging.takes_any_text and not _SAFE_TAG.fullmatch(key + text):
            cause = f"the tag {key!r} has characters that AWS may refuse"
            tags[key].warn(cause, "Use letters, digits, spaces and + - = . _ : / @.")
