"""Which definitions, queues, machines and environments something names (SF9-SF11, EB1-EB5).

Each source only chooses which of its values to pass to `_read`. So a form that holds in one holds in all.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from batchwright.model.submissions import SUBMIT, Submissions, submissions, submissions_in_variables
from batchwright.model.values import Json, mappings_in, name_in

REVISION_ARN = re.compile(r"job-definition/([A-Za-z0-9_-]+):(\d{1,9})(?!\d)")
_NAME = r"[A-Za-z0-9_-]+"
# A pin can hide anywhere, so all text is searched. A false match only keeps a revision longer.
_PIN = re.compile(rf"(?<![A-Za-z0-9_-])(?=({_NAME}):(\d{{1,9}})(?!\d))")
_BARE_DEFINITION = re.compile(rf"job-definition/({_NAME})(?![A-Za-z0-9_-]|:\d)")
_QUEUE = re.compile(rf"job-queue/({_NAME})")
# A whole ARN is kept whole, so that a namesake in another region or account refuses no plan.
_ENVIRONMENT = re.compile(
    rf"arn:[\w-]+:batch:[\w-]+:\d+:compute-environment/{_NAME}|:compute-environment/({_NAME})"
)
_ENVIRONMENT_VARIABLE = re.compile(r"(\w+_)?compute_?environment(_?name)?", re.IGNORECASE)
_ON_AN_ENVIRONMENT = re.compile(r":batch:\w+ComputeEnvironment", re.IGNORECASE)
_MACHINE = re.compile(r":stateMachine:([^:/\s\"'\\]+)(?::(\d{1,9})(?![\w-]))?")
_ONE_NAME = re.compile(rf"(arn:\S+/)?{_NAME}(:\d+)?")
_ARN = re.compile(r"arn:[^\s\"',;]+")
# `--queue=side`, "side,main" and `${QUEUE:-side}` have the word `side`. `side.py` and `/data/side` do not.
_BETWEEN_WORDS = re.compile(r":-|://|[\s\"'`\\=,;:@|&<>(){}\[\]]+")
# `side/work` has both words. What begins like this is a path, or a URL's host and path, and has neither.
_PATH_STARTS = ("/", ".", "~", "$")
_URL_START = re.compile(r"\b(?:s3|https?)://")
_SHORT_OPTION = re.compile(r"-[A-Za-z](.+)")  # `-qside`
# `CHILD=align CHILD_REV=3`. A version of anything but a definition is more likely a program's.
_REVISION_APART = re.compile(
    r"(?:rev(?:ision)?|def(?:inition)?[_-]?ver(?:sion)?)(?:[_-]?(?:number|num|no))?\W+(\d{1,9})\b",
    re.IGNORECASE,
)
_START = re.compile(r":(states|sfn):start(Sync)?Execution", re.IGNORECASE)

# A state called `align` is no use of the definition `align`. Inside data, these keys are the user's own.
_LABELS = {"startat", "next", "default", "type", "comment", "resource", "errorequals", "error", "cause"}
_LABELS |= {"id", "rolearn"}
_DATA = {"parameters", "arguments", "input", "result", "assign", "output", "itemselector", "resultselector"}
_NEVER_A_NAME = ("jobname", "image")
_PASSED_ON = re.compile(r"(Parameters|Input|\w+Overrides?)(\.\$)?")
_EXACT = ("jobqueue", "jobdefinition")
_ENVIRONMENT_FIELDS = ("computeenvironment", "computeenvironments")
_REMARKS = ("Comment", "Tags")
_PASSED_TO_A_JOB = ("command", "args", "parameters", "environment", "env")
_NO_REFERENCE = ("image", "tags", "jobDefinitionArn")
_JSON_STARTS = ("{", "[")
_NO_SUBMISSIONS = Submissions()


class Mentions(NamedTuple):
    """A `word` stands on its own in a value, so it may be any name, or a coincidence."""

    pins: frozenset[tuple[str, int]] = frozenset()
    definitions: frozenset[str] = frozenset()  # named without a revision
    queues: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    versions: frozenset[tuple[str, int]] = frozenset()  # of machines
    consumables: frozenset[str] = frozenset()
    environments: frozenset[str] = frozenset()  # names or ARNs, as they are written
    words: frozenset[str] = frozenset()
    numbers: frozenset[int] = frozenset()  # of revisions, given apart from their names
    computes_definition: bool = False
    computes_queue: bool = False
    computes_machine: bool = False
    computes_environment: bool = False
    passes_its_input: bool = False  # to a job or an execution, which may take a name from it
    starts_work: bool = False  # jobs, or executions
    submissions: Submissions = _NO_SUBMISSIONS  # of a machine, a trigger or a function


NOTHING = Mentions()


def mentions(document: Any) -> Mentions:
    """Of a state machine or a trigger. `document` is any JSON value. JSON inside its strings is read too."""
    nodes = list(_walk(document))
    submits = [node.value for node in nodes if _is_task(node.value, SUBMIT)]
    starts = [node.value for node in nodes if _is_task(node.value, _START)]
    scalings = [node.value for node in nodes if _is_task(node.value, _ON_AN_ENVIRONMENT)]
    named = _read(nodes)._replace(
        computes_environment=any(_is_computed(task, "ComputeEnvironment") for task in scalings),
        computes_definition=any(_is_computed(task, "JobDefinition") for task in submits),
        computes_queue=any(_is_computed(task, "JobQueue") for task in submits),
        computes_machine=any(_is_computed(task, "StateMachineArn") for task in starts),
        starts_work=bool(submits or starts),
        submissions=submissions(document),
    )
    if named.environments:  # A caller can get a plan refused, which is too much for a comment or a tag.
        named = named._replace(environments=_read(list(_walk(document, skipped=_REMARKS))).environments)
    computes_a_name = (
        named.computes_definition
        or named.computes_queue
        or named.computes_machine
        or named.computes_environment
    )
    return named._replace(passes_its_input=computes_a_name or any(map(_passes_its_input, submits + starts)))


def mentions_of_variables(variables: Mapping[str, str]) -> Mentions:
    """Of a function's environment, or of tags."""
    named = _of_passed_values(tuple(variables.items()))
    given = _names(text for key, text in variables.items() if _ENVIRONMENT_VARIABLE.fullmatch(key))
    return named._replace(
        environments=named.environments | given,
        submissions=submissions_in_variables(variables.values()),
    )


def with_input(named: Mentions, given: str) -> Mentions:
    """Of an execution that passes its input on."""
    more = _of_passed_values((("", given),))
    sets = ("pins", "definitions", "queues", "machines", "versions", "environments", "words", "numbers")
    return named._replace(**{name: getattr(named, name) | getattr(more, name) for name in sets})


def among(named: Mentions, names: Set[str]) -> Mentions:
    """Without the words that name nothing here, such as sample ids, paths and times."""
    words = frozenset(word for word in named.words if word in names)
    return named._replace(
        pins=frozenset(pin for pin in named.pins if pin[0] in names),
        words=words,
        numbers=named.numbers if words or named.definitions else frozenset(),
    )


def mentions_of_definition(name: str, request: Json) -> Mentions:
    """What a revision passes to its jobs. An image's `name:tag` is no pin, and nor is its own name."""
    found, passed = _in_text("\n".join(_texts(request))), mentions_of_job(request)
    return Mentions(
        machines=found.machines,
        versions=found.versions,
        environments=found.environments,
        pins=frozenset(pin for pin in found.pins if pin[0] != name),
        definitions=(found.definitions | passed.definitions) - {name},
        queues=found.queues | passed.queues,
        words=passed.words - {name},
        numbers=passed.numbers,
        consumables=passed.consumables,
    )


def _texts(request: Json) -> list[str]:
    """A quicker `_walk`, for every revision of a region. Its keys count too, since some are the user's."""
    texts: list[str] = []
    pending: list[Any] = [request]
    for value in pending:
        if isinstance(value, dict):
            pending += [part for pair in value.items() if pair[0] not in _NO_REFERENCE for part in pair]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and value.lstrip().startswith(_JSON_STARTS):
            texts += (node.value for node in _walk(value, _NO_REFERENCE) if isinstance(node.value, str))
        elif isinstance(value, str):
            texts.append(value)
    return texts


def mentions_of_job(described: Json) -> Mentions:
    """What a job was given, by its definition or its submitter: DescribeJobs shows the two merged."""
    named = _of_passed_values(tuple(_passed_values(described)))
    consumables = frozenset(
        name_in(str(entry.get("consumableResource"))) for entry in consumables_in(described)
    )
    return named._replace(consumables=consumables) if consumables else named


def consumables_in(holder: Json) -> list[Json]:
    """The entries of a definition's or a job's lists of consumable resources."""
    nodes = holder.get("nodeProperties")
    ranges = mappings_in(nodes.get("nodeRangeProperties")) if isinstance(nodes, dict) else []
    blocks = (one.get("consumableResourceProperties") for one in (holder, *(one for _, one in ranges)))
    lists = (block.get("consumableResourceList") for block in blocks if isinstance(block, dict))
    return [entry for given in lists for _, entry in mappings_in(given)]


@lru_cache(maxsize=1024)  # most jobs of an account are given the same
def _of_passed_values(values: tuple[tuple[str, str], ...]) -> Mentions:
    return _read([node for name, text in values for node in _walk(text, is_data=True, label=name)])


def _read(nodes: list["_Node"]) -> Mentions:
    texts = [node for node in nodes if isinstance(node.value, str)]
    found = _in_text("\n".join(node.value for node in texts))
    scalars = (node for node in nodes if isinstance(node.value, str | int))
    numbers = _REVISION_APART.findall(" ".join(f"{node.label} {node.value}" for node in scalars))

    def given_as(key: str) -> frozenset[str]:
        return frozenset(name_in(node.value) for node in texts if node.key == key)

    def may_be_a_name(node: _Node) -> bool:
        is_label = node.key in _NEVER_A_NAME or (node.key in _LABELS and not node.is_data)
        return not is_label and not (node.key in _EXACT and _ONE_NAME.fullmatch(node.value))

    return found._replace(
        definitions=found.definitions | given_as("jobdefinition"),
        queues=found.queues | given_as("jobqueue"),
        consumables=given_as("consumableresource"),
        environments=found.environments | _names(n.value for n in texts if n.key in _ENVIRONMENT_FIELDS),
        words=_words(node.value for node in texts if may_be_a_name(node)),
        numbers=frozenset(map(int, numbers)),
    )


def _names(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(_ONE_NAME.fullmatch, texts))


def _passed_values(value: Any) -> Iterator[tuple[str, str]]:
    """Each with the name of its variable or parameter, if it has one."""
    if isinstance(value, list):
        for item in value:
            yield from _passed_values(item)
    for key, item in value.items() if isinstance(value, dict) else ():
        if key not in _PASSED_TO_A_JOB:
            yield from _passed_values(item) if isinstance(item, dict | list) else ()
        elif isinstance(item, dict):
            yield from ((name, text) for name, text in item.items() if isinstance(text, str))
        elif isinstance(item, list):
            pairs = ((e.get("name"), e.get("value")) if isinstance(e, dict) else ("", e) for e in item)
            yield from ((str(name), text) for name, text in pairs if isinstance(text, str))


def _in_text(text: str) -> Mentions:
    if ":" not in text and "/" not in text:  # Every pattern below has one of them.
        return NOTHING
    machines = _MACHINE.findall(text)
    return Mentions(
        pins=frozenset((name, int(revision)) for name, revision in _PIN.findall(text.replace(":-", ": "))),
        definitions=frozenset(_BARE_DEFINITION.findall(text)),
        queues=frozenset(_QUEUE.findall(text)),
        environments=frozenset(found[1] or found[0] for found in _ENVIRONMENT.finditer(text)),
        machines=frozenset(name for name, _ in machines),
        versions=frozenset((name, int(number)) for name, number in machines if number),
    )


def _words(texts: Iterable[str]) -> frozenset[str]:
    words = set(_BETWEEN_WORDS.split(_URL_START.sub(" /", _ARN.sub(" ", " ".join(texts)))))
    words |= {match[1] for word in words if (match := _SHORT_OPTION.fullmatch(word))}
    joined = [word for word in words if "/" in word and not word.startswith(_PATH_STARTS)]
    return frozenset(words.union(*(word.split("/") for word in joined)) - {""})


class _Node(NamedTuple):
    key: str  # in lower case
    value: Any
    is_data: bool
    label: str = ""  # the name of the variable or parameter whose value it is


def _walk(
    document: Any, skipped: tuple[str, ...] = (), is_data: bool = False, label: str = ""
) -> Iterator[_Node]:
    """In the document's order, so that `--revision` comes just before its number."""
    pending = [_Node("", document, is_data, label)]
    while pending:
        key, value, is_data, label = pending.pop()
        if isinstance(value, str) and value.lstrip().startswith(_JSON_STARTS):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield _Node(key, value, is_data, label)
        if isinstance(value, dict):
            variable = value.get("name", value.get("Name"))
            for name, item in reversed(value.items()):
                lower = name.lower()
                holds_data = is_data or (lower in _DATA and key != "states")
                if name not in skipped:
                    pending.append(
                        _Node(lower, item, holds_data, str(variable) if lower == "value" else name)
                    )
                if is_data or ":" in name:
                    pending.append(_Node("", name, is_data))
        elif isinstance(value, list):
            pending.extend(_Node(key, item, is_data) for item in reversed(value))


def _passes_its_input(task: Json) -> bool:
    request = task.get("Parameters", task.get("Arguments"))
    passed = (
        {k: v for k, v in request.items() if _PASSED_ON.fullmatch(k)} if isinstance(request, dict) else {}
    )
    text = json.dumps(passed)
    return '.$"' in text or "{%" in text


def _is_task(value: Any, resource: re.Pattern[str]) -> bool:
    return isinstance(value, dict) and bool(resource.search(str(value.get("Resource", ""))))


def _is_computed(task: dict[str, Any], field: str) -> bool:
    """`Field.$`, a JSONata expression, or a request that is the state's input (SF10)."""
    request = task.get("Parameters", task.get("Arguments"))
    value = request.get(field) if isinstance(request, dict) else None
    return value is None or "{%" in str(value)
