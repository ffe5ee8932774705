"""A job definition's revisions: what changed in each, what holds it, and going back to one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.job_definition.api import revisions
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import changes, evidence, retention, use
from batchwright.lifecycle.options import Aim, Options
from batchwright.model import masking, tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.observed import Need
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Deferred, Json, Kind, Ref, references, resolve
from batchwright.model.words import holder_text, listed
from batchwright.operations.dead_pins import dead_pins
from batchwright.runner.survey import Survey


@dataclass(frozen=True)
class Revision:
    """`differences` are from the revision before it. `marked` is when it was found unused.

    `last_use` is also among the `holders`, if there was any. It is None where it is not known.
    """

    number: int
    arn: str
    status: str
    current: bool
    owned: bool
    marked: str | None
    differences: tuple[Difference, ...]
    holders: tuple[str, ...]
    last_use: str | None = None


@dataclass(frozen=True)
class History:
    """Newest first. With `warnings`, a read has failed, and the lists of holders may be incomplete."""

    name: str
    revisions: tuple[Revision, ...]
    warnings: tuple[Problem, ...]


def definition_named(stack: Stack, text: str) -> Resource | None:
    """By address, key or AWS name."""
    definitions = [item for address, item in stack.resources.items() if address.kind is Kind.JOB_DEFINITION]
    by_key = (item for item in definitions if text in (str(item.address), item.address.key))
    return next(by_key, None) or next((item for item in definitions if item.name == text), None)


def no_such_definition(stack: Stack, text: str) -> BatchwrightError:
    keys = [address.key for address in stack.resources if address.kind is Kind.JOB_DEFINITION]
    remedy = did_you_mean(nearest(text, keys), "Give a key under jobDefinitions.")
    return BatchwrightError(Problem(f"The stack has no job definition {text}", remedy))


def history(aws: Aws, stack: Stack, text: str) -> History:
    resource = definition_named(stack, text)
    name = resource.name if resource else text
    survey = Survey(aws, stack, Options(Aim(frozenset())))
    found = revisions(aws, jobDefinitionName=name)
    if not found and resource is None:
        raise no_such_definition(stack, text)
    active = [live for live in found if live.status == "ACTIVE"]
    index, usages = survey.answer(
        lambda context: (
            evidence.holders(context, Need.HOLDERS),
            use.of_revisions(context, {live.arn: stack.retention.grace for live in active}),
        )
    )

    def describe(live: Live, previous: Live | None) -> Revision:
        is_current = bool(active) and live is active[0]
        holders = index.of_revision(name, live.revision, is_current)
        usage = usages.get(live.arn, use.Usage())
        return Revision(
            number=live.revision,
            arn=live.arn,
            status=live.status,
            current=is_current,
            owned=live.owner == stack.name,
            marked=tags.write_time(live.retired_at) if live in active and live.retired_at else None,
            differences=_between(previous, live, stack.secrets) if previous else (),
            holders=(*map(holder_text, holders), *([usage.text] if usage.holds else [])),
            last_use=usage.text or None,
        )

    described = map(describe, found, [*found[1:], None])
    return History(name, tuple(described), survey.redacted([*index.gaps, *use.gaps_in(usages.values())]))


def _between(old: Live, new: Live, secrets: frozenset[str]) -> tuple[Difference, ...]:
    found = changes.compare(
        job_definition, job_definition.request_of(old), job_definition.request_of(new)
    ).found
    return masking.mask_differences(
        found, secrets, *(live.tags.get(tags.SENSITIVE, "") for live in (old, new))
    )


def survey_for_rollback(aws: Aws, stack: Stack, text: str, to: int | None) -> Survey:
    """Plans the old content and its dependants' references, and none of the file's other edits."""
    resource = definition_named(stack, text)
    if resource is None:
        raise no_such_definition(stack, text)
    moved = {resource.address}
    for address, other in stack.resources.items():
        if other.depends_on & moved and KINDS[address.kind].holds:
            moved.add(address)
    survey = Survey(aws, stack, Options().only(moved).retiring(False))
    context = survey.context()
    deployed = {address: KINDS[address.kind].deployed(context, stack.resources[address]) for address in moved}
    current = deployed[resource.address]
    if current is None:
        raise BatchwrightError(Problem(f"{resource.name} is not deployed", "Run `batchwright apply` first."))
    old = _revision_to_restore(aws, current, to)

    standing = {address: live for address, live in deployed.items() if live is not None}
    others = {a: found for a, found in survey.deployed_attributes().items() if a not in moved}
    resources = dict(stack.resources)
    for address, live in standing.items():
        rules, source = KINDS[address.kind].request, old if live is current else live
        request = rules.request_of(source)
        if live is not current:
            pinned = {a: held for a, held in standing.items() if a in resources[address].depends_on}
            wanted = rules.normalised(resolve(resources[address].request, others))
            request = _following(_with_references(rules.normalised(request), wanted, set(pinned)), pinned)
        resources[address] = replace(
            resources[address],
            request=request,
            tags=tags.users_own(live.tags),
            lifecycle=replace(resources[address].lifecycle, ignore=()),  # it is asked for by name
            depends_on=frozenset(ref.address for ref in references(request)),
            secrets=resources[address].secrets | _secrets_in(source),
        )
    secrets = stack.secrets.union(*(item.secrets for item in resources.values()))
    warning = Problem("The stack file is unchanged, so the next apply undoes this", "Edit it to match.")
    applied = retention.safest(retention.applied(survey.observed, stack.name) or [stack.retention])
    survey.stack = replace(
        stack, resources=resources, retention=applied, secrets=secrets, warnings=(warning, *_doubts(old))
    )
    survey.options = replace(survey.options, aim=Aim(frozenset(standing), frozenset(standing)))
    survey.obstacles = lambda: _why_it_would_not_work(aws, stack, resource, old)
    return survey


def _doubts(old: Live) -> list[Problem]:
    if not tags.read_fingerprints(old.tags):
        return []
    cause = f"{old.name}:{old.revision} is restored as AWS reads it back, which differs from what was sent"
    return [Problem(cause, "To restore it exactly, apply the stack file as it was then.")]


def _why_it_would_not_work(aws: Aws, stack: Stack, resource: Resource, old: Live) -> list[Problem]:
    if not (dead := dead_pins(aws, stack, resource, old)):
        return []
    cause = f"{old.name}:{old.revision} names {listed(dead)}, so its jobs would fail when they use it"
    remedy = "Choose a later revision with --to, or put the old content in the stack file and apply."
    return [Problem(cause, remedy, str(resource.address))]


def _revision_to_restore(aws: Aws, current: Live, to: int | None) -> Live:
    found = revisions(aws, jobDefinitionName=current.name)
    if to is None:
        older = (
            live
            for live in found
            if live.revision < current.revision and _between(live, current, frozenset())
        )
        chosen = next(older, None)
    else:
        chosen = next((live for live in found if live.revision == to), None)
    if chosen is None:
        lack = "no earlier revision with other content" if to is None else f"no revision {to}"
        remedy = f"`batchwright revisions {current.name}` lists them."
        raise BatchwrightError(Problem(f"{current.name} has {lack}", remedy))
    return chosen


def _with_references(held: Any, wanted: Any, moved: set[Address]) -> Any:
    """What AWS holds, except where the file refers to something that the rollback moves."""
    if isinstance(held, dict) and isinstance(wanted, dict):
        return {key: _with_references(item, wanted.get(key), moved) for key, item in held.items()}
    if isinstance(held, list) and isinstance(wanted, list) and len(held) == len(wanted):
        return [_with_references(old, new, moved) for old, new in zip(held, wanted, strict=True)]
    named = {ref.address for ref in references(wanted)} if isinstance(wanted, Deferred) else set()
    return wanted if named and named <= moved else held


def _following(value: Any, pinned: Mapping[Address, Live], key: str = "") -> Any:
    """Pins of a current revision as references, wherever they are: the file may have been edited since."""
    if isinstance(value, dict):
        return {name: _following(item, pinned, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_following(item, pinned, key) for item in value]
    definitions = {a: live for a, live in pinned.items() if a.kind is Kind.JOB_DEFINITION}
    if not isinstance(value, str) or key == "image" or not definitions:
        return value
    address_of = {f"{live.name}:{live.revision}": address for address, live in definitions.items()}
    pieces = re.split(rf"(?<![\w-])({'|'.join(address_of)})(?![\w.])", value)
    parts: list[str | Ref] = [pieces[0]]
    for pin, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        parts += [f"{pin.partition(':')[0]}:", Ref(address_of[pin], "revision"), rest]
    return Deferred(tuple(parts)) if len(parts) > 1 else value


def _secrets_in(live: Live) -> frozenset[str]:
    tag = live.tags.get(tags.SENSITIVE, "")
    own_tags: Mapping[str, str] = tags.users_own(live.tags)
    fields: Json = {
        **KINDS[live.kind].request.normalised(KINDS[live.kind].request.request_of(live)),
        "tags": dict(own_tags),
    }
    return masking.sensitive_values(fields, tag)
