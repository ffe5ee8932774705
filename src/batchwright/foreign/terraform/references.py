"""What each argument of a plan's configuration refers to, followed through modules and data sources.

A plan lists neither locals nor `dynamic` blocks, so what passes through those is not seen here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from batchwright.foreign.dialects.spelling import camel
from batchwright.foreign.planned import Reference
from batchwright.model.values import Json

_KEY = re.compile(r'\[(?:"(?:[^"\\]|\\.)*"|[^\]]*)\]')
_NOT_RESOURCES = {"local", "count", "path", "terraform", "self"}


def without_keys(address: str) -> str:
    return _KEY.sub("", address)


@dataclass(frozen=True, eq=False)
class _Module:
    prefix: str
    body: Json
    call: Json
    parent: "_Module | None"


class Configuration:
    def __init__(self, configuration: Json) -> None:
        self._modules: dict[str, _Module] = {}
        self._resources: dict[str, tuple[_Module, Json]] = {}
        self._followed: dict[tuple[_Module, int, str], frozenset[Reference]] = {}
        self._index(_Module("", configuration.get("root_module") or {}, {}, None))

    def _index(self, module: _Module) -> None:
        self._modules[module.prefix] = module
        for resource in module.body.get("resources") or ():
            self._resources[module.prefix + resource["address"]] = (module, resource)
        for name, call in (module.body.get("module_calls") or {}).items():
            self._index(_Module(f"{module.prefix}module.{name}.", call.get("module") or {}, call, module))

    def provider_key(self, declaration: str) -> str | None:
        found = self._resources.get(declaration)
        return found[1].get("provider_config_key") if found else None

    def written(self, declaration: str) -> dict[str, frozenset[Reference]]:
        if declaration not in self._resources:
            return {}
        module, resource = self._resources[declaration]
        found: dict[str, frozenset[Reference]] = {}
        for path, expression in _arguments(resource.get("expressions") or {}, ""):
            found[path] = found.get(path, frozenset()) | self._follow(module, resource, expression)
        return found

    def _follow(
        self, module: _Module, owner: Json, expression: Any, attribute: str = ""
    ) -> frozenset[Reference]:
        """`attribute` is what a later step takes from the value, as in `var.definition.id`."""
        if not isinstance(expression, dict):
            return frozenset()
        key = (module, id(expression), attribute)
        if key not in self._followed:
            self._followed[key] = frozenset()  # a module's output may feed its own input
            listed = [without_keys(reference) for reference in expression.get("references") or ()]
            # Each reference is listed with all of its prefixes.
            longest = [one for one in listed if not any(other.startswith(f"{one}.") for other in listed)]
            steps = (reference.split(".") for reference in longest)
            self._followed[key] = frozenset(
                found for parts in steps for found in self._targets(module, owner, parts, attribute)
            )
        return self._followed[key]

    def _targets(self, module: _Module, owner: Json, parts: list[str], attribute: str) -> Iterator[Reference]:
        root, name, *rest = [*parts, ""] if len(parts) == 1 else parts
        taken = rest[-1] if rest else attribute
        if root == "var":
            if module.parent:
                given = (module.call.get("expressions") or {}).get(name)
                yield from self._follow(module.parent, module.call, given, taken)
        elif root == "each":
            if name == "value":
                yield from self._follow(module, {}, owner.get("for_each_expression"), taken)
        elif root == "module":
            if child := self._modules.get(f"{module.prefix}module.{name}."):
                inner = taken if rest[1:] else attribute
                for output, body in (child.body.get("outputs") or {}).items():
                    if rest[:1] in ([], [output]):
                        yield from self._follow(child, {}, body.get("expression"), inner)
        elif root == "data":
            _, source = self._resources.get(module.prefix + ".".join(parts[:3]), (module, {}))
            for _, expression in _arguments(source.get("expressions") or {}, ""):
                yield from self._follow(module, source, expression)
        elif root not in _NOT_RESOURCES:
            yield Reference(f"{module.prefix}{root}.{name}", camel(rest[0] if rest else attribute))


def _arguments(block: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    for name, value in block.items():
        path = prefix + camel(name)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(value, list) or not item.keys() <= {"references", "constant_value"}:
                yield from _arguments(item, f"{path}.")
            elif item != {"constant_value": None}:
                yield path, item
