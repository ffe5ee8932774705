"""What an old revision names that is no longer there, so that going back to it would not work."""

import json
import re

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition import api
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.registry import KINDS
from batchwright.model.compare import flatten
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.mentions import mentions_of_definition
from batchwright.model.values import Kind


def dead_pins(aws: Aws, stack: Stack, resource: Resource, old: Live) -> list[str]:
    """`resource` is the definition as the file has it now."""
    request = job_definition.request_of(old)
    named, text = mentions_of_definition(old.name, request), json.dumps(request, default=str)

    def is_here(kind: Kind, name: str) -> bool:
        """By an ARN of this account and region. Those of others cannot be looked up."""
        return KINDS[kind].arn(aws.partition, aws.region, aws.account, name) in text

    exact = {
        Kind.JOB_DEFINITION: named.definitions,
        Kind.JOB_QUEUE: named.queues,
        Kind.STATE_MACHINE: named.machines,
    }
    here = {kind: {name for name in in_arns if is_here(kind, name)} for kind, in_arns in exact.items()}
    here[Kind.CONSUMABLE_RESOURCE] = set(named.consumables)  # a job can use none from elsewhere
    dead = []
    for kind, names in here.items():
        names |= _names_passed(stack, resource, old, kind)
        found = KINDS[kind].reader(aws).find(names) if names else []
        usable = {live.name for live in found if live.status != "DELETING" and _is_open(live)}
        dead += [f"the {KINDS[kind].noun} {name}, which is gone" for name in sorted(names - usable)]
    for name, number in sorted(named.pins):
        label = f"{name}:{number}"
        is_definition = is_here(Kind.JOB_DEFINITION, label) or f"job-definition/{label}" not in text
        revisions = api.revisions(aws, jobDefinitionName=name) if is_definition and len(name) <= 128 else []
        # `localhost:8080` is no pin. AWS forgets a deregistered revision in the end (JD4).
        has_existed = is_here(Kind.JOB_DEFINITION, label) or any(
            live.revision >= number for live in revisions
        )
        if has_existed and not any(live.revision == number and live.status == "ACTIVE" for live in revisions):
            dead.append(f"{label}, which has been deregistered")
    return dead


def _is_open(live: Live) -> bool:
    return live.enabled or live.removed_at is None


def _names_passed(stack: Stack, resource: Resource, old: Live, kind: Kind) -> set[str]:
    """A bare word is taken for a name where the file now puts the name of such a resource."""
    names_now = [stack.resources[address].name for address in resource.depends_on if address.kind is kind]
    held = flatten(job_definition.normalised(job_definition.request_of(old)))
    pairs: list[tuple[object, object]] = []
    for path, now in flatten(job_definition.normalised(resource.request)).items():
        then = held.get(path)
        is_list = isinstance(now, list) and isinstance(then, list) and len(now) == len(then)
        pairs += zip(now, held[path], strict=True) if is_list else [(now, then)]
    return {
        found for now, then in pairs for name in names_now if (found := _in_the_place_of(name, now, then))
    }


def _in_the_place_of(name: str, now: object, then: object) -> str | None:
    if not isinstance(now, str) or not isinstance(then, str) or name not in now:
        return None
    before, _, after = now.partition(name)
    match = re.fullmatch(rf"{re.escape(before)}([\w-]+){re.escape(after)}", then)
    return match[1] if match else None
