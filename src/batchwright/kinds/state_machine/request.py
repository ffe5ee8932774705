"""State machines. The definition is a parsed document everywhere but on the wire (SF15)."""

import json

from batchwright.model import tags
from batchwright.model.compare import Table, normalise, without_empties
from batchwright.model.live import Live
from batchwright.model.values import Json, is_known

_LONGEST_DESCRIPTION = 256

READ_ONLY = (
    *("stateMachineArn", "status", "creationDate", "revisionId"),
    *("label", "description", "variableReferences"),
)
CLEARED: Json = {
    "loggingConfiguration": {"level": "OFF", "includeExecutionData": False},
    "tracingConfiguration": {"enabled": False},
    "encryptionConfiguration": {"type": "AWS_OWNED_KEY"},
}
_PUBLISHING = ("publish", "versionDescription")
_TABLE = Table(
    defaults={
        "type": "STANDARD",
        "level": "OFF",
        "includeExecutionData": False,
        "enabled": False,
        "encryptionConfiguration": {"type": "AWS_OWNED_KEY"},
        "kmsDataKeyReusePeriodSeconds": 300,
    },
    ignored=_PUBLISHING,
)


def request_of(live: Live) -> Json:
    request = live.without(READ_ONLY)
    try:
        return {**request, "definition": json.loads(request["definition"])}
    except ValueError:
        return request


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(wanted)


def to_send(request: Json) -> Json:
    document = request["definition"]
    text = json.dumps(document, indent=1, ensure_ascii=False) if is_known(document) else document
    sendable = {**without_empties({**request, "definition": None}), "definition": text}
    if request.get("publish"):
        description = tags.sign_version(request.get("versionDescription"))
        sendable["versionDescription"] = description[:_LONGEST_DESCRIPTION]
    return sendable


def update_request(wanted: Json, fields: set[str]) -> Json:
    """The definition always goes along: an update needs it or the role (SF13)."""
    sendable = to_send(wanted)
    names = sorted(fields | {"definition"} | (set(_PUBLISHING) & set(sendable)))
    return {name: sendable.get(name, CLEARED.get(name)) for name in names if name in sendable | CLEARED}
