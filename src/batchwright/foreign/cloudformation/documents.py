"""A template's text as plain values. Every scalar is text, as it is to CloudFormation."""

import json
from typing import Any

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json
from batchwright.parsing.json_parser import opens_as_json, parse_json
from batchwright.parsing.nodes import NULLS, Node
from batchwright.parsing.report import Report
from batchwright.parsing.text import MIB
from batchwright.parsing.yaml_parser import parse_yaml

LARGEST_TEMPLATE = 8 * MIB  # CloudFormation takes 1 MiB, but SAM or a script may shrink a file first
# CloudFormation reads YAML 1.1.
_BOOLEANS = {**dict.fromkeys(("true", "yes", "on"), "true"), **dict.fromkeys(("false", "no", "off"), "false")}


def parse(body: Any, place: str) -> Any:
    """`body` is JSON or YAML text, or what botocore has already parsed."""
    text = body if isinstance(body, str) else json.dumps(body)
    if len(text) > LARGEST_TEMPLATE:
        cause = f"it is larger than the limit of {LARGEST_TEMPLATE // MIB} MiB for a template"
        raise BatchwrightError(cause, "Check that it is the right file.", place)
    report = Report(place)
    with report.collecting():
        parser = parse_json if opens_as_json(text) else parse_yaml
        root = parser(text, place, report, is_template=True)
    report.finish()
    return _plain(root)


def parse_template(body: Any, place: str, *, is_from_cdk: bool = False) -> Json:
    document = parse(body, place)
    if is_from_cdk and isinstance(document, dict) and "Parameters" in document:
        document.setdefault("Resources", {})  # CDK writes none for a stack that has none
    if isinstance(document, dict) and "TemplateBody" in document:  # `aws cloudformation get-template`
        document = parse(document["TemplateBody"], place)
    if not isinstance(document, dict) or not isinstance(document.get("Resources"), dict):
        cause = "this is not a CloudFormation template: it has no Resources"
        raise BatchwrightError(cause, "Give a template, or a cdk.out folder.", place)
    for section in ("Parameters", "Mappings", "Conditions", "Outputs"):
        if not isinstance(document.setdefault(section, {}) or {}, dict):
            raise BatchwrightError(f"its {section} is not a mapping", "Correct the template.", place)
        document[section] = document[section] or {}
    for name, resource in document["Resources"].items():
        is_typed = isinstance(resource, dict) and isinstance(resource.get("Type"), str)
        is_whole = is_typed and isinstance(resource.get("Properties") or {}, dict)
        if not (is_whole or name.startswith("Fn::")):
            cause = f"the resource {name} needs a Type, and Properties that are a mapping"
            raise BatchwrightError(cause, "Correct the template.", place)
    return document


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(item) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return list(map(_plain, node.value))
    if node.plain and isinstance(node.value, str):
        return None if node.value in NULLS else _BOOLEANS.get(node.value.lower(), node.value)
    return node.value
