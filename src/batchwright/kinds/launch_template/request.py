"""Launch templates. User data is text everywhere but on the wire (LT6)."""

import base64
import re
from datetime import UTC, datetime
from email.message import Message
from email.parser import HeaderParser
from typing import Any

from batchwright.model import tags
from batchwright.model.compare import Table, normalise, without_empties
from batchwright.model.live import Live
from batchwright.model.values import Json

READ_ONLY = ("LaunchTemplateId", "VersionNumber", "CreateTime", "CreatedBy", "DefaultVersion")

_BOUNDARY = "==BATCHWRIGHT=="
_HEAD = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{_BOUNDARY}"\n\n--{_BOUNDARY}\n'
_PARTS = {
    "#!": "text/x-shellscript",
    "#cloud-config": "text/cloud-config",
    "#cloud-boothook": "text/cloud-boothook",
    "#include": "text/x-include-url",
}
_MARKER = re.compile(rf"(?:---\s+(?=#cloud-config))?({'|'.join(_PARTS)})")
_TAIL = f"\n--{_BOUNDARY}--\n"


def mime_headers(text: str) -> Message:
    """A script has none."""
    return HeaderParser().parsestr(text.lstrip())


def is_mime(text: str) -> bool:
    return mime_headers(text).get_content_maintype() == "multipart"


def _from_its_first_line(text: str) -> str:
    """A script runs only if `#!` comes first, and a quoted block often begins with an empty line."""
    return text.lstrip() if _MARKER.match(text.lstrip()) else text


def wrap(text: str) -> str:
    if is_mime(text):
        return text.lstrip()
    text = _from_its_first_line(text)
    if marker := _MARKER.match(text):
        part = _PARTS[marker[1]]
    elif "apiVersion: node.eks.aws" in text:
        part = "application/node.eks.aws"
    else:
        part = "text/x-shellscript"
    charset = "us-ascii" if text.isascii() else "utf-8"
    return f'{_HEAD}Content-Type: {part}; charset="{charset}"\n\n{text}{_TAIL}'


def _unwrap(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    inner = text.removeprefix(_HEAD).partition("\n\n")[2].removesuffix(_TAIL)
    if text.startswith(_HEAD) and wrap(inner) == text:
        return inner
    return text.lstrip() if is_mime(text) else _from_its_first_line(text)


def _decode(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).decode(errors="replace")
    except ValueError:
        return encoded


def _instant(value: Any) -> Any:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return value
    if not isinstance(moment, datetime):
        return value
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).isoformat()


_TABLE = Table(
    defaults={"UserData": ""},
    ignored={"VersionDescription", "State", "Managed", "HiddenByDefault", "IsPrimaryIpv6"},
    unordered={"SecurityGroupIds", "SecurityGroups", "Groups"},
    rewrites={"UserData": _unwrap, "ValidUntil": _instant},
)


def versions(live: Live) -> dict[int, Json]:
    return {version["VersionNumber"]: version for version in live.data.get("Versions", ())}


def latest(live: Live) -> int:
    return max(versions(live), default=int(live.data["LatestVersionNumber"]))


def is_ours(version: Json) -> bool:
    return tags.is_our_version(version.get("VersionDescription"))


def request_of(live: Live, number: int | None = None) -> Json:
    data = dict(versions(live).get(number or latest(live), {}).get("LaunchTemplateData", {}))
    if "UserData" in data:
        data["UserData"] = _decode(data["UserData"])
    return {"LaunchTemplateName": live.name, "LaunchTemplateData": data}


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(wanted)


def to_send(request: Json) -> Json:
    data = without_empties(request.get("LaunchTemplateData", {}))
    text = data.pop("UserData", "")
    if text:
        data["UserData"] = base64.b64encode(wrap(text).encode()).decode() if isinstance(text, str) else text
    description = tags.sign_version(request.get("VersionDescription"))[:255]
    return {**without_empties(request), "LaunchTemplateData": data, "VersionDescription": description}
