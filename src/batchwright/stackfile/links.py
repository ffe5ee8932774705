"""Ties the resources of a stack together: their names, their links, and the order that follows."""

import heapq
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model.values import Address, Deferred, Json, Kind, Path, Ref, Unknown, map_leaves
from batchwright.stackfile.drafts import Draft
from batchwright.stackfile.expressions import text_of
from batchwright.stackfile.nodes import FAILED, Node, locate
from batchwright.stackfile.report import Report

TASK_FIELDS = {"JobDefinition": Kind.JOB_DEFINITION, "JobQueue": Kind.JOB_QUEUE}


class Links:
    """Changes the drafts in place."""

    def __init__(self, drafts: Mapping[Address, Draft], report: Report) -> None:
        self._drafts = drafts
        self._report = report
        self._by_name: dict[tuple[Kind, str], Address] = {}

    def in_dependency_order(self) -> list[Draft]:
        self._break_circles()
        for draft in self._sorted():  # a name may be made from the names before it
            self._settle_name(draft)
        for draft in self._drafts.values():
            if draft.address.kind is Kind.JOB_QUEUE:
                self._link_queue(draft)
            elif draft.address.kind is Kind.COMPUTE_ENVIRONMENT:
                self._link_environment(draft)
        self._break_circles()
        for draft in self._drafts.values():
            if draft.uses.addresses:
                draft.request, draft.tags = self.with_names(draft.request), self.with_names(draft.tags)
            if draft.address.kind is Kind.STATE_MACHINE:
                self._link_state_machine(draft)
        return self._sorted()

    def with_names(self, value: Any) -> Any:
        """Names are known now, except an environment's, which changes when it is replaced."""

        def fill(leaf: Any) -> Any:
            if not isinstance(leaf, Deferred):
                return leaf
            pieces = [self._name_or_part(part) for part in leaf.parts]
            if unknown := next((piece for piece in pieces if isinstance(piece, Unknown)), None):
                return unknown
            return leaf if tuple(pieces) == leaf.parts else text_of(pieces)

        return map_leaves(value, fill)

    def _name_or_part(self, part: str | Ref) -> Any:
        if isinstance(part, str) or part.attribute != "name" or part.address.kind is Kind.COMPUTE_ENVIRONMENT:
            return part
        name = self._drafts[part.address].name
        return FAILED if isinstance(name, Deferred) else name  # still deferred only within a circle

    def _settle_name(self, draft: Draft) -> None:
        info, name = KINDS[draft.address.kind], self.with_names(draft.name)
        fault = None
        if isinstance(name, Deferred):
            fault = "a name cannot hold a value that is known only after an apply", "Use a variable."
        elif isinstance(name, str):
            first = self._by_name.setdefault((draft.address.kind, name), draft.address)
            if first != draft.address:
                fault = f"{first} is also named {name!r} in AWS", f"Give one another `{info.name_field}`."
        if fault:
            at = locate(draft.body, (info.name_field,))
            self._error(draft, at if at.file == draft.at.file else draft.at, *fault)
        draft.request[info.name_field] = FAILED if fault else name

    def _target(self, value: Any, kind: Kind, *, by_key: bool = True) -> Address | None:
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
        return self._by_name.get((kind, value)) or (keyed if by_key and keyed in self._drafts else None)

    def _link(self, draft: Draft, target: Address, attribute: str, path: Path) -> Deferred:
        draft.uses.addresses.setdefault(target, locate(draft.body, path))
        return Deferred((Ref(target, attribute),))

    def _link_queue(self, draft: Draft) -> None:
        request = draft.request
        for index, entry in _mappings(request.get("computeEnvironmentOrder")):
            if target := self._target(entry.get("computeEnvironment"), Kind.COMPUTE_ENVIRONMENT):
                entry["computeEnvironment"] = self._link(
                    draft, target, "arn", ("computeEnvironmentOrder", index)
                )
        if target := self._target(request.get("schedulingPolicyArn"), Kind.SCHEDULING_POLICY):
            request["schedulingPolicyArn"] = self._link(draft, target, "arn", ("schedulingPolicyArn",))

    def _link_environment(self, draft: Draft) -> None:
        resources = draft.request.get("computeResources")
        block = resources.get("launchTemplate") if isinstance(resources, dict) else None
        if not isinstance(block, dict):
            return
        path = ("computeResources", "launchTemplate")
        for template in (block, *(override for _, override in _mappings(block.get("overrides")))):
            given = [template[key] for key in ("launchTemplateName", "launchTemplateId") if template.get(key)]
            target = self._target(given[0], Kind.LAUNCH_TEMPLATE) if len(given) == 1 else None
            if target:
                template.pop("launchTemplateName", None)
                template["launchTemplateId"] = self._link(draft, target, "id", path)
                if str(template.get("version", "")).lower() in ("", "$latest", "$default"):  # (CE19)
                    template["version"] = self._link(draft, target, "version", path)

    def _link_state_machine(self, draft: Draft) -> None:
        """A task that names a resource in plain text should not be deployed before it."""
        for kind, text in task_targets(draft.request.get("definition")):
            target = self._target(text, kind, by_key=False)
            if target and target not in draft.uses.addresses and not self._needs(target, draft.address):
                draft.uses.addresses[target] = draft.at

    def _needs(self, start: Address, goal: Address) -> bool:
        seen, pending = {start}, [start]
        while pending:
            fresh = self._drafts[pending.pop()].uses.addresses.keys() - seen
            seen |= fresh
            pending += fresh
        return goal in seen

    def _sorter(self) -> TopologicalSorter[Address]:
        return TopologicalSorter({a: d.uses.addresses for a, d in self._drafts.items() if d.uses.addresses})

    def _break_circles(self) -> None:
        """Reports each circle and cuts it, so that the other mistakes can still be found."""
        while True:
            try:
                return self._sorter().prepare()
            except CycleError as error:
                circle: list[Address] = error.args[1][::-1]
            draft = self._drafts[circle[0]]
            cause = f"circular reference: {' -> '.join(map(str, circle))}"
            remedy = "Replace one of these references with a literal name or a variable."
            self._error(draft, draft.uses.addresses.pop(circle[1]), cause, remedy)

    def _sorted(self) -> list[Draft]:
        """Of the resources whose dependencies are placed, the first in the file comes next."""
        drafts = list(self._drafts.values())
        waiting = [len(draft.uses.addresses) for draft in drafts]
        dependants: dict[Address, list[int]] = {}
        for index, draft in enumerate(drafts):
            for address in draft.uses.addresses:
                dependants.setdefault(address, []).append(index)
        ready, ordered = [index for index, count in enumerate(waiting) if not count], []
        while ready:
            ordered.append(drafts[heapq.heappop(ready)])
            for index in dependants.get(ordered[-1].address, ()):
                waiting[index] -= 1
                if not waiting[index]:
                    heapq.heappush(ready, index)
        return ordered

    def _error(self, draft: Draft, at: Node, cause: str, remedy: str) -> None:
        self._report.error(at, f"{draft.address}: {cause}", remedy)


def _mappings(items: Any) -> list[tuple[int, Json]]:
    return (
        [(i, item) for i, item in enumerate(items) if isinstance(item, dict)]
        if isinstance(items, list)
        else []
    )


def task_targets(value: object) -> Iterator[tuple[Kind, str]]:
    """The literal definitions and queues that a state machine's tasks submit to."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key in TASK_FIELDS and isinstance(item, str) and "{%" not in item:
                yield TASK_FIELDS[str(key)], item
            else:
                yield from task_targets(item)
