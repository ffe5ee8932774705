"""Which definitions, queues and machines a state machine or a trigger names (SF9-SF11, EB1-EB5)."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from batchwright.resources.kinds import name_in

_NAME = r"[A-Za-z0-9_-]+"
# A pin can hide anywhere, so all text is searched. A false match only keeps a revision longer.
_PIN = re.compile(rf"(?<![A-Za-z0-9_-])(?=({_NAME}):(\d{{1,9}})(?!\d))")
_BARE_DEFINITION = re.compile(rf"job-definition/({_NAME})(?![A-Za-z0-9_-]|:\d)")
_QUEUE = re.compile(rf"job-queue/({_NAME})")
_MACHINE = re.compile(r":stateMachine:([^:/\s\"'\\]+)")
_SUBMIT = re.compile(r":batch:submitJob", re.IGNORECASE)


@dataclass(frozen=True)
class Mentions:
    pins: frozenset[tuple[str, int]] = frozenset()
    definitions: frozenset[str] = frozenset()  # named without a revision
    queues: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    computes_definition: bool = False
    computes_queue: bool = False
    submits_jobs: bool = False


def mentions(document: Any) -> Mentions:
    """`document` is any JSON value. JSON inside its strings is read too."""
    nodes = list(_walk(document, ""))
    texts = [(key.lower(), value) for key, value in nodes if isinstance(value, str)]
    text = "\n".join(value for _, value in texts)
    tasks = [value for _, value in nodes if _is_batch_task(value)]
    computes_definition = any(_is_computed(task, "JobDefinition") for task in tasks)
    computes_queue = any(_is_computed(task, "JobQueue") for task in tasks)

    def named(field: str, computed: bool) -> set[str]:
        # A computed name may come from any literal in the document.
        return {name_in(value) for key, value in texts if computed or key == field}

    return Mentions(
        pins=frozenset((name, int(revision)) for name, revision in _PIN.findall(text)),
        definitions=frozenset(
            named("jobdefinition", computes_definition) | {*_BARE_DEFINITION.findall(text)}
        ),
        queues=frozenset(named("jobqueue", computes_queue) | {*_QUEUE.findall(text)}),
        machines=frozenset(_MACHINE.findall(text)),
        computes_definition=computes_definition,
        computes_queue=computes_queue,
        submits_jobs=bool(tasks),
    )


def _walk(document: Any, key: str) -> Iterator[tuple[str, Any]]:
    pending = [(key, document)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield key, value
        if isinstance(value, dict):
            pending.extend(value.items())
            pending.extend(("", name) for name in value if ":" in name)
        elif isinstance(value, list):
            pending.extend((key, item) for item in value)


def _is_batch_task(value: Any) -> bool:
    return isinstance(value, dict) and bool(_SUBMIT.search(str(value.get("Resource", ""))))


def _is_computed(task: dict[str, Any], field: str) -> bool:
    """`Field.$`, a JSONata expression, or a request that is the state's input (SF10)."""
    request = task.get("Parameters", task.get("Arguments"))
    value = request.get(field) if isinstance(request, dict) else None
    return value is None or "{%" in str(value)
