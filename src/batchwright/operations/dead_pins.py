"""What an old revision names that is no longer there, so that going back to it would not work."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition import api
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.registry import KINDS
from batchwright.model.compare import flatten
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.mentions import mentions_of_definition
from batchwright.model.problems import Problem
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed


def dead_pins(
    aws: Aws, stack: Stack, restored: Mapping[Address, Live], repointed: Mapping[Address, Collection[str]]
) -> list[Problem]:
    """`repointed` has the pins of each that the rollback replaces. Each name is looked up only once."""

    @cache
    def revisions_of(name: str) -> list[Live]:
        return api.revisions(aws, jobDefinitionName=name)

    named = {address: _named_by(aws, stack, address, old) for address, old in restored.items()}
    usable: set[tuple[Kind, str]] = set()
    for kind in Kind:
        if names := {name for one in named.values() for of, name in one.resources if of is kind}:
            found = KINDS[kind].reader(aws).find(names)
            usable |= {(kind, live.name) for live in found if live.status != "DELETING" and _is_open(live)}
    problems = []
    for address, old in restored.items():
        gone = sorted(named[address].resources - usable)
        dead = [f"the {KINDS[kind].noun} {name}, which is gone" for kind, name in gone]
        dead += [
            f"{pin.label}, which has been deregistered"
            for pin in named[address].pins
            if pin.label not in repointed[address] and pin.is_dead(revisions_of(pin.name))
        ]
        if dead:
            cause = f"{old.label} names {listed(dead)}, so its jobs would fail when they use it"
            remedy = (
                f"Choose a later revision with `batchwright rollback {address.key} --to N`,"
                " or put the old content in the stack file and apply."
            )
            problems.append(Problem(cause, remedy, str(address)))
    return problems


class _Pin(NamedTuple):
    name: str
    number: int
    is_an_arn: bool

    @property
    def label(self) -> str:
        return f"{self.name}:{self.number}"

    def is_dead(self, revisions: Sequence[Live]) -> bool:
        # `localhost:8080` is no pin. AWS forgets a deregistered revision in the end (JD4).
        has_existed = self.is_an_arn or any(live.revision >= self.number for live in revisions)
        is_active = any(live.revision == self.number and live.status == "ACTIVE" for live in revisions)
        return has_existed and not is_active


class _Named(NamedTuple):
    resources: set[tuple[Kind, str]]
    pins: list[_Pin]


def _named_by(aws: Aws, stack: Stack, address: Address, old: Live) -> _Named:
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
    resources = {
        (kind, name)
        for kind, names in here.items()
        for name in names | _names_passed(stack, stack.resources[address], old, kind)
    }
    pins = (
        _Pin(name, number, is_here(Kind.JOB_DEFINITION, f"{name}:{number}"))
        for name, number in sorted(named.pins)
        if len(name) <= 128
    )
    return _Named(resources, [p for p in pins if p.is_an_arn or f"job-definition/{p.label}" not in text])


def _is_open(live: Live) -> bool:
    return live.enabled or live.removed_at is None


def _names_passed(stack: Stack, resource: Resource, old: Live, kind: Kind) -> set[str]:
    """A bare word is taken for a name where the file now puts the name of such a resource."""
    names_now = [stack.resources[address].name for address in resource.depends_on if address.kind is kind]
    if not names_now:
        return set()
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
