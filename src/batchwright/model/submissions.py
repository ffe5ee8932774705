"""What a state machine or a trigger is certain to submit. `Mentions` has all that it might."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

SUBMIT = re.compile(r":batch:submitJob", re.IGNORECASE)
_FIXED = re.compile(r"(arn:[\w:-]+/)?[\w-]+(:\d{1,9})?", re.ASCII)  # and so no expression
_ROLE_ACCOUNT = re.compile(r":iam::(\d{12}):role/")
_QUEUE_ARN = re.compile(r"arn:[\w-]+:batch:[\w-]+:\d+:job-queue/[\w-]+", re.ASCII)
_DEFINITION_ARN = re.compile(r"arn:[\w-]+:batch:[\w-]+:\d+:job-definition/[\w-]+:\d{1,9}(?!\d)", re.ASCII)


class Submissions(NamedTuple):
    """Names or ARNs, as they are written. `passed_on` are the ARNs of other revisions in its text."""

    definitions: frozenset[str] = frozenset()
    queues: frozenset[str] = frozenset()
    passed_on: frozenset[str] = frozenset()


def submissions(document: Any) -> Submissions:
    """Of a machine's definition, a rule's or a schedule's targets, or a pipe's target and its parameters."""
    parsed = _parsed(document)
    requests = list(_requests(parsed))
    definitions, queues = (
        frozenset(text for request in requests if _is_fixed(text := request.get(field)))
        for field in ("JobDefinition", "JobQueue")
    )
    in_text = _DEFINITION_ARN.findall(document if isinstance(document, str) else str(document))
    return Submissions(definitions, queues, frozenset(in_text) - definitions)


def submissions_in_variables(values: Collection[str]) -> Submissions:
    """A variable that is a revision's or a queue's ARN, and nothing else, is there to be submitted."""
    definitions = frozenset(filter(_DEFINITION_ARN.fullmatch, values))
    in_text = frozenset(_DEFINITION_ARN.findall(" ".join(values)))
    return Submissions(definitions, frozenset(filter(_QUEUE_ARN.fullmatch, values)), in_text - definitions)


def _is_fixed(given: Any) -> TypeGuard[str]:
    return isinstance(given, str) and _FIXED.fullmatch(given) is not None


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _requests(value: Any) -> Iterator[dict[str, Any]]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and _QUEUE_ARN.fullmatch(item):  # a target
            yield {"JobQueue": item}
        elif isinstance(item, dict):
            yield from (request for request in _own_requests(item) if isinstance(request, dict))
            states = item.get("States")
            inner = [item.get(key) for key in ("Arn", "Iterator", "ItemProcessor")]
            yield from _requests([*inner, *(states.values() if isinstance(states, dict) else ())])
            yield from _requests(item.get("Branches"))


def _own_requests(item: dict[str, Any]) -> list[Any]:
    if SUBMIT.search(str(item.get("Resource"))):
        request = item.get("Parameters", item.get("Arguments"))
        return [_as_another_role(request, str(item["Credentials"])) if "Credentials" in item else request]
    if SUBMIT.search(str(item.get("Arn"))):
        return [_parsed(item.get("Input"))]
    return [item.get("BatchParameters"), item.get("BatchJobParameters")]


def _as_another_role(request: Any, credentials: str) -> dict[str, str]:
    """A name is then one of that role's account. Its ARN here has no region."""
    account = found[1] if (found := _ROLE_ACCOUNT.search(credentials)) else "unknown"
    given = (
        {key: text for key, text in request.items() if _is_fixed(text)} if isinstance(request, dict) else {}
    )
    return {
        key: text if text.startswith("arn:") else f"arn:aws:batch::{account}:any/{text}"
        for key, text in given.items()
    }
