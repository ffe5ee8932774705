"""Which service and operation a request is for, from its signature and botocore's models."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qs, unquote

from botocore.model import ServiceModel

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.messages import HttpRequest

_SCOPE = re.compile(r"Credential=([^/,]+)/\d+/([\w-]+)/([\w-]+)/aws4_request")
_SERVICE_NAMES = {
    "states": "stepfunctions",
    "tagging": "resourcegroupstaggingapi",
    "monitoring": "cloudwatch",
}
_PLACEHOLDER = re.compile(r"\\\{(\w+)(\\\+)?\\\}")


@dataclass(frozen=True)
class Signature:
    """The sandbox reads a signature but never verifies it, because it holds no secrets."""

    access_key: str
    region: str
    service: str


@dataclass(frozen=True)
class Route:
    protocol: str
    operation: Any  # botocore's OperationModel
    path_values: dict[str, str]


def signature(request: HttpRequest) -> Signature:
    scope = _SCOPE.search(request.headers.get("authorization") or unquote(request.query))
    if scope is None:
        raise AwsError(
            "MissingAuthenticationToken", "The request is not signed with Signature Version 4.", 403
        )
    # Both versions of EventBridge sign as `events`.
    service = "eventbridgev2" if request.path.startswith("/service/AWSEventsV2/") else scope[3]
    return Signature(scope[1], scope[2], _SERVICE_NAMES.get(service, service))


def protocol_of(model: ServiceModel | None, request: HttpRequest) -> str:
    """A service may speak several protocols, so the request decides which one."""
    if request.headers.get("smithy-protocol") == "rpc-v2-cbor":
        if not find_spec("cbor2"):
            raise AwsError("NotModelledBySandbox", "CBOR needs cbor2: pip install 'batchwright[sandbox]'")
        return "cbor"
    if "x-amz-target" in request.headers or model is None:
        return "json"
    offered: list[str] = model.metadata.get("protocols", [model.protocol])
    return next((one for one in offered if one not in ("json", "smithy-rpc-v2-cbor")), "json")


def form_fields(request: HttpRequest) -> dict[str, str]:
    text = f"{request.query}&{request.body.decode(errors='replace')}"
    return {name: values[0] for name, values in parse_qs(text, keep_blank_values=True).items()}


def find_route(model: ServiceModel, protocol: str, request: HttpRequest) -> Route | None:
    if protocol.startswith("rest-"):
        return _rest_route(model, protocol, request)
    if protocol == "cbor":
        name = request.path.rpartition("/")[2]
    elif protocol == "json":
        name = request.headers.get("x-amz-target", "").rpartition(".")[2]
    else:
        name = form_fields(request).get("Action", "")
    return Route(protocol, model.operation_model(name), {}) if name in model.operation_names else None


@dataclass(frozen=True)
class _RestPattern:
    path: re.Pattern[str]
    query_keys: set[str]
    headers: set[str]
    operation: Any


def _rest_route(model: ServiceModel, protocol: str, request: HttpRequest) -> Route | None:
    query_keys = parse_qs(request.query, keep_blank_values=True).keys()
    for pattern in _rest_patterns(model, request.method):
        found = pattern.path.fullmatch(request.path)
        if found and pattern.query_keys <= query_keys and pattern.headers <= request.headers.keys():
            return Route(protocol, pattern.operation, {k: unquote(v) for k, v in found.groupdict().items()})
    return None


@cache
def _rest_patterns(model: ServiceModel, method: str) -> list[_RestPattern]:
    """The most demanding first: S3 tells operations on one path apart by their query and headers."""
    patterns = []
    for name in model.operation_names:
        operation: Any = model.operation_model(name)
        if operation.http["method"] != method:
            continue
        path, _, query = operation.http["requestUri"].partition("?")
        expression = _PLACEHOLDER.sub(lambda m: f"(?P<{m[1]}>{'.+' if m[2] else '[^/]+'})", re.escape(path))
        keys = {*parse_qs(query, keep_blank_values=True), *_required(operation, "querystring")}
        headers = {header.lower() for header in _required(operation, "header")}
        patterns.append(_RestPattern(re.compile(f"{expression}/?"), keys, headers, operation))
    return sorted(patterns, key=lambda pattern: -len(pattern.query_keys) - len(pattern.headers))


def _required(operation: Any, location: str) -> list[str]:
    shape = operation.input_shape
    members = [shape.members[name].serialization for name in shape.required_members] if shape else []
    return [member["name"] for member in members if member.get("location") == location]
