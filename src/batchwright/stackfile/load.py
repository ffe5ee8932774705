"""From a stack file to the desired `Stack`, or to every mistake in it."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from batchwright.kinds.checks import check_resource, check_together
from batchwright.model.desired import Resource, Stack
from batchwright.model.fields import Objection
from batchwright.model.values import Address, Json, Kind, Unknown
from batchwright.stackfile import settings
from batchwright.stackfile.documents import LARGEST_DOCUMENT, Files, parse_document
from batchwright.stackfile.entries import Entry, EntryReader
from batchwright.stackfile.expressions import Expressions
from batchwright.stackfile.links import Links
from batchwright.stackfile.lookups import Connect, Outside, mistake
from batchwright.stackfile.nodes import FAILED, Node, describe, fatal, key_in, locate
from batchwright.stackfile.reader import COMMENT_KEYS, Reader
from batchwright.stackfile.report import Report, suggest
from batchwright.stackfile.text import read_text, within_memory

_NO_VARIABLES: Mapping[str, str] = MappingProxyType({})
_REQUEST_KEYS = {"containerproperties", "jobdefinitionname", "computeenvironmentname", "jobqueuename"}
_START = "A stack file begins with `stack: NAME`, followed by sections such as `jobDefinitions`."


def load_stack(
    path: Path,
    variables: Mapping[str, str] = _NO_VARIABLES,
    *,
    environ: Mapping[str, str] = os.environ,
    connect: Connect | None = None,
) -> Stack:
    """Raises BatchwrightError with every problem found.

    `connect` is given the file's region, and is called only if a lookup needs AWS. Without it, such
    lookups are `Unknown`.
    """

    def load() -> Stack:
        text = read_text(path, LARGEST_DOCUMENT)
        return load_stack_text(text, path.parent, variables, environ=environ, connect=connect, file=str(path))

    return within_memory(load, str(path))


def load_stack_text(
    text: str,
    directory: Path = Path(),
    variables: Mapping[str, str] = _NO_VARIABLES,
    *,
    environ: Mapping[str, str] = os.environ,
    connect: Connect | None = None,
    file: str = "batchwright.yaml",
) -> Stack:
    """`directory` is where relative paths begin, and `file` is the text's name in messages."""
    report = Report(file)
    with _collector_paused(), report.collecting():
        root = parse_document(text, file, report)
        stack = _Load(root, report, Files(directory, report), variables, environ, connect).stack()
    return replace(stack, warnings=report.finish())


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large file makes many small objects and no garbage; scanning them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Load:
    def __init__(
        self,
        root: Node,
        report: Report,
        files: Files,
        variables: Mapping[str, str],
        environ: Mapping[str, str],
        connect: Connect | None,
    ) -> None:
        self._root = root
        self._report = report
        self._variables = variables
        self._top = _top_level(root, report)
        self._defaults = self._mapping(self._top.get("vars"), "vars")
        self._sections = {Kind(name): self._section(name) for name in self._top if name in list(Kind)}
        self._sources = self._read_sources()
        self._settled: dict[str, str | Unknown | None] = {}
        self._settling: set[str] = set()
        outside = Outside(files, connect, region=self._region, source=self._source)
        self._expressions = Expressions(
            report,
            outside,
            defaults=self._defaults,
            variables=variables,
            environ=environ,
            keys=self._sections,
        )
        self._reader = Reader(report, self._expressions)
        self._entries = EntryReader(self._reader, self._expressions, files)

    def stack(self) -> Stack:
        reader, top = self._reader, self._top
        region = self._region()
        name = settings.read_setting(reader, top.get("stack"), "stack")
        if name is None:
            self._report.error(self._root, "the file has no `stack` name", _START)
        lock = settings.read_setting(reader, top.get("lock"), "lock")
        accounts = settings.read_accounts(reader, top.get("allowedAccounts"))
        retention = settings.read_retention(reader, top.get("retention"))
        entries = self._read_entries()
        links = Links(entries, self._report)
        resources = {entry.address: _resource(entry) for entry in links.in_dependency_order()}
        self._check(resources, entries)
        outputs = links.with_names(self._read_outputs())
        self._check_variables()
        return Stack(
            name=str(name),
            resources=resources,
            region=region if isinstance(region, str) else None,
            allowed_accounts=accounts,
            retention=retention,
            lock=lock if isinstance(lock, str) else None,
            outputs=outputs,
            secrets=frozenset(self._report.secrets),
        )

    def _mapping(self, node: Node | None, name: str) -> dict[str, Node]:
        if node is not None and isinstance(node.value, dict):
            return node.value
        if node is not None and node.value and node.value is not FAILED:
            remedy = "Write each entry under its name, as `NAME: ...`, without a dash."
            self._report.error(node, f"{name} must be a mapping, not {describe(node)}", remedy)
        return {}

    def _section(self, name: str) -> dict[str, Node]:
        entries = self._mapping(self._top[name], name).items()
        # `x-ray` is a fair name for a resource.
        comments = tuple(prefix for prefix in COMMENT_KEYS if prefix != "x-")
        return {key: node for key, node in entries if not key.startswith(comments)}

    def _read_sources(self) -> dict[str, dict[str, Node]]:
        tools = self._root.holding(self._mapping(self._top.get("sources"), "sources"))
        entries = Reader(self._report).entries(tools, settings.SOURCES, "sources")
        return {tool: self._mapping(node, f"sources.{tool}") for tool, node in entries.items()}

    def _region(self) -> str | Unknown | None:
        return self._setting("region", self._top.get("region"))

    def _source(self, tool: str, name: str) -> str | Unknown:
        known = self._sources.get(tool, {})
        location = self._setting(f"sources.{tool}.{name}", known[name]) if name in known else None
        if location is None:
            remedy = f"Add `sources: {{{tool}: {{{name}: PATH}}}}`, with a file or an s3:// URL."
            raise mistake(f"there is no {tool} source {name!r}", suggest(name, known.keys() - {name}, remedy))
        return location

    def _setting(self, name: str, node: Node | None) -> str | Unknown | None:
        """A setting that lookups depend on, and that may hold lookups itself."""
        if name in self._settling:
            raise mistake(f"{name} cannot come from a lookup that needs it", "Use a variable or a literal.")
        if name not in self._settled:
            self._settling.add(name)
            self._settled[name] = settings.read_setting(self._reader, node, name)
            self._settling.remove(name)
        return self._settled[name]

    def _read_entries(self) -> dict[Address, Entry]:
        with self._expressions.tracking() as shared:
            tags = self._entries.read_tags(self._top["tags"]) if "tags" in self._top else {}
        if shared.addresses:
            remedy = "They are on that resource too: move the tag to the resources that need it."
            self._report.error(self._top["tags"], "the stack's tags cannot refer to a resource", remedy)
            tags = {}
        entries = {}
        for kind, section in self._sections.items():
            for key, node in section.items():
                address = Address(kind, key)
                self._report.subject = str(address)
                entry = entries[address] = self._entries.read(address, node)
                entry.tags = tags | entry.tags
                entry.uses.secrets |= shared.secrets
        self._report.subject = ""
        return entries

    def _read_outputs(self) -> Json:
        shape = settings.STACK_FILE.members["outputs"]
        outputs: Any = (
            self._reader.read(self._top["outputs"], shape, "outputs") if "outputs" in self._top else {}
        )
        return outputs if isinstance(outputs, dict) else {}

    def _check(self, resources: Mapping[Address, Resource], entries: Mapping[Address, Entry]) -> None:
        for address, resource in resources.items():
            if entries[address].is_readable:
                for objection in check_resource(resource):
                    self._tell(entries[address], objection)
        for address, objection in check_together(resources):
            self._tell(entries[address], objection)

    def _tell(self, entry: Entry, objection: Objection) -> None:
        at, path = locate(entry.body, objection.path), objection.path
        shared = self._top.get("tags")
        if len(path) == 2 and path[0] == "tags" and shared and at is locate(entry.body, path[:1]):
            inherited = locate(shared, path[1:])
            at = at if inherited is shared else inherited
        self._report.subject = str(entry.address)
        (self._report.warn if objection.is_warning else self._report.error)(
            at, objection.cause, objection.remedy
        )
        self._report.subject = ""

    def _check_variables(self) -> None:
        known = self._defaults.keys() | self._expressions.variables_used
        for name in self._variables:
            if name not in known and not _mentions(self._root, f"vars.{name}"):
                cause = f"--var {name} is not a variable of this file"
                self._report.error(Node(None, self._root.file, 0), cause, suggest(name, sorted(known)))


def _top_level(root: Node, report: Report) -> dict[str, Node]:
    if root.value is None:
        raise fatal(root, "the file is empty", _START)
    if not isinstance(root.value, dict):
        raise fatal(root, f"the file holds {describe(root)}, not a stack", _START)
    names = {name.lower() for name in root.value}
    is_reply = any(isinstance(locate(root, (kind,)).value, list) for kind in Kind)
    if not key_in(root.value, "stack") and (is_reply or names & _REQUEST_KEYS):
        raise fatal(
            root, "this is an AWS request or reply, not a stack file", f"{_START} Name it with `from`."
        )
    return Reader(report).entries(root, settings.STACK_FILE, "the stack file")


def _mentions(node: Node, variable: str) -> bool:
    """Whether the file names a variable somewhere that was not evaluated, such as an overridden default."""
    if isinstance(node.value, dict | list):
        children = node.value.values() if isinstance(node.value, dict) else node.value
        return any(_mentions(child, variable) for child in children)
    return isinstance(node.value, str) and any(variable + end in node.value for end in " }.[")


def _resource(entry: Entry) -> Resource:
    return Resource(
        address=entry.address,
        name=entry.name if isinstance(entry.name, str) else entry.address.key,
        request=entry.request,
        tags=entry.tags,
        lifecycle=entry.lifecycle,
        depends_on=frozenset(entry.uses.addresses),
        secrets=frozenset(entry.uses.secrets),
        place=entry.at.place,
    )
