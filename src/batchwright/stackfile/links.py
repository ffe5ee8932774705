"""Ties the resources of a stack together: their names, their links, and the order that follows."""

import heapq
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

from batchwright.kinds.registry import KINDS
from batchwright.model.messages import nearest
from batchwright.model.values import Address, Deferred, Kind, Path, Ref, Unknown, map_leaves, references
from batchwright.parsing.nodes import FAILED, Node, locate, texts_in
from batchwright.parsing.report import Report, suggest
from batchwright.stackfile.entries import Entry
from batchwright.stackfile.expressions import Expressions, text_of

# The attributes that the file's name for a resource settles, before that resource exists.
_ARN_FROM_NAME = {Kind.JOB_QUEUE: "arn", Kind.STATE_MACHINE: "arn", Kind.JOB_DEFINITION: "arnPrefix"}

# The keys and names that the file has in any of its stages. Few files need them, so they are found on demand.
NamesInStages = Callable[[], Collection[tuple[Kind, str]]]


class _EntryLinker(NamedTuple):
    links: "Links"
    entry: Entry

    def target(self, value: Any, kind: Kind) -> Address | None:
        return self.links.target(value, kind)

    def refer(self, target: Address, attribute: str, path: Path) -> Deferred:
        self.entry.uses.addresses.setdefault(target, locate(self.entry.body, path))
        return Deferred((Ref(target, attribute),))


class Links:
    """Changes the entries in place."""

    def __init__(
        self, entries: Mapping[Address, Entry], report: Report, expressions: Expressions, *, has_prefix: bool
    ) -> None:
        self._expressions = expressions
        self._has_prefix = has_prefix
        self._entries = entries
        self._report = report
        self._by_name: dict[tuple[Kind, str], Address] = {}

    def in_dependency_order(self) -> list[Entry]:
        self._break_circles()
        for entry in self._sorted():  # a name may be made from the names before it
            self._settle_name(entry)
        for entry in self._entries.values():
            KINDS[entry.address.kind].in_file.link(entry.request, _EntryLinker(self, entry))
            self._link_canary(entry)
        self._break_circles()
        for entry in self._entries.values():
            if entry.uses.addresses or entry.names_ahead:
                arns = self._arns_ahead(entry)
                entry.request, entry.tags = (self.with_names(v, arns) for v in (entry.request, entry.tags))
            self._follow_plain_names(entry)
        return self._sorted()

    def with_names(self, value: Any, arns: Mapping[str | Ref, Any] | None = None) -> Any:
        """Names are known now, except an environment's, which changes when it is replaced."""

        def fill(leaf: Any) -> Any:
            if not isinstance(leaf, Deferred):
                return leaf
            pieces = [
                arns[part] if arns and part in arns else self._name_or_part(part) for part in leaf.parts
            ]
            if unknown := next((piece for piece in pieces if isinstance(piece, Unknown)), None):
                return unknown
            return leaf if tuple(pieces) == leaf.parts else text_of(pieces)

        return map_leaves(value, fill)

    def _name_or_part(self, part: str | Ref) -> Any:
        if isinstance(part, str) or part.attribute != "name" or KINDS[part.address.kind].name_changes:
            return part
        name = self._entries[part.address].name
        return FAILED if isinstance(name, Deferred) else name  # still deferred only within a circle

    def _arns_ahead(self, entry: Entry) -> dict[str | Ref, Any]:
        """Works out the ARNs of resources that are deployed after this one, which a run cannot fill in."""
        arns: dict[str | Ref, Any] = {}
        for ref in references([entry.request, entry.tags]):
            if ref.address in entry.names_ahead and ref.attribute != "name":
                text = KINDS[ref.address.kind].arn(
                    "${{ aws.partition }}", "${{ aws.region }}", "${{ aws.account }}", ""
                )
                start = self._expressions.expand(Node(text, entry.at.file, entry.at.line)).value
                name = self._name_or_part(Ref(ref.address, "name"))
                arns[ref] = start + name if isinstance(start, str) and isinstance(name, str) else FAILED
        return arns

    def _settle_name(self, entry: Entry) -> None:
        info, name = KINDS[entry.address.kind], self.with_names(entry.name)
        fault = None
        if isinstance(name, Deferred):
            fault = "a name cannot hold a value that is known only after an apply", "Use a variable."
        elif isinstance(name, str):
            first = self._by_name.setdefault((entry.address.kind, name), entry.address)
            if first != entry.address:
                fault = f"{first} is also named {name!r} in AWS", f"Give one another `{info.name_field}`."
        if fault:
            at = locate(entry.body, (info.name_field,))
            self._error(entry, at if at.file == entry.at.file else entry.at, *fault)
        entry.request[info.name_field] = FAILED if fault else name

    def target(self, value: Any, kind: Kind, *, by_key: bool = True) -> Address | None:
        """The resource that a name, key, ARN or lone expression stands for."""
        if isinstance(value, Deferred):
            part = value.parts[0]
            if len(value.parts) == 1 and isinstance(part, Ref) and part.address.kind is kind:
                return part.address
            value = self.with_names(value)
        if not isinstance(value, str):
            return None
        if value.startswith("arn:"):
            return self._by_name.get((kind, value.partition(":" + KINDS[kind].arn_format)[2]))
        keyed = Address(kind, value)
        return self._by_name.get((kind, value)) or (keyed if by_key and keyed in self._entries else None)

    def _link_canary(self, entry: Entry) -> None:
        canary, path = entry.lifecycle.canary, ("lifecycle", "canary")
        if canary is None or canary.is_probe or isinstance(canary.job_definition, Unknown):
            return
        if target := self.target(canary.job_definition, Kind.JOB_DEFINITION):
            linked = replace(canary, job_definition=_EntryLinker(self, entry).refer(target, "arn", path))
            entry.lifecycle = replace(entry.lifecycle, canary=linked)
        elif not str(canary.job_definition).startswith("arn:"):
            name, keys = str(canary.job_definition), self._keys_of(Kind.JOB_DEFINITION)
            cause = f"the canary {name!r} is no job definition of this stack"
            remedy = suggest(name, keys, "Give a key under `jobDefinitions`, or the ARN of another's.")
            self._error(entry, locate(entry.body, path), cause, remedy)

    def _follow_plain_names(self, entry: Entry) -> None:
        """A resource that names another in plain text is deployed after it, unless that makes a circle."""
        for kind, text in KINDS[entry.address.kind].names_used(entry.request):
            target = self.target(text, kind, by_key=False)
            if target is None and self._has_prefix and (meant := self.target(text, kind)):
                cause = f"{entry.address}: {text!r} is sent as it is, and {meant} is named otherwise in AWS"
                self._report.warn(entry.at, cause, f"Write {Ref(meant, 'arn')}.")
            if target and target not in entry.uses.addresses and not self._needs(target, entry.address):
                entry.uses.addresses[target] = entry.at

    def refuse_names_of_other_stages(self, in_stages: NamesInStages) -> None:
        """Such a name would pass for one outside the stack, and lead to the other stage's resource."""
        for entry in self._entries.values():
            for kind, text in KINDS[entry.address.kind].names_used(entry.request):
                name = text.partition(":")[0]  # without its revision
                if text.startswith("arn:") or self.target(name, kind):
                    continue
                if self._expressions.may_be_a_copy(kind, name) or (kind, name) not in in_stages():
                    continue
                cause = f"the {KINDS[kind].noun} {name!r} is in the file, but not in this stage"
                given = "id" if kind is Kind.LAUNCH_TEMPLATE else "ARN"
                remedy = f"Change this in the stage too, or give the {given} to use one outside the stack."
                if meant := nearest(name, self._keys_of(kind)):
                    remedy = f"Did you mean {meant!r}? {remedy}"
                at = next((node for node in texts_in(entry.body) if node.value == text), entry.at)
                self._error(entry, at, cause, remedy)

    def _keys_of(self, kind: Kind) -> list[str]:
        return [address.key for address in self._entries if address.kind is kind]

    def _needs(self, start: Address, goal: Address) -> bool:
        seen, pending = {start}, [start]
        while pending:
            fresh = self._entries[pending.pop()].uses.addresses.keys() - seen
            seen |= fresh
            pending += fresh
        return goal in seen

    def _break_circles(self) -> None:
        """Reports each circle and cuts it, so that the other mistakes can still be found."""
        while True:
            graph = {a: entry.uses.addresses for a, entry in self._entries.items() if entry.uses.addresses}
            try:
                return TopologicalSorter(graph).prepare()
            except CycleError as error:
                circle: list[Address] = error.args[1][::-1]
            if self._open_for_a_canary(circle):
                continue
            entry = self._entries[circle[0]]
            cause = f"circular reference: {' -> '.join(map(str, circle))}"
            remedy = "Replace one of these references with a literal name or a variable."
            self._error(entry, entry.uses.addresses.pop(circle[1]), cause, remedy)

    def _open_for_a_canary(self, circle: list[Address]) -> bool:
        """A canary's job runs before its environment's queues exist, and may still be told their names."""
        links = [(self._entries[user], used) for user, used in pairwise(circle)]
        if not any(
            user.lifecycle.canary_definition and used.kind is Kind.JOB_DEFINITION for user, used in links
        ):
            return False
        for user, used in links:
            if user.address.kind is Kind.JOB_DEFINITION and _needs_only_the_name(user, used):
                del user.uses.addresses[used]
                user.names_ahead.add(used)
                return True
        return False

    def _sorted(self) -> list[Entry]:
        """Of the resources whose dependencies are placed, the first in the file comes next."""
        entries = list(self._entries.values())
        waiting = [len(entry.uses.addresses) for entry in entries]
        dependants: dict[Address, list[int]] = {}
        for index, entry in enumerate(entries):
            for address in entry.uses.addresses:
                dependants.setdefault(address, []).append(index)
        ready, ordered = [index for index, count in enumerate(waiting) if not count], []
        while ready:
            ordered.append(entries[heapq.heappop(ready)])
            for index in dependants.get(ordered[-1].address, ()):
                waiting[index] -= 1
                if not waiting[index]:
                    heapq.heappush(ready, index)
        return ordered

    def _error(self, entry: Entry, at: Node, cause: str, remedy: str) -> None:
        self._report.error(at, f"{entry.address}: {cause}", remedy)


def _needs_only_the_name(user: Entry, used: Address) -> bool:
    def attributes_in(value: Any) -> set[str]:
        return {ref.attribute for ref in references(value) if ref.address == used}

    if used.kind not in _ARN_FROM_NAME or attributes_in(user.name):  # names are settled in this order
        return False
    return attributes_in([user.request, user.tags]) <= {"name", _ARN_FROM_NAME[used.kind]}
