"""JSON that another tool wrote, with the parts that it calls secret marked."""

import json
from typing import Any, NamedTuple

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Path, Unknown, leaves


class Marked(NamedTuple):
    """Everything at or under one of `secret_paths` is secret; the empty path is the whole value."""

    value: Any
    secret_paths: frozenset[Path] = frozenset()

    def child(self, step: str | int) -> "Marked":
        """Raises LookupError or TypeError if the value has no such part."""
        paths = frozenset(path[1:] for path in self.secret_paths if not path or path[0] == step)
        if not isinstance(self.value, dict | list):
            raise TypeError("only mappings and lists have parts")
        container: Any = self.value
        return Marked(container[step], paths)

    @property
    def secrets(self) -> frozenset[str]:
        """Each secret leaf, as text."""
        found: set[str] = set()
        for path in self.secret_paths:
            part = self
            try:
                for step in path:
                    part = part.child(step)
            except (LookupError, TypeError):
                continue
            known = (leaf for leaf in leaves(part.value) if not isinstance(leaf, Unknown | None))
            found.update(leaf if isinstance(leaf, str) else json.dumps(leaf) for leaf in known)
        return frozenset(found - {""})


def load_json(text: str, place: str, remedy: str) -> Any:
    """For machine-written files, whose values need no line numbers."""
    if not text.strip():
        raise BatchwrightError("the file is empty", remedy, place)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BatchwrightError(f"not valid JSON: {error.msg}", remedy, f"{place}:{error.lineno}") from None
    except (RecursionError, ValueError):
        raise BatchwrightError("the JSON is too deep or too large to read", remedy, place) from None
