"""Pulumi's property paths, such as `computeResources.subnets[0]` or `tags["cost.centre"]`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.model.values import Path
from batchwright.plugins.pulumi import wire

_STEP = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d{1,9})\]|\[(\*)\]|([^.\[]+)')
_SIMPLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def parse(text: str) -> Path:
    return tuple(
        int(index) if index else star or name or quoted.replace('\\"', '"')
        for quoted, index, star, name in _STEP.findall(text)
    )


def spell(path: Path) -> str:
    def step(key: str | int) -> str:
        if isinstance(key, str) and _SIMPLE.fullmatch(key):
            return f".{key}"
        return f"[{json.dumps(key, ensure_ascii=False)}]"

    return "".join(map(step, path)).removeprefix(".")


def value_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def overlay(target: Any, source: Any, path: Path) -> Any:
    """`target` with what `source` has at `path`, where `*` stands for every key."""
    if wire.is_secret(target):
        inner = overlay(wire.plain(target), source, path)
        return None if inner is None else wire.secret(inner)
    if not path:
        return None if source is None else wire.as_secret_as(source, target)
    key, rest = path[0], path[1:]
    if isinstance(target, list) and isinstance(source, list):
        return [
            overlay(item, source[index], rest) if key in (index, "*") and index < len(source) else item
            for index, item in enumerate(target)
        ]
    if not isinstance(target, dict | None) or not isinstance(source, dict | None):
        return target
    ours, theirs = target or {}, source or {}
    keys = {**ours, **theirs} if key == "*" else [key]
    merged = {**ours, **{name: overlay(ours.get(name), theirs.get(name), rest) for name in keys}}
    return {name: item for name, item in merged.items() if item is not None} or (target and {})


def of_field(table: Sequence[Argument], field: str) -> Path:
    """A field of the API's request, as deep as objects and maps go: AWS reorders lists."""
    for argument in table:
        if argument.api and f"{field}.".startswith((f"{argument.api}.", f"{argument.api}[")):
            rest = field[len(argument.api) + 1 :]
            if argument.nesting == "map" and rest:
                return (argument.pulumi, rest)
            inner = of_field(argument.members, rest) if argument.nesting == "one" else ()
            return (argument.pulumi, *inner)
    return ()
