"""Terraform and OpenTofu state: a version 4 state file, or the output of `terraform show -json`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Path
from batchwright.parsing.marked import Marked, load_json

_REMEDY = "Give a state file, or the output of `terraform state pull` or `terraform show -json`."


@dataclass(frozen=True)
class Instance:
    """One instance of a resource or data source, such as `module.net.aws_subnet.private["a"]`."""

    address: str
    mode: str  # "managed" or "data"
    type: str
    attributes: Marked


@dataclass(frozen=True)
class State:
    outputs: Mapping[str, Marked]
    instances: Mapping[str, Instance]  # by address; deposed objects are left out


def parse_state(text: str, place: str) -> State:
    document = load_json(text, place, _REMEDY)
    cause, remedy = "this is not a Terraform state", _REMEDY
    try:
        if "encrypted_data" in document:
            cause, remedy = "this state is encrypted", "Give the output of `tofu state pull`."
        elif "planned_values" in document or "resource_changes" in document:
            cause = "this is a Terraform plan, not a state"
        elif "format_version" in document:
            values = document.get("values") or {}
            return _state(values, _shown_instances(values.get("root_module") or {}))
        elif "backend" in document and "resources" not in document:
            cause = "this file holds Terraform's backend settings, not its state"
        elif document.get("version") == 4 and "deployment" not in document:
            return _state(document, _stored_instances(document))
        elif "terraform_version" in document or "modules" in document:
            cause = f"state format {document.get('version')} is not supported"
            remedy = "Run `terraform state pull` with Terraform 0.12 or later."
    except (LookupError, TypeError, AttributeError, RecursionError):
        cause = "this is not a complete Terraform state"
    raise BatchwrightError(cause, remedy, place)


def _state(holder: Json, instances: Iterator[Instance]) -> State:
    outputs = {
        name: Marked(output.get("value"), frozenset([()] if output.get("sensitive") else []))
        for name, output in (holder.get("outputs") or {}).items()
    }
    return State(outputs, {instance.address: instance for instance in instances})


def _stored_instances(document: Json) -> Iterator[Instance]:
    for resource in document.get("resources") or []:
        for stored in resource.get("instances") or []:
            if not stored.get("deposed"):
                paths = frozenset(map(_stored_path, stored.get("sensitive_attributes") or []))
                attributes = Marked(stored.get("attributes") or stored.get("attributes_flat") or {}, paths)
                yield _instance(resource.get("module", ""), resource, stored.get("index_key"), attributes)


def _stored_path(steps: list[Json]) -> Path:
    return tuple(step["value"]["value"] if step["type"] == "index" else step["value"] for step in steps)


def shown_resources(module: Json) -> Iterator[tuple[str, Json]]:
    """The resources that `terraform show` lists in and under a module, each with its module's address."""
    yield from ((module.get("address", ""), shown) for shown in module.get("resources") or [])
    for child in module.get("child_modules") or []:
        yield from shown_resources(child)


def _shown_instances(root: Json) -> Iterator[Instance]:
    for module, shown in shown_resources(root):
        if not shown.get("deposed_key"):
            paths = frozenset(flagged_paths(shown.get("sensitive_values")))
            yield _instance(module, shown, shown.get("index"), Marked(shown.get("values") or {}, paths))


def flagged_paths(flags: Any, path: Path = ()) -> Iterator[Path]:
    """Where a mirror of a value, such as `sensitive_values` or `after_unknown`, says true."""
    if flags is True:
        yield path
    elif isinstance(flags, dict | list):
        for step, inner in flags.items() if isinstance(flags, dict) else enumerate(flags):
            yield from flagged_paths(inner, (*path, step))


def _instance(module: str, resource: Json, index: str | int | None, attributes: Marked) -> Instance:
    mode = resource.get("mode", "managed")
    parts = (module, "data" if mode == "data" else "", resource["type"], resource["name"])
    suffix = "" if index is None else f"[{json.dumps(index, ensure_ascii=False)}]"
    address = ".".join(filter(None, parts)) + suffix
    return Instance(address, mode, resource["type"], attributes)
