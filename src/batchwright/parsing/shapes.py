"""The shape of each kind's create request, from botocore's models."""

import base64
import re
from dataclasses import replace
from functools import cache

from batchwright.kinds.registry import KINDS
from batchwright.model.compare import DOCUMENTS, is_name_field
from batchwright.model.problems import Problem
from batchwright.model.service_models import loader
from batchwright.model.values import Json, Kind
from batchwright.parsing.document_types import settle_types
from batchwright.parsing.nodes import Node, node_of
from batchwright.parsing.reader import TEXT, Reader, Shape
from batchwright.parsing.report import Report

TAGS = Shape("map", item=TEXT)

# In the create request's model, but only ever set by AWS (CE31).
_READ_ONLY = {"Ec2Configuration": "batchImageStatus", "EksAccessEntry": "status"}
# In replies or in AWS's own examples, but not in the model (RB6).
_EMPTY_EXTRAS = {"ContainerProperties": "parameters", "NetworkConfiguration": "interfaceconfigurations"}
_OPEN_ENUMS = {"InstanceType"}  # grows faster than people upgrade botocore
_WHOLE_NUMBER = re.compile(r"([0-9]+)\.0*")


def read_request(kind: Kind, value: Json, place: str) -> tuple[Json, list[Problem]]:
    """Reads parsed JSON by the rules of files, and returns it with the warnings. Raises on errors.

    Text is never expanded. The request may be partial: only nested structures need their required keys.
    """
    report = Report(place)
    reader, shape = Reader(report), replace(request_shape(kind), required=())
    with report.collecting():
        node = node_of(value, Node(None, place, 0))
        request: Json = reader.read(node, shape, f"the {KINDS[kind].noun}")
        settle_types(request, reader)
    return request, list(report.finish())


@cache
def request_shape(kind: Kind) -> Shape:
    """As in the API, except that `tags` is a map on every kind and JSON text is a document."""
    info = KINDS[kind]
    model = loader().load_service_model(info.service, "service-2")
    shape = _compile(model["operations"][info.create_operation]["input"]["shape"], model["shapes"], {})
    members = {key: member for key, member in shape.members.items() if key != "Tags"}
    for key, operation in info.in_file.added.items():
        other = _compile(model["operations"][operation]["input"]["shape"], model["shapes"], {})
        members[key] = other.members[key]
    members |= {"tags": TAGS, info.name_field: TEXT}
    return replace(shape, members=members)


def _compile(name: str, model: Json, compiled: dict[str, Shape]) -> Shape:
    if name in compiled:
        return compiled[name]
    compiled[name] = Shape("any")  # a shape that contains itself finds this, which ends the recursion
    source = model[name]
    members = {key: ref for key, ref in source.get("members", {}).items() if key != _READ_ONLY.get(name)}
    # A registry's secret is all that its optional block holds, so without it the block is unset.
    required = () if name == "RepositoryCredentials" else tuple(source.get("required", ()))
    item = source.get("member") or source.get("value")
    compiled[name] = Shape(
        type="any" if source.get("document") else source["type"],
        name=name,
        members={
            key: _member(key, _compile(ref["shape"], model, compiled), key in required)
            for key, ref in members.items()
        },
        required=required,
        item=_compile(item["shape"], model, compiled) if item else None,
        enum=() if name in _OPEN_ENUMS else tuple(source.get("enum", ())),
        minimum=source.get("min"),
        maximum=source.get("max"),
        ignored=frozenset([_READ_ONLY[name].lower()] if name in _READ_ONLY else []),
        ignored_if_empty=frozenset([_EMPTY_EXTRAS[name]] if name in _EMPTY_EXTRAS else []),
        tidy=_TIDY.get(name),
        documentation={key: ref.get("documentation", "") for key, ref in members.items()},
    )
    return compiled[name]


def _member(key: str, shape: Shape, is_required: bool) -> Shape:
    if key in DOCUMENTS:
        return Shape("document")
    if not is_name_field(key):
        return shape
    if shape.type == "list" and shape.item and shape.item.type == "string":
        return replace(shape, item=replace(shape.item, empty_is_unset=True))
    if shape.type != "string":
        return shape
    if is_required:
        return replace(shape, minimum=shape.minimum or 1)
    return replace(shape, empty_is_unset=True)


def _write_whole_number(requirement: Json, reader: Reader) -> None:
    """EC2 refuses "1.0" (JD19)."""
    value = requirement.get("value")
    if isinstance(value, str) and "." in value and (match := _WHOLE_NUMBER.fullmatch(value)):
        reader.derive(value, [match[1]])
        requirement["value"] = match[1]


def _decode_user_data(data: Json, reader: Reader) -> None:
    """A script is never valid base64 of readable text, so such user data was encoded for the API (LT6)."""
    encoded = data.get("UserData")
    if not isinstance(encoded, str):
        return
    try:
        text = base64.b64decode("".join(encoded.split()), validate=True).decode()
    except ValueError:
        return
    if text.startswith("#") or (len(text) > 8 and "".join(text.split()).isprintable()):
        reader.derive(encoded, [text])
        data["UserData"] = text


_TIDY = {"ResourceRequirement": _write_whole_number, "RequestLaunchTemplateData": _decode_user_data}
