"""What a Terraform state or a Pulumi export says that it manages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from batchwright.foreign.dialects import other_types
from batchwright.foreign.dialects.argument_table import PULUMI_AWS_TYPES, TERRAFORM_TYPES
from batchwright.foreign.dialects.arguments import PULUMI, TERRAFORM, Dialect
from batchwright.foreign.pulumi.export import parse_export
from batchwright.foreign.terraform.state import parse_state
from batchwright.kinds.registry import KINDS
from batchwright.model.found import Found, home_of
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, Path, Unknown, leaves, map_leaves, name_in
from batchwright.operations.importing.found import ALL_TAGS, SECRET, drop_if_too_deep
from batchwright.parsing.marked import Marked

Tool = Literal["terraform", "pulumi"]

_KINDS = {
    **{f"aws_batch_{name}": kind for kind, name in TERRAFORM_TYPES.items()},
    **{token: kind for kind, token in PULUMI_AWS_TYPES.items()},
    **other_types.OTHER_TYPES,
}
_WITH_DEFAULT_TAGS = ("tags_all", "tagsAll")
_DISTINCTIVE = 8  # characters, from which another resource's secret is looked for everywhere


@dataclass
class Records:
    tool: Tool
    found: list[Found] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)  # of every resource of our kinds, usable or not
    secrets: set[str] = field(default_factory=set)
    notes: list[Problem] = field(default_factory=list)


def read_records(tool: Tool, text: str, place: str) -> Records:
    records = Records(tool)
    if tool == "terraform":
        state = parse_state(text, place)
        _add_secrets(records, state.outputs.values())
        _add_secrets(records, (instance.attributes for instance in state.instances.values()))
        for instance in state.instances.values():
            if instance.mode == "managed":
                _add(records, TERRAFORM, instance.type, instance.address, instance.attributes)
    else:
        for resource in parse_export(text, place).resources:
            paths = resource.outputs.secret_paths | resource.inputs.secret_paths
            attributes = Marked({"id": resource.id, **resource.inputs.value, **resource.outputs.value}, paths)
            _add_secrets(records, [attributes])
            if not resource.external:
                _add(records, PULUMI, resource.type, resource.urn, attributes)
    _fill_in_arns(records)
    return records


def _fill_in_arns(records: Records) -> None:
    """A create that failed half way records no ARN, so it is taken to be beside the others."""
    homes = {(found.arn.split(":")[1], *home_of(found.arn)) for found in records.found if ":" in found.arn}
    for found in [found for found in records.found if not found.arn]:
        if len(homes) == 1:
            found.arn = KINDS[found.kind].arn(*next(iter(homes)), found.name)
        else:
            records.found.remove(found)
            records.notes.append(Problem("Left out: its ARN is not recorded", place=found.origins[0]))


def _add_secrets(records: Records, values: Iterable[Marked]) -> None:
    for marked in values:
        paths = frozenset(
            path for path in marked.secret_paths if not path or path[0] not in _WITH_DEFAULT_TAGS
        )
        records.secrets |= {text for text in Marked(marked.value, paths).secrets if len(text) >= _DISTINCTIVE}


def _add(records: Records, dialect: Dialect, type_name: str, origin: str, attributes: Marked) -> None:
    if type_name.startswith("batchwright"):
        records.notes.append(Problem("Left out: Batchwright's provider manages it", place=origin))
        return
    kind = _KINDS.get(type_name)
    if kind is None:
        return
    records.origins.append(origin)
    values = _with_secrets_blanked(attributes) if isinstance(attributes.value, dict) else {}
    is_batch = type_name not in other_types.OTHER_TYPES
    given = dialect.read(kind, values) if is_batch else other_types.read(kind, values)
    arn = values.get("arn") or ""
    if not isinstance(given.name, str) or not isinstance(arn, str):
        records.notes.append(Problem("Left out: its name is secret, or is not recorded", place=origin))
        return
    found = Found(kind, given.name, arn, given.request, _tags(values), origins=[origin])
    found.notes = [Problem(warning.cause, warning.remedy, str(found.address)) for warning in given.warnings]
    if given.errors:
        found.fault = f"its recorded attributes cannot be read: {given.errors[0].cause}"
    drop_if_too_deep(found)
    if attributes.secret_paths:  # an argument that could not be read may hold one of them
        marked = {**found.request, "tags": found.tags}
        found.marked = map_leaves(marked, lambda leaf: SECRET if isinstance(leaf, Unknown) else leaf)
    found.number = _number(values, "revision", "latest_version", "latestVersion")
    if kind is Kind.LAUNCH_TEMPLATE:
        found.default_version = _number(values, "default_version", "defaultVersion")
        found.aliases.add(name_in(found.arn))
    records.found.append(found)


def _number(values: Json, *keys: str) -> int:
    return next((int(values[key]) for key in keys if isinstance(values.get(key), int | float)), 0)


def _tags(values: Json) -> Any:
    """With the provider's default tags. Pulumi may mark all of those secret, and the resource's own not."""
    own, merged = values.get("tags"), values.get("tags_all", values.get("tagsAll"))
    tags = dict(merged) if isinstance(merged, dict) else {}
    if isinstance(own, Unknown):
        tags = dict.fromkeys(tags, SECRET)
    if isinstance(own, Unknown) or isinstance(merged, Unknown):
        tags[ALL_TAGS] = SECRET
    tags |= own if isinstance(own, dict) else {}
    return {key: text for key, text in tags.items() if text is not None}


def _with_secrets_blanked(attributes: Marked) -> Json:
    """So that no later step, and no message, can meet one."""
    values: Json = attributes.value
    for path in attributes.secret_paths:
        values = _blanked(values, path, path[0] if path else "")
    return values if isinstance(values, dict) else {}


def _blanked(value: Any, path: Path, attribute: str | int) -> Any:
    if path and isinstance(value, dict):
        return (
            {**value, path[0]: _blanked(value[path[0]], path[1:], attribute)} if path[0] in value else value
        )
    if path and isinstance(value, list) and isinstance(path[0], int) and path[0] < len(value):
        return [_blanked(item, path[1:], attribute) if i == path[0] else item for i, item in enumerate(value)]
    if attribute in ("tags", *_WITH_DEFAULT_TAGS) and isinstance(value, dict):
        return dict.fromkeys(value, SECRET)
    return SECRET if any(leaf not in (None, "") for leaf in leaves(value)) else value
