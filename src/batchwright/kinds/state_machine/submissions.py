"""Warns of a task whose job can never be submitted, or start, where the file shows its queue."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from batchwright.kinds.job_queue.fit import all_environments, environments_of, misfit_among
from batchwright.kinds.state_machine.checks import BATCH_TASK
from batchwright.model.demand import Demand, demand_of
from batchwright.model.desired import Resource
from batchwright.model.fields import Field, Siblings
from batchwright.model.values import Json, Kind, Ref, mappings_in, references

_PIN = re.compile(r"(?:arn:.*:job-definition/)?([\w-]+)(?::([0-9]+))?")


def check_among(request: Field, siblings: Siblings) -> None:
    for name, task in _submissions(request["definition"]):
        definition = _meant(task["JobDefinition"], Kind.JOB_DEFINITION, siblings)
        queue = _meant(task["JobQueue"], Kind.JOB_QUEUE, siblings)
        if definition and (pin := _PIN.fullmatch(task["JobDefinition"].text)) and pin[2]:
            cause = f"the task {name!r} names revision {pin[2]} of {definition.name}, whatever is deployed"
            expression = Ref(definition.address, "arn")
            remedy = f"It fails unless that one is ACTIVE. To pin each as it is deployed, write {expression}."
            task["JobDefinition"].warn(cause, remedy)
            definition = None  # that revision may hold anything
        if queue:
            _check_share(name, task, queue, definition)
        if queue and definition:
            _check_fit(name, task, queue, definition, siblings)


class Destination(NamedTuple):
    """Where a task sends a job. `queue` is None if it is not the stack's."""

    queue: Resource | None
    is_resized: bool


def destinations(definition: Resource, siblings: Siblings) -> list[Destination]:
    """As far as the stack's state machines show."""
    if Destination not in siblings.indexes:
        found = siblings.indexes[Destination] = defaultdict(list)
        for machine in siblings.by_kind[Kind.STATE_MACHINE]:
            for _, task in _submissions(Field(machine.request, (), [])["definition"]):
                if job := _meant(task["JobDefinition"], Kind.JOB_DEFINITION, siblings):
                    plain, queue = demand_of(job.request), _meant(task["JobQueue"], Kind.JOB_QUEUE, siblings)
                    found[job.address].append(
                        Destination(queue, _overridden(plain, task, job.request) != plain)
                    )
    return list(siblings.indexes[Destination].get(definition.address, ()))


def may_run_otherwise(definition: Resource, siblings: Siblings) -> bool:
    """Whether every task that submits it gives it another size, or a queue outside the stack."""
    known = destinations(definition, siblings)
    return bool(known) and all(one.queue is None or one.is_resized for one in known)


def _submissions(graph: Field) -> Iterator[tuple[str, Field]]:
    states = graph["States"]
    for name in states.value if isinstance(states.value, dict) else ():
        state = states[name]
        if BATCH_TASK.search(state["Resource"].text):
            yield from (
                (name, task)
                for task in state.among("Parameters", "Arguments")
                if isinstance(task.value, dict)
            )
        for inner in (*state["Branches"], *state.among("ItemProcessor", "Iterator")):
            yield from _submissions(inner)


def _meant(field: Field, kind: Kind, siblings: Siblings) -> Resource | None:
    """By a reference, or by its name. A literal ARN may be of another account."""
    referred = (ref.address for ref in references(field.value) if ref.address.kind is kind)
    if address := next(referred, None):
        return siblings.get(address)
    name = "" if field.text.startswith("arn:") else field.text.partition(":")[0]
    return next((one for one in siblings.by_kind[kind] if one.name == name), None)


def _sets(task: Field, name: str) -> bool:
    return name in task.value or f"{name}.$" in task.value


def _check_share(name: str, task: Field, queue: Resource, definition: Resource | None) -> None:
    """(JQ6)"""
    policy = Field(queue.request, (), [])["schedulingPolicyArn"]
    refuses = f"{queue.name} refuses the job of the task {name!r}"
    if policy.missing and _sets(task, "ShareIdentifier"):
        task.warn(f"{refuses}: it is not a fair-share queue", "Remove ShareIdentifier.")
    if policy.given and not _sets(task, "ShareIdentifier"):
        task.warn(f"{refuses}: a fair-share queue needs a share", "Add ShareIdentifier.")
    has_priority = definition is None or "schedulingPriority" in definition.request
    if policy.given and not has_priority and not _sets(task, "SchedulingPriorityOverride"):
        remedy = "Give the job definition a schedulingPriority, or add SchedulingPriorityOverride."
        task.warn(f"{refuses}: a fair-share queue needs a scheduling priority", remedy)


def _check_fit(name: str, task: Field, queue: Resource, definition: Resource, siblings: Siblings) -> None:
    plain = demand_of(definition.request)
    demand = _overridden(plain, task, definition.request)
    is_told_already = demand == plain and misfit_among(plain, all_environments(siblings))
    if not is_told_already and (why := misfit_among(demand, environments_of(queue, siblings))):
        task.warn(f"the job of the task {name!r} can never start in {queue.name}: {why.cause}", why.remedy)


def _overridden(plain: Demand, task: Field, request: Json) -> Demand:
    overrides = task["ContainerOverrides"]
    sizes = overrides["ResourceRequirements"]
    other = ("ContainerOverrides.$", "NodeOverrides", "EcsPropertiesOverride", "EksPropertiesOverride")
    is_computed = not isinstance(overrides.value, dict | None) or not isinstance(sizes.value, list | None)
    resizes = is_computed or any(_sets(task, key) for key in other)
    resizes |= any(
        key.startswith(("ResourceRequirements.", "Vcpus", "Memory"))
        for key in ([] if is_computed else overrides.value or [])
    )
    container = request.get("containerProperties")
    if resizes or (sizes.given and not isinstance(container, dict)):
        return replace(plain, sizes=(), vcpus=0)
    if not isinstance(container, dict) or not sizes.given:
        return plain
    # A value that is worked out at run time is no number, and so counts as nothing.
    given = [{"type": entry["Type"].value, "value": entry["Value"].value or "unknown"} for entry in sizes]
    merged = [*(entry for _, entry in mappings_in(container.get("resourceRequirements"))), *given]
    return demand_of({**request, "containerProperties": {**container, "resourceRequirements": merged}})
