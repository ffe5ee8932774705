"""How Batch finds its resources by name, and pages them."""

from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.region import R

PAGER = Pager("nextToken", "maxResults", "ClientException")


def matches(pattern: str, text: str) -> bool:
    """Batch's only wildcard is a final asterisk."""
    return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern


def find(table: dict[str, R], name_or_arn: str) -> R | None:
    found = table.get(name_or_arn.rpartition("/")[2])
    return found if found and name_or_arn in (found.name, found.arn) else None
