"""One planning pass: desired and observed to the steps that are safe now.

A run performs those steps, observes, and plans again, so recovery is no special case.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from batchwright.kinds.compute_environment import drains
from batchwright.kinds.compute_environment import plan as environments
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.wiring import Wiring
from batchwright.kinds.job_definition import plan as job_definitions
from batchwright.kinds.job_definition import retention, stale_callers
from batchwright.kinds.job_queue import plan as job_queues
from batchwright.kinds.launch_template import plan as launch_templates
from batchwright.kinds.launch_template import retention as template_retention
from batchwright.kinds.scheduling_policy import plan as scheduling_policies
from batchwright.kinds.state_machine import plan as state_machines
from batchwright.kinds.state_machine import retention as machine_retention
from batchwright.lifecycle import changes, make_before_break, removals
from batchwright.lifecycle.context import Context, Memory, Options
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.observed import Motion, Observed, Reads
from batchwright.model.problems import Problem
from batchwright.model.tasks import Change, Draft, Lacking, On, Refused, Task, Wait
from batchwright.model.values import Address, Kind, resolve
from batchwright.model.words import count, listed

# The kinds that must be observed to plan a kind.
_NEIGHBOURS = {
    Kind.LAUNCH_TEMPLATE: (Kind.COMPUTE_ENVIRONMENT,),
    Kind.COMPUTE_ENVIRONMENT: (Kind.JOB_QUEUE, Kind.LAUNCH_TEMPLATE),
    Kind.SCHEDULING_POLICY: (Kind.JOB_QUEUE,),
    Kind.JOB_QUEUE: (Kind.COMPUTE_ENVIRONMENT,),
}


def with_neighbours(kinds: Iterable[Kind]) -> set[Kind]:
    return {found for kind in kinds for found in (kind, *_NEIGHBOURS.get(kind, ()))}


def with_dependencies(stack: Stack, addresses: Iterable[Address]) -> frozenset[Address]:
    found = set(addresses)
    for address, resource in reversed(list(stack.resources.items())):
        if address in found:
            found |= resource.depends_on
    return frozenset(found)


def reads(stack: Stack, scope: frozenset[Address] | None) -> Reads:
    addresses = stack.resources.keys() if scope is None else scope
    kinds = with_neighbours(Kind if scope is None else {address.kind for address in scope})
    names: dict[Kind, set[str]] = {kind: set() for kind in Kind if kind in kinds}
    for address in addresses:
        resource = stack.resources.get(address)
        names[address.kind].add(resource.name if resource else address.key)
        if resource and address.kind is Kind.COMPUTE_ENVIRONMENT:
            for use in compute_environment.template_uses(resource.request):
                if isinstance(given := use.get("launchTemplateId") or use["launchTemplateName"], str):
                    names[Kind.LAUNCH_TEMPLATE].add(given)
    return Reads(stack.name, {kind: frozenset(found) for kind, found in names.items()}, scope is None)


def plan(stack: Stack, observed: Observed, options: Options, memory: Memory, now: datetime) -> Draft:
    context = Context(stack, observed, options, memory, now)
    fleet = Fleet(context)
    wirings: dict[str, Wiring] = {}
    planners: dict[Kind, Callable[[Resource], Task | None]] = {
        Kind.LAUNCH_TEMPLATE: lambda resource: launch_templates.plan(context, resource),
        Kind.COMPUTE_ENVIRONMENT: lambda resource: environments.plan(fleet, resource),
        Kind.SCHEDULING_POLICY: lambda resource: scheduling_policies.plan(context, resource),
        Kind.JOB_QUEUE: lambda resource: job_queues.plan(fleet, resource, wirings),
        Kind.JOB_DEFINITION: lambda resource: job_definitions.plan(context, resource),
        Kind.STATE_MACHINE: lambda resource: state_machines.plan(context, resource),
    }
    tasks: list[Task] = []
    for address, resource in stack.resources.items():
        resource = _resolved(context, resource)
        context.requests[address] = resource.request
        if not context.is_active(address):
            if live := deployed(fleet, resource):
                context.attributes[address] = changes.attributes_of(live)
        elif task := _plan_resource(context, resource, planners[address.kind]):
            tasks.append(task)
            context.changing.add(address)

    marking, finishing = removals.plan(fleet)
    context.changing.update(task.address for task in marking)
    queues = (task for task in [*tasks, *finishing] if task.steps and task.address.kind is Kind.JOB_QUEUE)
    written = {step.params["jobQueue"] for task in queues for step in task.steps if "jobQueue" in step.params}
    housekeeping = [*drains.plan(fleet, wirings, written), *finishing]
    if options.retire:
        housekeeping += [*retention.plan(context), *template_retention.plan(context)]
        housekeeping += machine_retention.plan(context)
    if options.names_stale_callers:
        stale_callers.warn(context)
    return Draft(
        changes=[*tasks, *make_before_break.hold_back(context, tasks, marking)],
        housekeeping=make_before_break.hold_back(context, tasks, housekeeping),
        warnings=list(dict.fromkeys([*observed.warnings, *context.warnings])),
        attributes=context.attributes,
        unready=frozenset(context.unready),
        needs=frozenset(context.needs),
        watching=frozenset(context.watching),
        involved=frozenset(context.involved),
        first_seen=context.first_seen,
        rescans=context.rescans,
        left_for_prune=_left_for_prune(context.left_for_prune),
        is_short_of_room=context.is_short_of_room,
    )


def _left_for_prune(things: Sequence[str]) -> Problem | None:
    if not things:
        return None
    what = listed((count(number, thing) for thing, number in Counter(things).items()))
    cause = f"Left for `batchwright prune`, which scans the whole region for what needs them: {what}"
    return Problem(cause, "Run it on a schedule.")


def motion(stack: Stack, tasks: Iterable[Task]) -> Motion:
    """What these tasks write or wait for."""
    moving = [task for task in tasks if task.steps or task.wait]
    kinds = {task.address.kind for task in moving}
    # An environment's template is read with it at first, and then changes only by a task of its own.
    kinds |= with_neighbours(kinds) - {Kind.LAUNCH_TEMPLATE}
    machines, retagged = set(), set()
    for task in moving:
        resource = stack.resources.get(task.address)
        is_resting = resource is not None and task.wait is not None and task.wait.on is On.OTHER_TASK
        if task.address.kind is Kind.STATE_MACHINE and not is_resting:
            machines.add(name := resource.name if resource else task.address.key)
            if task.subject or any(step.only_tags for step in task.steps):
                retagged.add(name)
    return Motion(frozenset(kinds), frozenset(machines), frozenset(retagged))


def deployed(fleet: Fleet, resource: Resource) -> Live | None:
    """What stands for the resource in AWS right now, whatever the file says."""
    context, kind = fleet.context, resource.address.kind
    if kind is Kind.COMPUTE_ENVIRONMENT:
        return fleet.best(fleet.own(resource.name).members)
    if kind is Kind.JOB_DEFINITION:
        return next(iter(job_definitions.our_revisions(context, resource.name)), None)
    live = context.observed.one(kind, resource.name)
    return live if live and context.owns(live) and live.status != "DELETING" else None


def identities(fleet: Fleet, resource: Resource) -> frozenset[str]:
    """What `--replace` must move away from."""
    if resource.address.kind is Kind.COMPUTE_ENVIRONMENT:
        return frozenset(member.name for member in fleet.own(resource.name).members)
    live = deployed(fleet, resource)
    if live is None:
        return frozenset()
    return frozenset([launch_templates.identity(live) if live.kind is Kind.LAUNCH_TEMPLATE else live.arn])


def _resolved(context: Context, resource: Resource) -> Resource:
    if not resource.depends_on:
        return resource
    request, tags = resolve([resource.request, dict(resource.tags)], context.attributes)
    return replace(resource, request=request, tags=tags)


def _plan_resource(
    context: Context, resource: Resource, planner: Callable[[Resource], Task | None]
) -> Task | None:
    address = resource.address
    try:
        task = planner(resource)
    except Refused as refusal:
        context.unready.add(address)
        place = f"{resource.place}: {address}" if resource.place else str(address)
        error = Problem(refusal.cause, refusal.remedy, place)
        change = Change(str(address), "update", (refusal.cause,))
        return Task(address, change, error=error, lacks_a_resource=isinstance(refusal, Lacking))
    awaited = sorted(a for a in resource.depends_on if a in context.unready or a not in context.attributes)
    if task is None or not awaited:
        return task
    return replace(task, steps=(), wait=Wait(On.OTHER_TASK, f"it needs {listed(map(str, awaited))}"))
