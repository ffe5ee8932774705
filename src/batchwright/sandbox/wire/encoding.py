"""From the model's replies and errors to responses on the wire."""

import json
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.messages import HttpResponse
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.wire.routing import Route

_REQUEST_ID = "sandbox"
_CONTENT_TYPES = {
    "json": "application/x-amz-json-1.1",
    "rest-json": "application/json",
    "cbor": "application/cbor",
}


def encode_reply(route: Route, reply: Doc) -> HttpResponse:
    if route.protocol in _CONTENT_TYPES:
        return _document(route.protocol, 200, reply)
    name, shape = route.operation.name, route.operation.output_shape
    fields = _xml(shape, reply) if shape else "<return>true</return>"
    if route.protocol == "ec2":
        inside = f"<requestId>{_REQUEST_ID}</requestId>{fields}"
    else:
        metadata = f"<ResponseMetadata><RequestId>{_REQUEST_ID}</RequestId></ResponseMetadata>"
        inside = f"<{name}Result>{fields}</{name}Result>{metadata}"
    return _response(200, "text/xml", f"<{name}Response>{inside}</{name}Response>".encode())


def encode_error(protocol: str, error: AwsError) -> HttpResponse:
    if protocol in _CONTENT_TYPES:
        response = _document(protocol, error.status, {"__type": error.code, "message": error.message})
        response.headers["x-amzn-ErrorType"] = error.code
        return response
    text = f"<Error><Code>{escape(error.code)}</Code><Message>{escape(error.message)}</Message></Error>"
    if protocol == "ec2":
        text = f"<Response><Errors>{text}</Errors><RequestID>{_REQUEST_ID}</RequestID></Response>"
    elif protocol == "query":
        text = f"<ErrorResponse>{text}<RequestId>{_REQUEST_ID}</RequestId></ErrorResponse>"
    return _response(error.status, "text/xml", text.encode(errors="replace"))


def _document(protocol: str, status: int, document: Doc) -> HttpResponse:
    if protocol != "cbor":
        body = json.dumps(document, separators=(",", ":"), default=datetime.timestamp).encode()
        return _response(status, _CONTENT_TYPES[protocol], body)
    import cbor2  # the other protocols work without the extra

    body = cbor2.dumps(_without_surrogates(document), datetime_as_timestamp=True)
    response = _response(status, _CONTENT_TYPES[protocol], body)
    response.headers["smithy-protocol"] = "rpc-v2-cbor"
    return response


def _without_surrogates(value: Any) -> Any:
    """A JSON request may have stored a lone surrogate, which CBOR cannot carry."""
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_surrogates(item) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _response(status: int, content_type: str, body: bytes) -> HttpResponse:
    return HttpResponse(status, {"Content-Type": content_type, "x-amzn-RequestId": _REQUEST_ID}, body)


def _xml(shape: Any, value: Any) -> str:
    match shape.type_name:
        case "structure":
            members = shape.members
            return "".join(_element(members[key], key, item) for key, item in value.items() if key in members)
        case "list":
            return "".join(_element(shape.member, "member", item) for item in value)
        case "boolean":
            return "true" if value else "false"
        case "timestamp":
            return str(value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"))
    return escape(str(value), {"\r": "&#13;"})


def _element(shape: Any, default_name: str, value: Any) -> str:
    name = shape.serialization.get("name", default_name)
    return f"<{name}>{_xml(shape, value)}</{name}>"
