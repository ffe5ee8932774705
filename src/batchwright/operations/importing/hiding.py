"""Puts a lookup in the place of each secret, so that the file holds none and plans mask them."""

import json
import re
from collections.abc import Collection
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model import masking, tags
from batchwright.model.compare import flatten
from batchwright.model.found import Expression, Found
from batchwright.model.values import Json, Unknown, is_known, leaves
from batchwright.operations.importing.found import ALL_TAGS, SECRET

_LABELS = ("name", "Name", "Key")


class Hider:
    """`parameters` are the SSM parameters that the file then needs, with their values where known.

    `secrets` are those that the source marks, and `named` those that only a name gives away.
    """

    def __init__(self, stack: str, secrets: Collection[str], named: Collection[str]) -> None:
        self._stack = stack
        self._secrets = secrets
        self._named = named
        self.parameters: dict[str, str | None] = {}

    def hide(self, found: Found, entry: Json) -> Json:
        """`entry` is the short request with its tags."""
        tagged = _tagged_values(found)
        if not (tagged or found.marked or self._secrets or self._named):
            return entry

        def walk(value: Any, marked: Any, path: tuple[str, ...]) -> Any:
            if marked == SECRET or isinstance(value, Unknown) or self._is_secret(value, tagged):
                return self._lookup(found, value, path)
            if isinstance(value, str) and masking.holds_named_secret(path[-1], value, self._named):
                return self._lookup(found, value, path)
            if isinstance(value, dict):
                marks = marked if isinstance(marked, dict) else {}
                if path == ("tags",) and ALL_TAGS in marks:
                    marks = dict.fromkeys(value, SECRET) | marks
                return {key: walk(item, marks.get(key), (*path, key)) for key, item in value.items()}
            if isinstance(value, list) and (pairs := _paired(value, marked)) is not None:
                return [walk(*pair, (*path, step(*pair) or str(index))) for index, pair in enumerate(pairs)]
            return self._lookup(found, value, path) if SECRET in leaves(marked) else value

        def step(item: Any, mark: Any) -> str:
            label = _label(item)
            is_public = not self._is_secret(label, tagged) and (mark is None or _label(mark) == label)
            return label if is_public else ""

        hidden: Json = walk(entry, found.marked, ())
        return hidden

    def _is_secret(self, value: Any, tagged: list[Any]) -> bool:
        if any(value == other and type(value) is type(other) for other in tagged):
            return True
        return isinstance(value, str) and masking.holds_secret(value, self._secrets)

    def _lookup(self, found: Found, value: Any, path: tuple[str, ...]) -> Expression:
        steps = (self._stack, found.kind, found.name, *path[-2:])
        name = stem = "/batchwright/" + "/".join(re.sub(r"[^A-Za-z0-9_-]", "_", step) for step in steps)
        number = 1
        while name in self.parameters:
            number += 1
            name = f"{stem}-{number}"
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        self.parameters[name] = text if is_known(value) else None
        form = (
            " as JSON"
            if isinstance(value, dict | list) or path[-1].endswith(("Properties", "definition"))
            else ""
        )
        found.note(
            f"{'.'.join(path)} is secret, so the file looks it up",
            f"Store it{form} in the SecureString parameter {name}, or write the field yourself.",
        )
        return Expression("${{ ssm." + name + " }}")


def _tagged_values(found: Found) -> list[Any]:
    """Those of the fields that an earlier apply filled from a secret."""
    tag = found.tags.get(tags.SENSITIVE)
    if not isinstance(tag, str):
        return []
    fields = {**KINDS[found.kind].request.normalised(found.request), "tags": tags.users_own(found.tags)}
    values = [value for path, value in flatten(fields).items() if masking.is_sensitive(path, tag)]
    # The file keeps a list's own order, and the normaliser does not.
    return values + [item for value in values if isinstance(value, list) for item in value]


def _label(item: Any) -> str:
    labels = (item.get(key) for key in _LABELS) if isinstance(item, dict) else ()
    return next((label for label in labels if isinstance(label, str)), "")


def _paired(items: list[Any], marked: Any) -> list[tuple[Any, Any]] | None:
    """Each item with its recorded self. None if AWS's order (RB7) leaves open which one is secret."""
    if SECRET not in leaves(marked):
        return [(item, None) for item in items]
    if not isinstance(marked, list):
        return None
    by_label = {_label(mark): mark for mark in marked}
    if "" not in by_label and len(by_label) == len(marked):
        return [(item, by_label.get(_label(item))) for item in items]
    is_same = items == marked or len(items) == len(marked) == 1
    return list(zip(items, marked, strict=True)) if is_same else None
