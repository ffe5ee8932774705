"""The JSON documents in a trigger, which AWS takes and returns as text."""

import json
from contextlib import suppress
from typing import Any

from batchwright.model.compare import DOCUMENTS, MAPS, without_empties
from batchwright.model.values import Json, is_known


def parsed(value: Any, key: str = "") -> Any:
    """With its JSON texts as documents. Other text stays text."""
    if key in DOCUMENTS:
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value
    if isinstance(value, dict) and key not in MAPS:
        return {name: parsed(item, name) for name, item in value.items()}
    return [parsed(item) for item in value] if isinstance(value, list) else value


def sendable(request: Json) -> Json:
    def with_texts(value: Any, key: str = "") -> Any:
        if key in DOCUMENTS:
            is_document = is_known(value) and not isinstance(value, str)
            return json.dumps(value, ensure_ascii=False) if is_document else value
        if isinstance(value, dict):
            return {name: with_texts(item, name) for name, item in value.items()}
        return [with_texts(item) for item in value] if isinstance(value, list) else value

    return dict(without_empties(with_texts(request)))
