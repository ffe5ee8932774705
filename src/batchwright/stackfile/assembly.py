"""Reads one stage of a parsed stack file: its settings, its resources, and the checks on them."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

from batchwright.findings.stacks import objections
from batchwright.kinds.checks import check_resource, check_together
from batchwright.kinds.compute_environment.request import tag_instances
from batchwright.kinds.registry import KINDS
from batchwright.model.desired import Resource, Stack
from batchwright.model.fields import Objection, Siblings
from batchwright.model.masking import redact_problems
from batchwright.model.problems import BatchwrightError
from batchwright.model.tags import PROVIDER_STACK_PREFIX, is_ignored
from batchwright.model.values import Address, Kind, Unknown, leaves
from batchwright.parsing.nodes import FAILED, Node, locate
from batchwright.parsing.reader import Reader
from batchwright.parsing.report import Report, suggest
from batchwright.stackfile import overrides, settings, stages
from batchwright.stackfile.documents import Files
from batchwright.stackfile.entries import Entry, EntryReader
from batchwright.stackfile.expressions import Expressions
from batchwright.stackfile.links import Links, NamesInStages
from batchwright.stackfile.lookups import Connect, Outside
from batchwright.stackfile.pinning import pin_images
from batchwright.stackfile.sections import Declared, Sections
from batchwright.stackfile.settings import mapping_in

NO_VARIABLES: Mapping[str, str] = MappingProxyType({})
HOW_IT_BEGINS = "A stack file begins with `stack: NAME`, followed by sections such as `jobDefinitions`."


class Purpose(Enum):
    """What a stack is loaded for. Only a deploy needs every value: elsewhere a missing one is unknown."""

    DEPLOY = auto()
    COMPARE = auto()
    OPERATE = auto()  # which needs no image's digest either


class Given(NamedTuple):
    """What a stack file is read with.

    `connect` is given the file's region, and is called only if a lookup needs AWS. Without it, such
    lookups are `Unknown`.
    """

    variables: Mapping[str, str] = NO_VARIABLES
    environ: Mapping[str, str] = os.environ
    connect: Connect | None = None
    stage: str | None = None
    purpose: Purpose = Purpose.DEPLOY


class Assembly:
    def __init__(self, root: Node, file: stages.Staged, report: Report, files: Files, given: Given) -> None:
        self._root = root
        self._file = file
        # A setting that the file leaves out is read as null.
        self._top = dict.fromkeys(settings.STACK_FILE.members, root.holding(None)) | file.top
        self._report = report
        self._files = files
        self._given = given
        self._defaults = mapping_in(report, self._top["vars"], "vars")
        self._declared: dict[Kind, dict[str, Declared]] = {}
        self._sources = self._read_sources()
        self._settled: dict[str, str | Unknown | None] = {}
        self._settling: set[str] = set()
        self._outside = Outside(files, given.connect, region=self._region, source=self._source)
        self._expressions = Expressions(
            report,
            self._outside,
            defaults=self._defaults,
            variables=given.variables,
            environ=given.environ,
            keys=self._declared,
            stage=file.name,
            needs_every_value=given.purpose is Purpose.DEPLOY,
        )
        self._reader = Reader(report, self._expressions)

    def identity(self) -> tuple[str | Unknown | None, tuple[str, ...]]:
        """The stack's name, and the accounts that it may be in."""
        node = self._top["stack"]
        name = settings.read_setting(self._reader, node, "stack")
        if isinstance(name, str) and self._file.name and "stack" not in self._file.own:
            name = settings.read_setting(self._reader, node.holding(f"{name}-{self._file.name}"), "stack")
        return name, settings.read_accounts(self._reader, self._top["allowedAccounts"])

    def names(self) -> set[tuple[Kind, str]]:
        """The keys of its resources, and the names that their entries give them."""
        Sections(self._file, self._reader, self._expressions).declare(self._declared)
        found = set()
        for kind, section in self._declared.items():
            for key, declared in section.items():
                self._expressions.each = declared.each
                given = (locate(layer, (KINDS[kind].name_field,)) for layer in declared.layers)
                names = (self._reader.expand(node).value for node in given)
                found |= {(kind, name) for name in (key, *names) if isinstance(name, str)}
        return found

    def stack(self, in_stages: NamesInStages) -> Stack:
        reader, top = self._reader, self._top
        sections = Sections(self._file, reader, self._expressions)
        sections.declare(self._declared)
        with self._expressions.required():
            region = self._region()
            name, accounts = self.identity()
            lock = settings.read_setting(reader, top["lock"], "lock")
            retention = settings.read_retention(reader, top["retention"])
            prefix = settings.read_setting(reader, top["namePrefix"], "namePrefix")
            ignored_tags = settings.read_ignored_tags(reader, top["ignoreTags"])
        if name is None:
            self._report.error(self._root, "the file has no `stack` name", HOW_IT_BEGINS)
        if str(name).startswith(PROVIDER_STACK_PREFIX):
            cause = f"Stack names that begin with {PROVIDER_STACK_PREFIX!r} belong to the providers"
            self._report.error(top["stack"], cause, "Choose another name.")
        entry_reader = EntryReader(reader, self._expressions, self._files, sections.templates())
        entries = self._read_entries(entry_reader, prefix if isinstance(prefix, str) else "")
        self._follow_settings(entries, ignored_tags)
        links = Links(entries, self._report, self._expressions, has_prefix=bool(prefix))
        may_lack = self._given.purpose is not Purpose.DEPLOY
        resources = Siblings((one.address, _resource(one, may_lack)) for one in links.in_dependency_order())
        if self._file.name:
            links.refuse_names_of_other_stages(in_stages)
        self._check(resources, entries, region if isinstance(region, str) else None)
        outputs = reader.read(top["outputs"], settings.STACK_FILE.members["outputs"], "outputs")
        used = self._expressions.paths_used
        overrides.check_given_variables(self._given.variables, self._defaults, self._root, used, self._report)
        overrides.check_stage(self._file.own, self._root, used, self._report)
        all_uses = [*(entry.uses for entry in entries.values()), self._expressions.uses]
        missing = (problem for uses in all_uses for problem in uses.missing)
        return Stack(
            name=str(name),
            resources=resources,
            region=region if isinstance(region, str) else None,
            allowed_accounts=accounts,
            retention=retention,
            lock=lock if isinstance(lock, str) else None,
            outputs=links.with_names(outputs) if isinstance(outputs, dict) else {},
            secrets=frozenset(self._report.secrets),
            ignored_tags=ignored_tags,
            missing_values=redact_problems(missing, self._report.secrets),
        )

    def _read_sources(self) -> dict[str, dict[str, Node]]:
        tools = mapping_in(self._report, self._top["sources"], "sources")
        entries = Reader(self._report).entries(tools, settings.SOURCES, "sources")
        return {tool: mapping_in(self._report, node, f"sources.{tool}") for tool, node in entries.items()}

    def _region(self) -> str | Unknown | None:
        return self._setting("region", self._top["region"])

    def _source(self, tool: str, name: str) -> str | Unknown:
        self._expressions.paths_used.add(("sources", tool, name))
        known = self._sources.get(tool, {})
        location = self._setting(f"sources.{tool}.{name}", known[name]) if name in known else None
        if location is None:
            remedy = f"Add `sources: {{{tool}: {{{name}: PATH}}}}`, with a file or an s3:// URL."
            raise BatchwrightError(
                f"there is no {tool} source {name!r}", suggest(name, known.keys() - {name}, remedy)
            )
        return location

    def _setting(self, name: str, node: Node) -> str | Unknown | None:
        """A setting that lookups depend on, and that may hold lookups itself."""
        if name in self._settling:
            raise BatchwrightError(
                f"{name} cannot come from a lookup that needs it", "Use a variable or a literal."
            )
        if name not in self._settled:
            self._settling.add(name)
            with self._expressions.required() if name == "region" else nullcontext():
                self._settled[name] = settings.read_setting(self._reader, node, name)
            self._settling.remove(name)
        return self._settled[name]

    def _read_entries(self, reader: EntryReader, name_prefix: str) -> dict[Address, Entry]:
        with self._expressions.tracking() as shared:
            tags = reader.read_tags(self._top["tags"])
        if shared.addresses:
            remedy = "They are on that resource too: move the tag to the resources that need it."
            self._report.error(self._top["tags"], "the stack's tags cannot refer to a resource", remedy)
            tags, shared.addresses = {}, {}
        entries = {}
        for kind, section in self._declared.items():
            for key, declared in section.items():
                address = Address(kind, key)
                self._report.subject = str(address)
                entry = entries[address] = reader.read(address, declared, name_prefix)
                entry.tags = tags | entry.tags
                entry.uses.add(shared)
        self._report.subject = ""
        return entries

    def _follow_settings(self, entries: Mapping[Address, Entry], ignored_tags: frozenset[str]) -> None:
        pins = settings.read_flag(self._reader, self._top["pinImages"], "pinImages")
        tags_instances = settings.read_flag(self._reader, self._top["tagInstances"], "tagInstances")
        outside = None if self._given.purpose is Purpose.OPERATE else self._outside
        for address, entry in entries.items():
            if pins and address.kind is Kind.JOB_DEFINITION:
                self._report.subject = str(address)
                pin_images(entry, outside, self._expressions)
            if tags_instances and address.kind is Kind.COMPUTE_ENVIRONMENT:
                tags = {key: value for key, value in entry.tags.items() if not is_ignored(key, ignored_tags)}
                tag_instances(entry.request, tags)
        self._report.subject = ""

    def _check(
        self, resources: Mapping[Address, Resource], entries: Mapping[Address, Entry], region: str | None
    ) -> None:
        for address, resource in resources.items():
            if entries[address].is_readable:
                for objection in check_resource(resource):
                    self._tell(entries[address], objection)
        for address, objection in (*check_together(resources), *objections(resources, region)):
            self._tell(entries[address], objection)

    def _tell(self, entry: Entry, objection: Objection) -> None:
        at, path = locate(entry.body, objection.path), objection.path
        shared = self._top["tags"]
        if len(path) == 2 and path[0] == "tags" and at is locate(entry.body, path[:1]):
            inherited = locate(shared, path[1:])
            at = at if inherited is shared else inherited
        self._report.subject, self._report.copy = str(entry.address), entry.copy
        tell = self._report.warn if objection.is_warning else self._report.error
        tell(at, objection.cause, objection.remedy)
        self._report.subject = self._report.copy = ""


def _resource(entry: Entry, may_lack_values: bool) -> Resource:
    return Resource(
        address=entry.address,
        name=entry.name if isinstance(entry.name, str) else entry.address.key,
        request=entry.request,
        tags=entry.tags,
        lifecycle=entry.lifecycle,
        depends_on=frozenset(entry.uses.addresses),
        names_ahead=frozenset(entry.names_ahead),
        copy_of=entry.copy_of,
        secrets=frozenset(entry.uses.secrets),
        place=entry.at.place,
        lacks_values=may_lack_values and (bool(entry.uses.missing) or FAILED in leaves(entry.request)),
    )
