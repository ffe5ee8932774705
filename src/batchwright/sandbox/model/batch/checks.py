"""Batch's refusals, and the checks on a request that several of its operations make."""

import json
import re
from collections.abc import Container, Sequence

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.records import CasualtyCause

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


def does_not_exist(what: str) -> Refusal:
    return Refusal(f"{what} does not exist")  # ER14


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


def check_new_name(name: str, taken: Container[str]) -> None:
    check_name(name)
    if name in taken:
        raise Refusal("Object already exists", status=409)  # ER3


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
