"""The parts of a stack file that are Batchwright's own, not AWS's."""

import re
from dataclasses import replace
from typing import Any

from batchwright.model.desired import PROBE, Canary, Lifecycle, Retention, Source
from batchwright.model.durations import parse_duration, parse_timeout
from batchwright.model.masking import holds_secret
from batchwright.model.values import Deferred, Kind, Unknown
from batchwright.parsing.nodes import FAILED, Node, describe, locate
from batchwright.parsing.reader import ANY, TEXT, Reader, Shape
from batchwright.parsing.report import Report
from batchwright.parsing.shapes import TAGS

_TEXTS = Shape("list", item=TEXT)
_MAPPING = Shape("map", item=ANY)
_LISTS_OF_NAMES = {  # each with its field of `Retention`
    "ignoreMachines": "ignored_machines",
    "onlyMachines": "only_machines",
    "ignoreBuses": "ignored_buses",
    "ignoreFunctions": "ignored_functions",
    "ignoreWords": "ignored_words",
}

SOURCES = Shape("structure", members={"tfstate": Shape("map", item=TEXT), "pulumi": Shape("map", item=TEXT)})
RETENTION = Shape(
    "structure",
    members={
        "keep": TEXT,
        "grace": TEXT,
        "scan": Shape("list", item=Shape("string", enum=tuple(map(str, Source)))),
        **dict.fromkeys(_LISTS_OF_NAMES, _TEXTS),
    },
    documentation={
        "keep": "How many of the newest revisions always stay, counting the current one; or `all`.",
        "grace": "How long what is old or removed keeps working: 30m, 2d. With 0s, recent use holds nothing.",
        "scan": "Where to look for things that still need a revision. The default is everywhere.",
        "ignoreMachines": "Others' machines that are not scanned, and so hold nothing. `*` is any text.",
        "onlyMachines": "Scan only these of others' state machines. The rest hold nothing. `*` is any text.",
        "ignoreBuses": "Event buses whose rules are not scanned, and so hold nothing. `*` is any text.",
        "ignoreFunctions": "Lambda functions that are not scanned, and so hold nothing. `*` is any text.",
        "ignoreWords": "Names that hold nothing as a bare word, such as in a command. An ARN still holds.",
    },
)
CANARY = Shape("structure", members={"jobDefinition": TEXT, "timeout": TEXT})
PLAIN_LIFECYCLE = Shape(
    "structure",
    members={"ignore": _TEXTS},
    documentation={"ignore": "Paths of fields that others set. Once it exists, AWS's values stay."},
)
LIFECYCLE = Shape(
    "structure",
    members={
        "rollout": Shape("string", enum=("auto", "in-place", "replace")),
        "moveForeignQueues": Shape("boolean"),
        "canary": ANY,  # text, a boolean, or a CANARY
        **PLAIN_LIFECYCLE.members,
    },
    documentation={
        **PLAIN_LIFECYCLE.documentation,
        "rollout": "How a change that replaces instances is made.",
        "moveForeignQueues": "Whether a replacement may repoint queues that the stack does not own.",
        "canary": "What proves new capacity: a KEY, {jobDefinition: KEY, timeout: 20m}, or false.",
    },
)
STACK_FILE = Shape(
    "structure",
    members={
        "stack": TEXT,
        "region": TEXT,
        "allowedAccounts": _TEXTS,
        "tags": TAGS,
        "vars": _MAPPING,
        "retention": RETENTION,
        "lock": TEXT,
        "sources": SOURCES,
        "outputs": _MAPPING,
        "namePrefix": TEXT,
        "pinImages": Shape("boolean"),
        "tagInstances": Shape("boolean"),
        "ignoreTags": _TEXTS,
        "templates": _MAPPING,
        "stages": _MAPPING,
        **{str(kind): _MAPPING for kind in Kind},
    },
    required=("stack",),
    documentation={
        "stack": "The name that marks this stack's resources as its own.",
        "region": "The AWS region. The default comes from the SDK's usual settings.",
        "allowedAccounts": "Refuse to run with credentials for any other account.",
        "tags": "Tags for every resource. A resource's own tag wins.",
        "vars": "Defaults for ${{ vars.NAME }}, overridden by --var NAME=VALUE.",
        "retention": "When old job definition revisions and launch template versions are retired.",
        "lock": "An S3 object, s3://BUCKET/KEY, that keeps two applies apart.",
        "sources": "Terraform states and Pulumi exports that expressions may read.",
        "outputs": "Values to print after an apply.",
        "namePrefix": "Goes before every name that defaults to its key.",
        "pinImages": "Deploy the tags of private ECR images as digests.",
        "tagInstances": "Put each environment's tags, the stack's included, on its instances too.",
        "ignoreTags": "Keys of others' tags, which are never compared or removed. `*` is any text.",
        "templates": "Parts of requests, for `extends`.",
        "stages": "Variants of this file, chosen by --stage. Each is merged over the rest, and null removes.",
    },
)
STAGE = replace(
    STACK_FILE,
    members={key: shape for key, shape in STACK_FILE.members.items() if key != "stages"},
    required=(),
)

_MACHINE_PATTERN = (re.compile(r"[\w.+=@*-]{1,80}"), "Write a machine's name, not its ARN. `*` is any text.")
_FORMS = {
    "stack": (
        re.compile(r"(?! )[A-Za-z0-9 +=._:/@-]{1,128}(?<! )"),
        "Use 1 to 128 letters, digits and + - = . _ : / @, because it becomes a tag value.",
    ),
    "region": (re.compile(r"[a-z]{2,}(-[a-z]+)+-[0-9]+"), "Write a region's code, such as eu-central-1."),
    "lock": (re.compile(r"s3://[^/\s]+/.*[^/]"), "Write it as s3://BUCKET/KEY."),
    "ignoreMachines": _MACHINE_PATTERN,
    "onlyMachines": _MACHINE_PATTERN,
    "ignoreBuses": (
        re.compile(r"[\w./*-]{1,256}", re.ASCII),
        "Write a bus's name, not its ARN. `*` is any text.",
    ),
    "ignoreFunctions": (
        re.compile(r"[\w.*-]{1,140}", re.ASCII),
        "Write a function's name, not its ARN. `*` is any text.",
    ),
    "ignoreWords": (re.compile(r"[\w.+@-]{1,128}"), "Write the name of one queue, definition or machine."),
    "namePrefix": (re.compile(r"[A-Za-z0-9_-]{0,100}"), "Use letters, digits, hyphens and underscores."),
    "ignoreTags": (
        re.compile(r"(?=.{1,128}$)([^*]*\*){0,3}[^*]*"),
        "Write a tag's key, with up to three `*`.",
    ),
    "allowedAccounts": (re.compile(r"[0-9]{12}"), "Write the account's 12 digits, without hyphens."),
}


def mapping_in(report: Report, node: Node | None, name: str) -> dict[str, Node]:
    if node is not None and isinstance(node.value, dict):
        return node.value
    if node is not None and node.value and node.value is not FAILED:
        remedy = "Write each entry under its name, as `NAME: ...`, without a dash."
        report.error(node, f"{name} must be a mapping, not {describe(node)}", remedy)
    return {}


def is_stack_name(text: str) -> bool:
    return _FORMS["stack"][0].fullmatch(text) is not None


def read_flag(reader: Reader, node: Node, name: str) -> bool:
    return reader.read(node, STACK_FILE.members[name], name) is True


def read_ignored_tags(reader: Reader, node: Node) -> frozenset[str]:
    return frozenset(_read_names(reader, node, reader.read(node, _TEXTS, "ignoreTags"), "ignoreTags"))


def read_setting(reader: Reader, node: Node, name: str) -> str | Unknown | None:
    """Text that must be known before anything is deployed, and that may be shown."""
    value = reader.read(node, TEXT, name)
    if value is None or isinstance(value, Unknown):
        return value
    if isinstance(value, Deferred):
        reader.report.error(node, f"{name} cannot refer to a resource", "Use a variable or a literal.")
    elif name in ("stack", "region", "namePrefix") and holds_secret(value, reader.report.secrets):
        reader.report.error(node, f"{name} cannot hold a secret", "It is shown everywhere: use a variable.")
    elif name in _FORMS and not _FORMS[name][0].fullmatch(value):
        reader.report.error(node, f"{name} cannot be {describe(node.holding(value))}", _FORMS[name][1])
    else:
        return str(value)
    return FAILED


def read_accounts(reader: Reader, node: Node) -> tuple[str, ...]:
    accounts = reader.read(node, _TEXTS, "allowedAccounts")
    if accounts == []:
        reader.report.error(node, "allowedAccounts is empty", "Name an account, or remove the key.")
    return _read_names(reader, node, accounts, "allowedAccounts")


def read_retention(reader: Reader, node: Node) -> Retention:
    given = reader.read(node, RETENTION, "retention")
    if not isinstance(given, dict):
        return Retention()
    fields: dict[str, Any] = {}
    at = locate(node, ("keep",))
    if isinstance(keep := read_setting(reader, at.holding(given.get("keep")), "keep"), str):
        if keep.lower() == "all":
            fields["keep"] = None
        elif match := re.fullmatch(r"0*([1-9][0-9]{0,8})(\.0*)?", keep):
            fields["keep"] = int(match[1])
        else:
            remedy = "Use a whole number from 1 (the current revision counts), or `all`."
            reader.report.error(at, f"retention.keep cannot be {keep!r}", remedy)
    at = locate(node, ("grace",))
    if isinstance(grace := read_setting(reader, at.holding(given.get("grace")), "grace"), str):
        try:
            fields["grace"] = parse_duration(grace)
        except ValueError as error:
            reader.report.error(at, f"retention.grace: {error}", "Write a number and a unit: s, m, h or d.")
    if isinstance(scan := given.get("scan"), list):
        fields["scan"] = frozenset(Source(name) for name in scan if isinstance(name, str))
    for key, field in _LISTS_OF_NAMES.items():
        fields[field] = frozenset(_read_names(reader, locate(node, (key,)), given.get(key), key))
    return Retention(**fields)


def _read_names(reader: Reader, node: Node, given: Any, key: str) -> tuple[str, ...]:
    items = enumerate(given if isinstance(given, list) else ())
    names = (read_setting(reader, locate(node, (index,)).holding(item), key) for index, item in items)
    return tuple(name for name in names if isinstance(name, str))


def read_lifecycle(reader: Reader, node: Node, shape: Shape) -> Lifecycle:
    given = reader.read(node, shape, "lifecycle")
    if not isinstance(given, dict):
        return Lifecycle()
    rollout: Any = given["rollout"] if isinstance(given.get("rollout"), str) else "auto"
    canary = _read_canary(reader, locate(node, ("canary",)), given.get("canary"))
    if canary and not canary.is_probe and rollout == "in-place":
        remedy = "A canary needs a new environment to try: remove one of the two."
        reader.report.error(node, "lifecycle has both a canary and `rollout: in-place`", remedy)
    return Lifecycle(rollout, given.get("moveForeignQueues") is True, canary)


def _read_canary(reader: Reader, node: Node, given: Any) -> Canary | None:
    if isinstance(given, dict):
        given = reader.read(node, CANARY, "canary")
    if given in (False, "false"):  # from --var, it is text
        return None
    if given in (None, True, "true", ""):
        return PROBE
    fields = given if isinstance(given, dict) else {"jobDefinition": given}
    if not isinstance(fields.get("jobDefinition"), str | Deferred | Unknown | None):
        reader.report.error(
            node, f"canary cannot be {describe(node)}", "Give a key under `jobDefinitions`, or false."
        )
        return None
    canary, at = Canary(fields.get("jobDefinition") or None), locate(node, ("timeout",))
    if isinstance(text := read_setting(reader, at.holding(fields.get("timeout")), "timeout"), str):
        try:
            return replace(canary, timeout=parse_timeout(text))
        except ValueError as error:
            reader.report.error(at, f"canary.timeout: {error}", "Write a number and a unit, such as 20m.")
    return canary
