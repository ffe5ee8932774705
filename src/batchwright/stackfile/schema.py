"""The stack file's JSON Schema, for editors. It knows keys and types; `validate` knows the rules."""

import html
import re

from batchwright.kinds.registry import KINDS
from batchwright.model.values import Json, Kind
from batchwright.parsing.reader import BOOLEAN_WORDS, COMMENT_KEYS, Shape
from batchwright.parsing.shapes import TAGS
from batchwright.stackfile.entries import TAG_LIST, entry_shape
from batchwright.stackfile.settings import CANARY, STACK_FILE

_EXPRESSION = r"\$\{\{"
_JSON_TEXT = r"^\s*[\[{]"
_COMMENT = "^(" + "|".join(key.replace("$", r"\$") for key in COMMENT_KEYS) + ")"
_REFUSED = {name.lower() for kind in Kind for name in KINDS[kind].in_file.refused}
_NUMBERS = {"integer": "integer", "long": "integer", "float": "number", "double": "number"}
_NUMBER_TEXT = {"integer": r"^[-+]?[0-9]+(\.0*)?$", "number": r"^[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"}


def json_schema() -> Json:
    definitions: Json = {}
    settings = _Writer(definitions, "settings")
    schema = settings.structure(STACK_FILE)
    schema["properties"]["tags"].update(_tags(settings))
    for kind in Kind:
        definitions[str(kind)] = _entry(kind, _Writer(definitions, KINDS[kind].service))
        schema["properties"][str(kind)] = {
            "description": f"Each {KINDS[kind].noun} by key, as a {KINDS[kind].create_operation} request.",
            "type": ["object", "null"],
            "patternProperties": {r"^(_comment|\$comment|//)": {}},
            "additionalProperties": {"$ref": f"#/definitions/{kind}"},
        }
    any_entry = {"anyOf": [{"$ref": f"#/definitions/{kind}"} for kind in Kind]}
    schema["properties"]["templates"]["additionalProperties"] = any_entry
    del schema["pattern"]
    own = {name: {"$ref": f"#/properties/{name}"} for name in schema["properties"] if name != "stages"}
    stage = {**schema, "type": ["object", "null"], "properties": own}
    schema["properties"]["stages"]["additionalProperties"] = stage
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Batchwright stack file",
        **schema,
        "type": "object",
        "required": ["stack"],
        "definitions": definitions,
    }


def _entry(kind: Kind, writer: "_Writer") -> Json:
    schema = writer.structure(entry_shape(kind))
    if "tags" in schema["properties"]:
        schema["properties"]["tags"] = _tags(writer)
        schema["patternProperties"][_other_case("tags")] = _tags(writer)
    if KINDS[kind].in_file.has_rollout:
        canary = schema["properties"]["lifecycle"]["properties"]["canary"]
        canary["anyOf"] = [{"type": ["string", "boolean"]}, writer.structure(CANARY)]
    schema["patternProperties"][_any_case(*KINDS[kind].request.READ_ONLY)] = {}
    return schema


def _tags(writer: "_Writer") -> Json:
    mapping = writer.of(TAGS)
    return mapping | {"type": [*mapping["type"], "array"], "items": writer.of(TAG_LIST)["items"]}


class _Writer:
    """Every type also takes null, and text that is an expression; `pattern` applies only to text."""

    def __init__(self, definitions: Json, service: str) -> None:
        self._definitions = definitions
        self._service = service

    def of(self, shape: Shape) -> Json:
        if shape.type == "structure":
            if not shape.name:
                return self.structure(shape)
            name = f"{self._service}.{shape.name}"
            if name not in self._definitions:
                self._definitions[name] = self.structure(shape)
            return {"allOf": [{"$ref": f"#/definitions/{name}"}]}  # a bare $ref hides a description
        if shape.type == "list" and shape.item:
            return _container(["array", "object"], items=self.of(shape.item), maxProperties=0)
        if shape.type == "map" and shape.item:
            return _container(["object"], additionalProperties=self.of(shape.item))
        if shape.type == "document":
            return {"type": ["object", "array", "string", "null"]}
        if shape.enum:
            text = {"type": ["string", "null"], "pattern": f"{_EXPRESSION}|{_any_case(*shape.enum)}"}
            # Editors that follow YAML 1.1 read OFF as a boolean.
            return {"anyOf": [{"enum": [*shape.enum, *([False] if "OFF" in shape.enum else [])]}, text]}
        if number := _NUMBERS.get(shape.type):
            return {"type": [number, "string", "null"], "pattern": f"{_EXPRESSION}|{_NUMBER_TEXT[number]}"}
        if shape.type == "boolean":
            return {
                "type": ["boolean", "string", "null"],
                "pattern": f"{_EXPRESSION}|{_any_case(*BOOLEAN_WORDS)}",
            }
        return {} if shape.type == "any" else {"type": ["string", "number", "boolean", "null"]}

    def structure(self, shape: Shape) -> Json:
        """Editors complete the lower-camel spelling; the patterns accept any other letter case."""
        properties: Json = {}
        patterns: Json = {_COMMENT: {}}
        for name, member in shape.members.items():
            spelled = name[0].lower() + name[1:]
            properties[spelled] = self.of(member)
            patterns[_other_case(spelled)] = self.of(member)
            if summary := _summary(shape.documentation.get(name, "")):
                properties[spelled]["description"] = summary
        if extras := (shape.ignored | shape.ignored_if_empty) - _REFUSED:
            patterns[_any_case(*sorted(extras))] = {}
        return _container(
            ["object"], properties=properties, patternProperties=patterns, additionalProperties=False
        )


def _container(types: list[str], **keywords: object) -> Json:
    return {"type": [*types, "string", "null"], "pattern": f"{_EXPRESSION}|{_JSON_TEXT}", **keywords}


def _any_case(*words: str) -> str:
    """JSON Schema's patterns have no flag for it."""
    spelled = (
        "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c.replace(".", r"\.") for c in word)
        for word in words
    )
    return f"^({'|'.join(spelled)})$"


def _other_case(word: str) -> str:
    return f"^(?!{word}$)" + _any_case(word).removeprefix("^")


def _summary(documentation: str) -> str:
    """The first paragraph of botocore's HTML."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", documentation.partition("</p>")[0])).split())
