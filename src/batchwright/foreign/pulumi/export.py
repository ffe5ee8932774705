"""The output of `pulumi stack export`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Path, Unknown
from batchwright.parsing.marked import Marked, load_json

ENCRYPTED = Unknown("(an encrypted secret)")  # stands for a secret exported without --show-secrets

_SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
_REMEDY = "Give the output of `pulumi stack export --show-secrets`."


@dataclass(frozen=True)
class ExportedResource:
    urn: str
    type: str
    id: str | None
    external: bool  # read by the program, not managed by it
    inputs: Marked
    outputs: Marked


@dataclass(frozen=True)
class StackExport:
    outputs: Mapping[str, Marked]
    resources: tuple[ExportedResource, ...]  # old copies that await deletion are left out


def parse_export(text: str, place: str) -> StackExport:
    document = load_json(text, place, _REMEDY)
    try:
        # A self-managed backend's own file holds the same deployment as its latest checkpoint.
        deployment = document["checkpoint"]["latest"] if "checkpoint" in document else document["deployment"]
        entries = deployment.get("resources") or []
        resources = tuple(_resource(entry) for entry in entries if not entry.get("delete"))
        stacks = [resource.outputs for resource in resources if resource.type == "pulumi:pulumi:Stack"]
        return StackExport({name: stack.child(name) for stack in stacks for name in stack.value}, resources)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise BatchwrightError("this is not a Pulumi stack export", _REMEDY, place) from None


def reveal(properties: Json) -> Marked:
    """Properties with their secrets unwrapped and marked, and without Pulumi's own `__` keys."""
    paths: set[Path] = set()

    def unwrap(value: Any, path: Path) -> Any:
        if isinstance(value, list):
            return [unwrap(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if value.get(_SIGNATURE_KEY) == _SECRET_SIGNATURE:
            paths.add(path)
            return unwrap(json.loads(value["plaintext"]), path) if "plaintext" in value else ENCRYPTED
        return {key: unwrap(item, (*path, key)) for key, item in value.items() if not key.startswith("__")}

    return Marked(unwrap(properties, ()), frozenset(paths))


def _resource(entry: Json) -> ExportedResource:
    return ExportedResource(
        urn=entry["urn"],
        type=entry["type"],
        id=entry.get("id"),
        external=bool(entry.get("external")),
        inputs=reveal(entry.get("inputs") or {}),
        outputs=reveal(entry.get("outputs") or {}),
    )
