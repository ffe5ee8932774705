"""Which definitions, queues and machines something names (SF9-SF11, EB1-EB5)."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from batchwright.resources.kinds import name_in
from batchwright.resources.values import Json

_NAME = r"[A-Za-z0-9_-]+"
# A pin can hide anywhere, so all text is searched. A false match only keeps a revision longer.
_PIN = re.compile(rf"(?<![A-Za-z0-9_-])(?=({_NAME}):(\d{{1,9}})(?!\d))")
_BARE_DEFINITION = re.compile(rf"job-definition/({_NAME})(?![A-Za-z0-9_-]|:\d)")
_QUEUE = re.compile(rf"job-queue/({_NAME})")
_MACHINE = re.compile(r":stateMachine:([^:/\s\"'\\]+)(?::(\d{1,9})(?![\w-]))?")
_ARN = re.compile(r"arn:[^\s\"',;]+")
# `--queue=side`, "side,main" and `${QUEUE:-side}` have the word `side`. `side.py` and `/data/side` do not.
_BETWEEN_WORDS = re.compile(r":-|[\s\"'`\\=,;:|&<>(){}\[\]]+")
_SUBMIT = re.compile(r":batch:submitJob", re.IGNORECASE)
_START = re.compile(r":(states|sfn):start(Sync)?Execution", re.IGNORECASE)

# A state called `align` is no use of the definition `align`.
_LABELS = {"startat", "next", "default", "type", "comment", "resource", "errorequals", "error", "cause"}
_LABELS |= {"jobname", "id", "rolearn", "image"}
_EXACT = ("jobqueue", "jobdefinition")
_PASSED_TO_A_JOB = ("command", "args", "parameters", "environment", "env")
_NO_REFERENCE = ("image", "tags", "jobDefinitionArn")


@dataclass(frozen=True)
class Mentions:
    """A `word` stands on its own in a value, so it may be any name, or a coincidence."""

    pins: frozenset[tuple[str, int]] = frozenset()
    definitions: frozenset[str] = frozenset()  # named without a revision
    queues: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    versions: frozenset[tuple[str, int]] = frozenset()  # of machines
    words: frozenset[str] = frozenset()
    computes_definition: bool = False
    computes_queue: bool = False
    computes_machine: bool = False
    starts_work: bool = False  # jobs, or executions


NOTHING = Mentions()


def mentions(document: Any) -> Mentions:
    """Of a state machine or a trigger. `document` is any JSON value. JSON inside its strings is read too."""
    nodes = list(_walk(document, ""))
    texts = [(key.lower(), value) for key, value in nodes if isinstance(value, str)]
    submits = [value for _, value in nodes if _is_task(value, _SUBMIT)]
    starts = [value for _, value in nodes if _is_task(value, _START)]
    values = [(key, value) for key, value in texts if key not in _LABELS]
    found = _in_text("\n".join(value for _, value in texts))
    return replace(
        found,
        definitions=found.definitions | {name_in(value) for key, value in values if key == "jobdefinition"},
        queues=found.queues | {name_in(value) for key, value in values if key == "jobqueue"},
        words=_words(value for key, value in values if key not in _EXACT or "{%" in value),
        computes_definition=any(_is_computed(task, "JobDefinition") for task in submits),
        computes_queue=any(_is_computed(task, "JobQueue") for task in submits),
        computes_machine=any(_is_computed(task, "StateMachineArn") for task in starts),
        starts_work=bool(submits or starts),
    )


def mentions_of_definition(name: str, request: Json) -> Mentions:
    """What a revision passes to its jobs. An image's `name:tag` is no pin, and nor is its own name."""
    texts = (value for _, value in _walk(request, "", skipped=_NO_REFERENCE) if isinstance(value, str))
    found = _in_text("\n".join(texts))
    return replace(
        found,
        pins=frozenset(pin for pin in found.pins if pin[0] != name),
        definitions=found.definitions - {name},
        words=mentions_of_job(request).words - {name},
    )


def mentions_of_job(described: Json) -> Mentions:
    """What a job was given, by its definition or its submitter: DescribeJobs shows the two merged."""
    return _of_passed_values(tuple(_passed_values(described)))


@lru_cache(maxsize=1024)  # most jobs of an account are given the same
def _of_passed_values(values: tuple[str, ...]) -> Mentions:
    texts = [value for _, value in _walk(list(values), "") if isinstance(value, str)]
    return replace(_in_text("\n".join(texts)), words=_words(texts))


def _passed_values(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _passed_values(item)
    for key, item in value.items() if isinstance(value, dict) else ():
        if key not in _PASSED_TO_A_JOB:
            yield from _passed_values(item)
        elif isinstance(item, dict | list):
            for entry in item.values() if isinstance(item, dict) else item:
                text = entry.get("value") if isinstance(entry, dict) else entry
                if isinstance(text, str):
                    yield text


def _in_text(text: str) -> Mentions:
    machines = _MACHINE.findall(text)
    return Mentions(
        pins=frozenset((name, int(revision)) for name, revision in _PIN.findall(text.replace(":-", ": "))),
        definitions=frozenset(_BARE_DEFINITION.findall(text)),
        queues=frozenset(_QUEUE.findall(text)),
        machines=frozenset(name for name, _ in machines),
        versions=frozenset((name, int(number)) for name, number in machines if number),
    )


def _words(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(_BETWEEN_WORDS.split(_ARN.sub(" ", " ".join(texts)))) - {""}


def _walk(document: Any, key: str, skipped: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    pending = [(key, document)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield key, value
        if isinstance(value, dict):
            pending.extend(item for item in value.items() if item[0] not in skipped)
            pending.extend(("", name) for name in value if ":" in name)
        elif isinstance(value, list):
            pending.extend((key, item) for item in value)


def _is_task(value: Any, resource: re.Pattern[str]) -> bool:
    return isinstance(value, dict) and bool(resource.search(str(value.get("Resource", ""))))


def _is_computed(task: dict[str, Any], field: str) -> bool:
    """`Field.$`, a JSONata expression, or a request that is the state's input (SF10)."""
    request = task.get("Parameters", task.get("Arguments"))
    value = request.get(field) if isinstance(request, dict) else None
    return value is None or "{%" in str(value)
