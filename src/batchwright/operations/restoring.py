"""Plans old revisions' content and their dependants' references, and none of the file's other edits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import retention
from batchwright.lifecycle.options import Aim
from batchwright.model import deploys, masking, tags
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.values import Address, Deferred, Json, Kind, Ref, references, resolve
from batchwright.operations.dead_pins import dead_pins
from batchwright.runner.survey import Survey

_PIN = re.compile(r"(?<![\w-])([\w-]+:[0-9]+)(?![\w.])")


def restore(survey: Survey, restored: Mapping[Address, Live], warnings: Sequence[Problem]) -> None:
    """Makes `survey` plan the rollback. Each address of `restored` is a job definition that is deployed."""
    stack, standing = survey.stack, _with_dependants(survey, restored)
    others = {a: found for a, found in survey.deployed_attributes().items() if a not in standing}
    resources, repointed = dict(stack.resources), {}
    for address, live in standing.items():
        resource, rules, source = resources[address], KINDS[address.kind].request, restored.get(address, live)
        moving = {a for a in resource.depends_on if a in standing}
        definitions = [a for a in moving if a.kind is Kind.JOB_DEFINITION]
        request = rules.request_of(source)
        if address in restored:
            # What was pinned then comes back under a new number, and the old one may be deregistered.
            pins = {restored.get(a, standing[a]).label: a for a in definitions}
        else:
            pins = {label: a for a in definitions for label in _pins_that_move(stack, standing[a])}
            wanted = rules.normalised(resolve(resource.request, others))
            request = _with_references(rules.normalised(request), wanted, moving)
        request, repointed[address] = _following(request, pins), pins
        resources[address] = replace(
            resource,
            request=request,
            tags=tags.users_own(live.tags),
            lifecycle=replace(resource.lifecycle, ignore=()),  # the user has asked for the old content
            depends_on=frozenset(ref.address for ref in references(request)),
            secrets=resource.secrets | _secrets_in(source),
        )
    older = {address: old for address, old in restored.items() if old is not standing[address]}
    survey.stack = replace(
        stack,
        resources=resources,
        retention=retention.safest(retention.applied(survey.observed, stack.name) or [stack.retention]),
        secrets=stack.secrets.union(*(item.secrets for item in resources.values())),
        warnings=(*warnings, *_doubts(older)),
    )
    survey.options = replace(survey.options, aim=Aim(frozenset(standing), frozenset(standing)))
    survey.obstacles = lambda: dead_pins(survey.aws, stack, older, repointed)


def _with_dependants(survey: Survey, restored: Mapping[Address, Live]) -> dict[Address, Live]:
    """As they are deployed now."""
    moved, resources, context = set(restored), survey.stack.resources, survey.context()
    for address, resource in resources.items():
        if resource.depends_on & moved and KINDS[address.kind].holds:
            moved.add(address)
    deployed = {a: KINDS[a.kind].deployed(context, item) for a, item in resources.items() if a in moved}
    return {address: live for address, live in deployed.items() if live is not None}


def _pins_that_move(stack: Stack, current: Live) -> list[str]:
    """A rollback that was cut short may have left dependants on the revision that it replaced."""
    record = deploys.read(current, stack.name)
    return [current.label, *([f"{current.name}:{record.follows}"] if record and record.is_rollback else [])]


def _doubts(restored: Mapping[Address, Live]) -> list[Problem]:
    cause = "The old revision is restored as AWS reads it back, which differs from what was sent"
    remedy = "To restore it exactly, apply the stack file as it was then."
    return [Problem(cause, remedy, str(a)) for a, old in restored.items() if tags.read_fingerprints(old.tags)]


def _with_references(held: Any, wanted: Any, moved: set[Address]) -> Any:
    """What AWS holds, except where the file refers to something that the rollback moves."""
    if isinstance(held, dict) and isinstance(wanted, dict):
        return {key: _with_references(item, wanted.get(key), moved) for key, item in held.items()}
    if isinstance(held, list) and isinstance(wanted, list) and len(held) == len(wanted):
        return [_with_references(old, new, moved) for old, new in zip(held, wanted, strict=True)]
    named = {ref.address for ref in references(wanted)} if isinstance(wanted, Deferred) else set()
    return wanted if named and named <= moved else held


def _following(value: Any, pins: Mapping[str, Address], key: str = "") -> Any:
    """Those pins as references, wherever they are: the file may have been edited since."""
    if not pins or key == "image":
        return value
    if isinstance(value, dict):
        return {name: _following(item, pins, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_following(item, pins, key) for item in value]
    if not isinstance(value, str):
        return value
    parts: list[str | Ref] = []
    end = 0
    for pin in (match for match in _PIN.finditer(value) if match[0] in pins):
        parts += [value[end : pin.end()].rpartition(":")[0] + ":", Ref(pins[pin[0]], "revision")]
        end = pin.end()
    return Deferred((*parts, value[end:])) if parts else value


def _secrets_in(live: Live) -> frozenset[str]:
    rules, tag = KINDS[live.kind].request, live.tags.get(tags.SENSITIVE, "")
    if not tag:
        return frozenset()
    fields: Json = {**rules.normalised(rules.request_of(live)), "tags": tags.users_own(live.tags)}
    return masking.sensitive_values(fields, tag)
