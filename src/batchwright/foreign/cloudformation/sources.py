"""One stack as it is deployed or as it is proposed, wherever that was read from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from batchwright.foreign.planned import Location
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json

NOWHERE = Location(None, None)


class Announced(NamedTuple):
    """What a change set says of one resource. `edited` are the properties that it knows to change."""

    replacement: str
    edited: frozenset[str]
    is_explained: bool  # it has details at all


def _unavailable(*_: object) -> Any:
    raise BatchwrightError("it is not at hand", "Check against the deployed stack, with --stack.")


@dataclass(frozen=True)
class CfnSource:
    """The functions raise BatchwrightError for what cannot be had."""

    place: str  # for messages
    template: Json
    name: str = ""
    location: Location = NOWHERE
    tags: Mapping[str, str] | None = None  # None if it does not say
    parameters: Mapping[str, Any] = field(default_factory=dict)
    resolved: Mapping[str, str] = field(default_factory=dict)  # the values behind SSM parameters
    given_ssm: Mapping[str, str] = field(default_factory=dict)  # what the user says that SSM holds, by name
    file: Path | None = None
    gaps: tuple[Problem, ...] = ()
    physical_ids: Mapping[str, str] = field(default_factory=dict)
    announced: Mapping[str, Announced] | None = None
    nested: Callable[[str, Any], "CfnSource"] = _unavailable  # by logical id and TemplateURL
    text_at: Callable[[Any], str] = _unavailable  # by a path or an S3 location
    # Takes a parameter's name, and returns its value and whether that is secret.
    ssm_value: Callable[[str], tuple[str, bool]] = _unavailable
    importers: Callable[[str], list[str]] | None = None  # by export. None offline.


class Pair(NamedTuple):
    before: CfnSource | None  # None for a new stack
    after: CfnSource
