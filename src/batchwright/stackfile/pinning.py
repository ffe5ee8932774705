"""`pinImages`: each tag in a private ECR registry becomes the digest that it stands for now."""

from typing import Any

from batchwright.model.images import in_ecr, pinned
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Path
from batchwright.parsing.nodes import FAILED, locate
from batchwright.stackfile.entries import Entry
from batchwright.stackfile.expressions import Expressions
from batchwright.stackfile.lookups import OFFLINE, Outside

_USERS_OWN = ("parameters", "options", "labels", "annotations")


def pin_images(entry: Entry, outside: Outside | None, expressions: Expressions) -> None:
    """Without `outside`, the digests are unknown."""

    def digest_of(image: str, path: Path) -> Any:
        parts = in_ecr(image)
        if parts is None or "imageDigest" in parts.which:
            return image
        try:
            digest = outside.digest(image, parts) if outside else FAILED
        except BatchwrightError as error:
            return expressions.lack(error.problems[0], locate(entry.body, path)).value
        if not isinstance(digest, str):
            return image if digest is OFFLINE else digest
        expressions.derive(image, [pinned(image, digest)])
        return pinned(image, digest)

    def visit(value: Any, path: Path) -> None:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key == "image" and isinstance(item, str):
                value[key] = digest_of(item, (*path, key))
            elif isinstance(item, dict | list) and key not in _USERS_OWN:
                visit(item, (*path, key))

    with expressions.tracking(entry.uses):
        visit(entry.request, ())
