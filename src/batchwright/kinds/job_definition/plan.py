"""A job definition is its name: a real change registers exactly one revision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from batchwright.kinds.job_definition import request as job_definition
from batchwright.lifecycle import changes, ownership, read_back, retention
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Takeover
from batchwright.model import deploys, tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Change, Comparison, Planned, Step, Task
from batchwright.model.values import Json, Kind


class _Reason(NamedTuple):
    """Why a revision is registered: as it is said of one definition, and of many at once."""

    of_one: str
    of_many: str


def our_revisions(context: Context, name: str) -> list[Live]:
    """Newest first. Taking a name over takes its newest revision alone: we did not register the others."""
    revisions = context.observed.named(Kind.JOB_DEFINITION, name)
    ours = [live for live in revisions if live.owner == context.stack.name]
    if revisions and revisions[0].owner is None and context.owns(revisions[0]):
        unclaimed = all(live.owner is None for live in revisions)
        if unclaimed or (ours and context.options.takeover is Takeover.ADOPT):
            ours.insert(0, revisions[0])
    return ours


def deployed(context: Context, resource: Resource) -> Live | None:
    return next(iter(our_revisions(context, resource.name)), None)


def identities(context: Context, resource: Resource) -> list[str]:
    return [live.arn for live in our_revisions(context, resource.name)[:1]]


def attributes_of(live: Live) -> Json:
    return {**changes.name_and_arn(live), "revision": live.revision, "arnPrefix": live.arn.rpartition(":")[0]}


def by_name(context: Context, lives: Sequence[Live]) -> list[list[Live]]:
    """Ours, of each name that the file lacks."""
    names = dict.fromkeys(live.name for live in lives if not context.in_file(live))
    return [our_revisions(context, name) for name in names]


def plan(context: Context, resource: Resource) -> Planned:
    address = resource.address
    revisions = context.observed.named(Kind.JOB_DEFINITION, resource.name)
    ours = our_revisions(context, resource.name)
    until_registered = {"name": resource.name, "arnPrefix": context.arn(address.kind, resource.name)}
    if not revisions:
        return changes.creation(context, resource, _register(context, resource, 0))._replace(
            attributes=until_registered
        )
    if revisions[0].owner is not None or not ours:
        ownership.require_ours(context, next((live for live in revisions if live.owner), revisions[0]))

    written = context.memory.written.get(address)
    just_made = next((live for live in ours if written and live.arn == written.identity), None)
    current = just_made or ours[0]
    compared = _compare(current, resource)
    # A revision is never updated, so its echoes are found just after it is registered, and then recorded.
    if just_made or tags.read_fingerprints(current.tags):
        compared = read_back.without_echoes(context, resource, current, compared, lambda _: bool(just_made))
    returning = [step for live in ours if live is not current for step in _unremove(live)]
    differs = bool(compared.found or written)
    reasons = [] if just_made else _why_register(context, resource, ours, revisions[0], differs)

    if not reasons:
        why = ["kept: it was on its way out, and the stack wants it again"] if returning else []
        planned = changes.in_place(
            context, resource, current, steps=returning, reasons=why, echoes=compared.echoes
        )
        return planned._replace(is_ready=tags.RETIRE not in current.tags)
    steps = [*ownership.take_over(context, current), *_unremove(current), *returning]
    steps.append(_register(context, resource, revisions[0].revision))
    # Against what callers by name get now. Our own revision's tags say what is secret, or an echo.
    found = read_back.without_known_echoes(current, _compare(revisions[0], resource)).found
    found = [*found, *retention.differences(context, current)]

    def describe() -> Change:
        change = changes.describe(resource, current, Action.REVISE, [why.of_one for why in reasons], found)
        general = (*(why.of_many for why in reasons), *change.reasons[len(reasons) :])
        return replace(change, general_reasons=general)

    change = resource.derived(Action.REVISE, (current.data, current.tags, reasons, found), describe)
    return Planned(Task(address, change, steps), until_registered, is_ready=False)


def _register(context: Context, resource: Resource, follows: int) -> Step:
    """The record goes in the step's tags, which are no part of its identity, so it cannot cause a repeat."""
    step, deploy = changes.create_step(context, resource), context.options.deploy
    wanted = dict(step.tags)
    if deploy and deploys.has_room(resource.request, len(resource.tags)):
        record = deploy._replace(time=max(deploy.time, context.now), follows=follows)
        wanted[tags.DEPLOY] = deploys.write(record, context.stack.name, resource.name)
    return step._replace(summary=f"register a revision of {resource.name}", tags=wanted)


def _compare(live: Live, resource: Resource) -> Comparison:
    held = job_definition.request_of(live)
    return resource.derived(live.arn, held, lambda: changes.compare(job_definition, held, resource.request))


def _why_register(
    context: Context, resource: Resource, ours: list[Live], newest: Live, differs: bool
) -> list[_Reason]:
    def reason(text: str) -> _Reason:
        return _Reason(text.format(newest=newest.label), text.format(newest="the newest"))

    if ours[0] is not newest:
        reasons = [reason("new revision: {newest}, which callers by name get, is not this stack's")]
        if read_back.without_known_echoes(ours[0], _compare(newest, resource)).found:
            reasons.append(reason("this undoes a change made by hand: copy it into the file to keep it"))
        return reasons
    if differs:
        reasons = [reason("new revision: {newest} differs, and revisions cannot change")]
        # The console copies a revision's tags, ours included, so this is all that tells of a hot-fix there.
        if ours[1:] and not read_back.without_known_echoes(ours[1], _compare(ours[1], resource)).found:
            undoing = reason("this undoes {newest}, whether it was made by hand or by a deploy")
            reasons.append(
                _Reason(
                    f"it is like {ours[1].label} again: {undoing.of_one}",
                    f"each is like its previous revision again: {undoing.of_many}",
                )
            )
        return reasons
    if newest.arn in context.options.aim.replace.get(resource.address, ()):
        return [reason("new revision: asked for with --replace")]
    return []


def _unremove(live: Live) -> list[Step]:
    return ownership.untag(live, [tags.REMOVED]) if tags.REMOVED in live.tags else []
