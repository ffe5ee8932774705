"""What all of Batch's resources share: refusals, names, tags, pages and deletion."""

import json
import re
from collections.abc import Sequence
from typing import TypeVar

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import CasualtyCause, Environment, Queue
from batchwright.sandbox.model.region import R, RegionState

Stateful = TypeVar("Stateful", Environment, Queue)

PAGER = Pager("nextToken", "maxResults", "ClientException")
STATES = ("ENABLED", "DISABLED")
CHANGING = ("CREATING", "UPDATING", "DELETING")
STILL_ATTACHED = "Cannot delete, found existing JobQueue relationship"  # ER5
_NAME = re.compile(r"[a-zA-Z_0-9-]{1,128}")
_TAG_TEXT = re.compile(r"[\w\s+\-=.:/@]*")


class Refusal(AwsError):
    """Batch's one client error. `cause` is set where the refusal can cost somebody their work."""

    def __init__(self, message: str, *, status: int = 400, cause: CasualtyCause | None = None) -> None:
        super().__init__("ClientException", message, status)
        self.cause = cause


def invalid(detail: str) -> Refusal:
    return Refusal(f"Error executing request, Exception : {detail}, RequestId: sandbox")  # ER15


def require(condition: object, detail: str) -> None:
    if not condition:
        raise invalid(detail)


def check_range(document: Doc, field: str, lowest: float, highest: float) -> None:
    if field in document and not lowest <= document[field] <= highest:
        raise invalid(f"{field} must be between {lowest} and {highest}.")


def one_of(value: str, field: str, allowed: Sequence[str]) -> str:
    if value.upper() not in allowed:
        raise invalid(f"{field} {value} is not valid. Valid values: [{', '.join(allowed)}].")
    return value.upper()


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):  # ER8
        raise invalid(f"Provided name {name} is not supported pattern{_NAME.pattern}")


def check_size(request: Doc, kibibytes: int) -> None:
    size = len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
    require(size <= kibibytes * 1024, f"Request size {size} exceeds the limit of {kibibytes} KiB.")  # JD14


def check_tags(new: dict[str, str], existing: dict[str, str] | None = None) -> dict[str, str]:
    """The tags after a merge (JD11), if they are within the limits (JD12)."""
    merged = (existing or {}) | new
    if sum(not key.startswith("aws:") for key in merged) > 50:
        raise AwsError("BadRequestException", "A resource can have at most 50 tags.")
    for key, value in new.items():
        if key.lower().startswith("aws:"):
            raise Refusal(f"Tag key {key} uses the reserved prefix aws:.")
        if not 0 < len(key) <= 128 or len(value) > 256:
            raise AwsError("BadRequestException", f"Tag {key} has a key or value of the wrong length.")
        if not _TAG_TEXT.fullmatch(key + value):
            raise Refusal(
                f"Tag {key} holds characters other than letters, digits, spaces and + - = . _ : / @"
            )
    return merged


def matches(pattern: str, text: str) -> bool:
    """Batch's only wildcard is a final asterisk."""
    return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern


def find(table: dict[str, R], name_or_arn: str) -> R | None:
    found = table.get(name_or_arn.rpartition("/")[2])
    return found if found and name_or_arn in (found.name, found.arn) else None


def find_live(table: dict[str, Stateful], name_or_arn: str) -> Stateful | None:
    found = find(table, name_or_arn)
    return found if found and found.status != "DELETED" else None  # CE1


def must_find(region: RegionState, table: dict[str, Stateful], kind: str, name_or_arn: str) -> Stateful:
    if found := find_live(table, name_or_arn):
        return found
    arn = name_or_arn if name_or_arn.startswith("arn:") else region.arn("batch", f"{kind}/{name_or_arn}")
    raise Refusal(f"{arn} does not exist")  # ER14


def check_room(region: RegionState, table: dict[str, Stateful], name: str, quota: int, kinds: str) -> None:
    check_name(name)
    if find_live(table, name):
        raise Refusal("Object already exists", status=409)  # ER3
    if sum(one.status != "DELETED" for one in table.values()) >= quota:  # QL1
        raise Refusal(region.switches.over_quota_words.format(kinds=kinds, quota=quota))


def select(region: RegionState, table: dict[str, R], request: Doc, field: str) -> tuple[list[R], Doc]:
    """A page of a Describe call. Unknown names are left out, and no names means all (CE5)."""
    names = request.get(field, [])
    require(len(names) <= 100, f"{field} can have at most 100 entries.")
    named = {found.name: found for name in names if (found := find(table, name))}
    return PAGER.by_key(region, request, (named if names else table).values(), lambda one: one.name)


def finish_deleting(region: RegionState, table: dict[str, Stateful], resource: Stateful) -> None:
    def vanish() -> None:
        if table.get(resource.name) is resource:
            region.journal.drop(table, resource.name)

    region.journal.set(resource, status="DELETED")  # CE1
    region.note_deleted(resource)
    region.timeline.after(region.switches.deleted_lingers_seconds, vanish)
