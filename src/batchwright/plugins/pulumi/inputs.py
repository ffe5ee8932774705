"""One resource's inputs: what they ask of the engine, and which of their text is secret."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from batchwright.foreign.dialects.argument_table import ARGUMENTS
from batchwright.foreign.dialects.arguments import PULUMI, Translation
from batchwright.kinds.registry import KINDS
from batchwright.model.durations import parse_duration
from batchwright.model.masking import MASK, redact
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, Unknown, leaves
from batchwright.operations.single.records import ResourceSpec, findings
from batchwright.plugins import adapter
from batchwright.plugins.pulumi import paths, wire
from batchwright.plugins.pulumi.validation import as_text, misshapen

_TEXTS = ("name", "namePrefix", "region", "tags")
_IDENTITY = ("name", "namePrefix", "region")
# Masking every "1" in a message, because a secret document asks for one vCPU, would hide nothing.
_SHORTEST_IN_A_DOCUMENT = 3
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.+?)(?:\.\.\.|…)?\1(?!\w)""")


def canonical(kind: Kind, properties: Json) -> Json:
    """In the schema's spelling, with secrets still wrapped."""
    result: Json = {}
    for key, value in properties.items():
        bare = wire.plain(value)
        for name, item in PULUMI.canonical(kind, {key: bare}).items():
            item = as_text(item) if name in _TEXTS else item
            if item is not None and name != "tagsAll" and not name.startswith("__"):
                result[name] = value if item == bare else wire.as_secret_as(item, value)
    return result


@dataclass(frozen=True)
class Inputs:
    """`properties` are canonical. Both they and `default_tags` may hold secret wrappers."""

    kind: Kind
    properties: Json
    default_tags: Any

    @cached_property
    def plain(self) -> Json:
        return dict(wire.plain(self.properties))

    @cached_property
    def given(self) -> Translation:
        return PULUMI.read(self.kind, self.plain)

    @property
    def tags_all(self) -> Any:
        tags = adapter.all_tags(wire.plain(self.default_tags), self.given.tags)
        return wire.as_secret_as(tags, self.default_tags, self.properties.get("tags"))

    @property
    def checked(self) -> Json:
        """`tagsAll` is among the checked inputs so that Pulumi can show a change of the default tags."""
        return {**self.properties, "tagsAll": self.tags_all}

    @cached_property
    def secrets(self) -> frozenset[str]:
        parts = wire.secret_parts([self.properties, self.default_tags])
        return frozenset(text for part in parts for leaf in leaves(part) for text in _texts_in(leaf))

    def spec(self, name: str, instance: str | None = None, olds: Json | None = None) -> ResourceSpec:
        """`olds` are the outputs in the state."""
        defaults, arn = wire.plain(self.default_tags), wire.plain((olds or {}).get("arn"))
        return adapter.spec_of(
            self.kind, name, self.given, defaults, instance=instance, arn=arn, secrets=self.secrets
        )

    def timeout(self, operation: str, custom_seconds: float = 0) -> timedelta | None:
        """The `custom_timeouts` option, or else the `timeouts` argument. Raises ValueError."""
        if custom_seconds > 0:
            return timedelta(seconds=custom_seconds)
        timeouts = self.plain.get("timeouts")
        text = timeouts.get(operation) if isinstance(timeouts, dict) else None
        return parse_duration(str(text)) if text and not isinstance(text, Unknown) else None

    def shape_problems(self) -> list[Problem]:
        table = [replace(a, required=False) if a.pulumi == "name" else a for a in ARGUMENTS[self.kind]]
        problems = list(misshapen(table, self.plain))
        for key in _IDENTITY:
            if wire.has_secret(self.properties.get(key)):
                cause = "This cannot be a secret, because it is part of the resource's id and ARN"
                problems.append(Problem(cause, "Pass it through `Output.unsecret`.", key))
        if self.plain.get("name") and self.plain.get("namePrefix"):
            problems.append(Problem("This conflicts with `name`", "Give one of them.", "namePrefix"))
        for operation in ("create", "update", "delete"):
            try:
                self.timeout(operation)
            except ValueError as error:
                problems.append(Problem(str(error), place=f"timeouts.{operation}"))
        return problems

    def findings(self) -> tuple[list[Problem], list[Problem]]:
        """The errors and the warnings that need no account. The shape must be sound."""
        name = self.given.name if isinstance(self.given.name, str) else "unknown"
        errors, warnings = ([self._placed(item) for item in found] for found in findings(self.spec(name)))
        return list(self.given.errors) or errors, [*self.given.warnings, *warnings]

    def _placed(self, problem: Problem) -> Problem:
        """At the argument, where the engine names a field of the API."""
        if problem.place == KINDS[self.kind].name_field:
            return replace(problem, place="name")
        table = [item for item in ARGUMENTS[self.kind] if item.type != "json"]
        return replace(problem, place=paths.spell(paths.of_field(table, problem.place)) or problem.place)

    def masked(self, text: str) -> str:
        """Also masks a quotation of part of a secret, which a message about bad input may hold."""
        values = [secret for secret in self.secrets if _document(secret) is None]  # its keys may be named

        def hide(quoted: re.Match[str]) -> str:
            return MASK if any(quoted[2] in repr(value) for value in values) else quoted[0]

        return redact(_QUOTED.sub(hide, text), self.secrets)


def _texts_in(leaf: Any) -> Iterator[str]:
    if isinstance(leaf, Unknown | bool | None):
        return
    text = str(leaf)
    yield text
    inner = (str(item) for item in leaves(_document(text)) if not isinstance(item, bool | None))
    yield from (item for item in inner if len(item) >= _SHORTEST_IN_A_DOCUMENT)


def _document(text: str) -> Json | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
