"""From a request on the wire to the parameters that a botocore caller would have written."""

import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs

from botocore.utils import parse_timestamp

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.messages import HttpRequest
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.wire.routing import Route, form_fields


def decode(route: Route, request: HttpRequest) -> Doc:
    shape = route.operation.input_shape
    if shape is None:
        return {}
    params: Doc = {}
    try:
        if route.protocol in ("ec2", "query"):
            params |= _from_form(shape, _nested(form_fields(request)), ec2=route.protocol == "ec2")
        else:
            params |= _from_document(shape, _body(route, request))
        if route.protocol.startswith("rest-"):
            params |= _outside_body(route, request)
    except (ValueError, TypeError, AttributeError, OverflowError, OSError, RecursionError) as error:
        raise AwsError("SerializationException", f"The request cannot be read: {error}") from None
    return params


def _body(route: Route, request: HttpRequest) -> Doc:
    if not request.body or route.protocol == "rest-xml":
        return {}
    body = _from_cbor(request.body) if route.protocol == "cbor" else json.loads(request.body)
    if not isinstance(body, dict):
        raise ValueError("the body is not an object")
    return body


def _from_cbor(data: bytes) -> Any:
    import cbor2  # the other protocols work without the extra

    try:
        return cbor2.loads(data)
    except cbor2.CBORError as error:
        raise ValueError(error) from None


def _from_document(shape: Any, value: Any) -> Any:
    """As AWS does, this ignores nulls and unknown keys. A wrong type is left for validation to find."""
    kind = shape.type_name
    if kind == "structure" and isinstance(value, dict) and not shape.is_document_type:
        members = shape.members
        return {k: _from_document(members[k], v) for k, v in value.items() if k in members and v is not None}
    if kind == "list" and isinstance(value, list):
        return [_from_document(shape.member, item) for item in value]
    if kind == "map" and isinstance(value, dict):
        return {key: _from_document(shape.value, item) for key, item in value.items()}
    if kind == "timestamp" and not isinstance(value, datetime):
        return parse_timestamp(value) if isinstance(value, str) else datetime.fromtimestamp(value, UTC)
    return value


def _outside_body(route: Route, request: HttpRequest) -> Doc:
    query = parse_qs(request.query, keep_blank_values=True)
    params: Doc = {}
    for name, member in route.operation.input_shape.members.items():
        location, wire_name = member.serialization.get("location"), member.serialization.get("name", name)
        if location == "uri":
            params[name] = route.path_values.get(wire_name)
        elif location == "querystring" and wire_name in query:
            params[name] = (
                query[wire_name] if member.type_name == "list" else _scalar(member, query[wire_name][0])
            )
        elif location == "header" and wire_name.lower() in request.headers:
            params[name] = _scalar(member, request.headers[wire_name.lower()])
    return params


def _nested(fields: dict[str, str]) -> Doc:
    """`Filter.1.Name=x` as {"Filter": {"1": {"Name": "x"}}}."""
    tree: Doc = {}
    for path, value in fields.items():
        *parents, leaf = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree


def _from_form(shape: Any, node: Any, *, ec2: bool) -> Any:
    if shape.type_name == "structure":
        names = {_form_name(name, member, ec2=ec2): name for name, member in shape.members.items()}
        given = [(names[key], value) for key, value in (node or {}).items() if key in names]
        return {name: _from_form(shape.members[name], value, ec2=ec2) for name, value in given}
    if shape.type_name == "list":
        items = node.get("member", node) if node else {}
        return [_from_form(shape.member, items[index], ec2=ec2) for index in sorted(items, key=int)]
    return _scalar(shape, node)


def _form_name(name: str, member: Any, *, ec2: bool) -> str:
    wire_name: str = member.serialization.get("name", name)
    return member.serialization.get("queryName") or wire_name[0].upper() + wire_name[1:] if ec2 else wire_name


def _scalar(shape: Any, text: str) -> Any:
    match shape.type_name:
        case "integer" | "long":
            return int(text)
        case "float" | "double":
            return float(text)
        case "boolean":
            return text.lower() == "true"
        case "timestamp":
            return parse_timestamp(text)
    return text
