"""Plans old revisions' content and their dependants' references, and none of the file's other edits."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from batchwright.kinds.job_definition.plan import attributes_of
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import retention
from batchwright.lifecycle.options import Aim
from batchwright.model import deploys, masking, tags
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Deferred, Json, Kind, Ref, references, resolve
from batchwright.model.words import listed
from batchwright.operations.dead_pins import dead_pins
from batchwright.runner.survey import Survey

_PIN = re.compile(r"(?<![\w-])([\w-]+:[0-9]+)(?![\w.])")
_LAST_NUMBER = re.compile(r"(?<![^:])[0-9]+$")
_LASTING = ("name", "arnPrefix")  # a new revision does not change these
_NOTHING = "(?!)"  # a pattern that no text matches


def restore(survey: Survey, restored: Mapping[Address, Live], warnings: Sequence[Problem]) -> None:
    """Makes `survey` plan the rollback. Each address of `restored` is a job definition that is deployed."""
    stack, standing = survey.stack, _with_dependants(survey, restored)
    deployed = survey.deployed_attributes()
    others = {a: found for a, found in deployed.items() if a not in standing}
    definitions = {a: restored.get(a, live) for a, live in standing.items() if a.kind is Kind.JOB_DEFINITION}
    # What was pinned then comes back under a new number, and the old one may be deregistered.
    pins_then = {live.label: a for a, live in definitions.items()}
    pins_now = {label: a for a in definitions for label in _pins_that_move(stack, standing[a])}

    def as_it_was(ref: Ref) -> str:
        old = definitions.get(ref.address)
        return re.escape(str(attributes_of(old)[ref.attribute])) if old else _NOTHING

    def with_any_number(ref: Ref) -> str:
        value = deployed[ref.address].get(ref.attribute) if ref.address in standing else None
        return _NOTHING if value is None else _LAST_NUMBER.sub("[0-9]+", re.escape(str(value)))

    resources, repointed = dict(stack.resources), {}
    for address, live in standing.items():
        resource, rules, source = resources[address], KINDS[address.kind].request, restored.get(address, live)
        known, pattern = (pins_then, as_it_was) if address in restored else (pins_now, with_any_number)
        pins = {label: known[label] for label in _pins_that_follow(resource, source) if label in known}
        wanted = rules.normalised(resolve(resource.request, others))
        request, repointed[address] = _repointed(source, wanted, pins, pattern), pins
        resources[address] = replace(
            resource,
            request=request,
            tags=tags.users_own(live.tags),
            lifecycle=replace(resource.lifecycle, ignore=()),  # the user has asked for the old content
            depends_on=frozenset(ref.address for ref in references(request)),
            secrets=resource.secrets | secrets_in(source),
        )
    older = {address: old for address, old in restored.items() if old is not standing[address]}
    survey.stack = stack._replace(
        resources=_in_order(resources),
        retention=retention.safest(retention.applied(survey.observed, stack.name) or [stack.retention]),
        secrets=stack.secrets.union(*(item.secrets for item in resources.values())),
        warnings=(
            *warnings,
            *_doubts(older),
            *_left_behind(survey, pins_now.keys() - {old.label for old in restored.values()}),
        ),
    )
    survey.options = survey.options._replace(aim=Aim(frozenset(standing), frozenset(standing)))
    survey.obstacles = lambda: dead_pins(survey.aws, stack, older, repointed)


def _with_dependants(survey: Survey, restored: Mapping[Address, Live]) -> dict[Address, Live]:
    """As they are deployed now. The file may have been edited since, so what AWS holds counts too."""
    stack, context = survey.stack, survey.context()
    found = (
        (a, KINDS[a.kind].deployed(context, r)) for a, r in stack.resources.items() if KINDS[a.kind].holds
    )
    deployed = {address: live for address, live in found if live is not None}
    definitions = {a: live for a, live in deployed.items() if a.kind is Kind.JOB_DEFINITION}
    pins = {label: a for a, live in definitions.items() for label in _pins_that_move(stack, live)}
    uses = {
        a: stack.resources[a].depends_on
        | {pins[label] for label in _pins_that_follow(stack.resources[a], live) if label in pins}
        for a, live in deployed.items()
    }
    moved = set(restored)
    while more := {a for a, used in uses.items() if a not in moved and used & moved}:
        moved |= more
    return {address: live for address, live in deployed.items() if address in moved}


def _pins_that_follow(resource: Resource, live: Live) -> set[str]:
    """A revision that the file spells out is meant to stay, and so is an earlier one of the same name."""
    held = _pins_in(KINDS[live.kind].request.request_of(live)) - _pins_in(resource.request)
    own = live.name if live.kind is Kind.JOB_DEFINITION else None
    return {label for label in held if label.partition(":")[0] != own}


def _pins_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return _pins_in([item for key, item in value.items() if key != "image"])
    if isinstance(value, list | Deferred):
        return set().union(*map(_pins_in, value if isinstance(value, list) else value.parts))
    return set(_PIN.findall(value)) if isinstance(value, str) else set()


def _in_order(resources: Mapping[Address, Resource]) -> dict[Address, Resource]:
    """Each after those that it refers to, which are no longer just those that the file says."""
    places = {address: place for place, address in enumerate(resources)}
    if all(places[used] < places[a] for a, one in resources.items() for used in one.depends_on):
        return dict(resources)
    sorter = TopologicalSorter({a: sorted(one.depends_on) for a, one in resources.items()})
    try:
        return {address: resources[address] for address in sorter.static_order()}
    except CycleError as error:
        cause = (
            f"With the file's edits, these would refer to each other: {listed(map(str, error.args[1][1:]))}"
        )
        raise BatchwrightError(cause, "Roll back with the stack file as it was applied.") from None


def only_repoints(old: Live, new: Live, names: Collection[str]) -> bool:
    """Whether they differ in nothing but which revisions of those names they pin."""

    def unpinned(live: Live) -> Any:
        rules = KINDS[live.kind].request
        request = rules.normalised(rules.request_of(live))
        named = ((label, label.partition(":")[0]) for label in _pins_in(request))
        return _following(
            request, {label: Address(live.kind, name) for label, name in named if name in names}
        )

    return bool(unpinned(old) == unpinned(new))


def _pins_that_move(stack: Stack, current: Live) -> list[str]:
    """A rollback that was cut short may have left dependants on the revision that it replaced."""
    record = deploys.read(current, stack.name)
    return [current.label, *([f"{current.name}:{record.follows}"] if record and record.is_rollback else [])]


def _left_behind(survey: Survey, labels: set[str]) -> list[Problem]:
    """What has left the file, and not yet AWS, cannot be repointed."""
    context = survey.context()
    lives = (live for kind in KINDS if KINDS[kind].holds for live in survey.observed.all(kind))
    gone = (one for one in lives if context.owns(one) and not (context.in_file(one) or one.removed_at))
    callers = {
        str(context.address_of(live))
        for live in gone
        if labels & _pins_in(KINDS[live.kind].request.request_of(live))
    }
    cause = f"Not in the stack file, and so left on the revisions that this undoes: {listed(sorted(callers))}"
    return [Problem(cause, "Put it back in the file, and roll back again.")] if callers else []


def _doubts(restored: Mapping[Address, Live]) -> list[Problem]:
    cause = "The old revision is restored as AWS reads it back, which differs from what was sent"
    remedy = "To restore it exactly, apply the stack file as it was then."
    return [Problem(cause, remedy, str(a)) for a, old in restored.items() if tags.read_fingerprints(old.tags)]


def _repointed(live: Live, wanted: Json, pins: Mapping[str, Address], pattern: Callable[[Ref], str]) -> Any:
    """Its request, with references to what the rollback moves."""
    rules = KINDS[live.kind].request
    held = rules.request_of(live)
    pinned = _following(rules.normalised(held), pins)
    if live.kind is not Kind.JOB_DEFINITION or _with_references(pinned, wanted, pattern) != pinned:
        return _following(_with_references(rules.normalised(held), wanted, pattern), pins)
    # Normalising drops defaults that may have to be sent, such as `attempts` with `evaluateOnExit`.
    # Without it a list may be in another order, where only a whole ARN cannot be mistaken.
    arns = _with_references(held, wanted, lambda ref: pattern(ref) if ref.attribute == "arn" else _NOTHING)
    return _following(arns, pins)


def _with_references(held: Any, wanted: Any, pattern: Callable[[Ref], str]) -> Any:
    """What AWS holds, with the file's references wherever they are what gave that text.

    `pattern` matches what a reference gave. Any other text in the file is an edit that has not been applied.
    """
    if isinstance(held, dict) and isinstance(wanted, dict):
        return {key: _with_references(item, wanted.get(key), pattern) for key, item in held.items()}
    if isinstance(held, list) and isinstance(wanted, list) and len(held) == len(wanted):
        return [_with_references(old, new, pattern) for old, new in zip(held, wanted, strict=True)]
    if not isinstance(wanted, Deferred) or all(ref.attribute in _LASTING for ref in references(wanted)):
        return held
    parts = (pattern(part) if isinstance(part, Ref) else re.escape(part) for part in wanted.parts)
    return wanted if re.fullmatch("".join(parts), str(held)) else held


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


def secrets_in(live: Live) -> frozenset[str]:
    rules, tag = KINDS[live.kind].request, live.tags.get(tags.SENSITIVE, "")
    if not tag:
        return frozenset()
    fields: Json = {**rules.normalised(rules.request_of(live)), "tags": tags.users_own(live.tags)}
    return masking.sensitive_values(fields, tag)
