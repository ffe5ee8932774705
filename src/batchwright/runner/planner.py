"""One planning pass: desired and observed to the steps that are safe now.

A run performs those steps, observes, and plans again, so recovery is no special case.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import MappingProxyType
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import adoption, changes, gate, make_before_break, others, ownership, removals
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.memory import Memory
from batchwright.model.observed import LEFT_FOR_PRUNE, Motion, Observed, Question, Reads, Scan
from batchwright.model.problems import Problem
from batchwright.model.tasks import Pass, Planned, Refused
from batchwright.model.values import FORMER, Address, Json, Kind, resolve
from batchwright.model.waits import On, Wait
from batchwright.model.words import count, listed

_BY_SERVICE = sorted(KINDS.values(), key=lambda spec: spec.service)


def _with_neighbours(kinds: Iterable[Kind]) -> set[Kind]:
    return {found for kind in kinds for found in (kind, *KINDS[kind].neighbours)}


def reads(stack: Stack, scope: frozenset[Address] | None) -> Reads:
    addresses = stack.resources.keys() if scope is None else scope
    kinds = _with_neighbours(Kind if scope is None else {address.kind for address in scope})
    names: dict[Kind, set[str]] = {kind: set() for kind in Kind if kind in kinds}
    for address in addresses:
        resource = stack.resources.get(address)
        names[address.kind].add(resource.name if resource else address.key)
        spec = KINDS[address.kind]
        for kind, name in spec.names_used(resource.request) if resource and spec.neighbours else ():
            if kind in spec.neighbours:
                names[kind].add(name)
    return Reads(stack.name, {kind: frozenset(found) for kind, found in names.items()}, scope is None)


class _Planning:
    """Plans each resource in turn. Only this records the answers: `context` has read-only views of them."""

    def __init__(self, context: Context) -> None:
        recorded: dict[Address, Planned] = {}
        attributes: dict[Address, Mapping[str, Any]] = {}
        requests: dict[Address, Json] = {}
        unready: dict[Address, None] = {}
        self.changing: dict[Address, None] = {}
        self.unhindered: dict[Address, Planned] = {}  # what each would do if it waited for no other
        self.context = context = replace(
            context,
            planned=MappingProxyType(recorded),
            attributes=MappingProxyType(attributes),
            requests=MappingProxyType(requests),
            unready=unready.keys(),
            changing=self.changing.keys(),
        )
        for address, resource in context.stack.resources.items():
            resource = others.with_their_values(context, _resolved(context, resource))
            requests[address] = resource.request
            self.unhindered[address] = _plan_resource(context, resource)
            planned = recorded[address] = _after_its_dependencies(context, resource, self.unhindered[address])
            if planned.attributes:
                attributes[address] = planned.attributes
            if not planned.is_ready:
                unready[address] = None
            if planned.task:
                self.changing[address] = None


def adoptions(context: Context) -> dict[Address, Live]:
    """The untagged resources that a pass would take over."""
    planning = _Planning(context)
    return {
        address: live
        for address, planned in planning.unhindered.items()
        if (live := adoption.adopted(planning.context, context.stack.resources[address], planned))
    }


def plan(
    stack: Stack,
    observed: Observed,
    options: Options,
    memory: Memory,
    now: datetime,
    scanner: Callable[[Question], Scan] | None = None,
) -> Pass:
    planning = _Planning(Context(KINDS, stack, observed, options, memory, now, scanner))
    context, at_the_gate = gate.close(planning.context, planning.unhindered) or (planning.context, None)
    agenda = context.agenda
    tasks = [planned.task for planned in context.planned.values() if planned.task]

    marking, finishing = removals.plan(context)
    marking = make_before_break.hold_back(context, tasks, marking)
    if at_the_gate:
        marking = [gate.held(task, at_the_gate) for task in marking]
    planning.changing.update((task.address, None) for task in marking)
    housekeeping = [task for spec in _BY_SERVICE for task in spec.carry_on(context, [*tasks, *finishing])]
    housekeeping += finishing
    if options.tidying.retire:
        housekeeping += (task for spec in _BY_SERVICE for task in spec.retire(context))
        housekeeping += ownership.missing_records(context)
    for spec in _BY_SERVICE:
        spec.advise(context)
    gaps = [*observed.gaps]
    gaps += [
        Problem(f"{so}: {gap.cause}", gap.remedy) for gap, so in agenda.gaps.items() if gap != LEFT_FOR_PRUNE
    ]
    return Pass(
        changes=[*tasks, *marking],
        housekeeping=make_before_break.hold_back(context, tasks, housekeeping),
        warnings=list(
            dict.fromkeys(agenda.warnings if options.tidying.is_the_task else [*gaps, *agenda.warnings])
        ),
        failures=gaps if options.tidying.is_the_task else (),
        attributes=context.attributes,
        unready=frozenset(context.unready),
        involved=frozenset(address for planned in context.planned.values() for address in planned.involves),
        left_for_prune=_left_for_prune(agenda.left_for_prune),
        agenda=agenda,
    )


def _left_for_prune(things: Sequence[str]) -> Problem | None:
    if not things:
        return None
    what = listed((count(number, thing) for thing, number in Counter(things).items()))
    cause = f"Left for `batchwright prune`, which scans the whole region for what needs them: {what}"
    return Problem(cause, "Run it on a schedule.")


def motion(stack: Stack, this_pass: Pass, *, with_held: bool = False) -> Motion:
    """What the pass writes or waits for. What is held at the gate need only be read when that opens."""
    tasks = (*this_pass.changes, *this_pass.housekeeping)
    moving = [
        task for task in tasks if (with_held or task.wait.on is not On.GATE if task.wait else task.steps)
    ]
    kinds = {task.address.kind for task in moving}
    kinds |= {kind for kind in _with_neighbours(kinds) if KINDS[kind].has_status}
    written, retagged = set(), set()
    for task in moving:
        resource = stack.resources.get(task.address)
        is_resting = resource is not None and task.wait is not None and task.wait.on is On.OTHER_TASK
        if not is_resting:
            written.add(
                which := (
                    task.address.kind,
                    resource.name if resource else task.address.key.removesuffix(FORMER),
                )
            )
            if task.subject or any(step.only_tags for step in task.steps):
                retagged.add(which)
    return Motion(frozenset(kinds), frozenset(written), frozenset(retagged))


def _resolved(context: Context, resource: Resource) -> Resource:
    if not resource.depends_on:
        return resource
    request, tags = resolve([resource.request, dict(resource.tags)], context.attributes)
    return replace(resource, request=request, tags=tags)


def _plan_resource(context: Context, resource: Resource) -> Planned:
    if not context.is_active(resource.address):
        return Planned(None, changes.as_deployed(context, resource))
    try:
        planned = KINDS[resource.address.kind].plan(context, resource)
        adoption.require_as_described(context, resource, planned)
    except Refused as refusal:
        return changes.refused(context, resource, refusal)
    return planned


def _after_its_dependencies(context: Context, resource: Resource, planned: Planned) -> Planned:
    awaited = sorted(a for a in resource.depends_on if a in context.unready or a not in context.attributes)
    if not awaited or planned.task is None or planned.task.error:
        return planned
    return planned.waiting(Wait(On.OTHER_TASK, f"it needs {listed(map(str, awaited))}"))
