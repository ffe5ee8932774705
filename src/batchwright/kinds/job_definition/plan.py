"""A job definition is its name: a real change registers exactly one revision."""

from batchwright.kinds.job_definition import request as job_definition
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Comparison, Step, Task
from batchwright.model.values import Kind


def our_revisions(context: Context, name: str) -> list[Live]:
    """Newest first. Taking a name over takes its newest revision alone: we did not register the others."""
    revisions = context.observed.named(Kind.JOB_DEFINITION, name)
    ours = [live for live in revisions if live.owner == context.stack.name]
    if revisions and revisions[0].owner is None and context.owns(revisions[0]):
        unclaimed = all(live.owner is None for live in revisions)
        if unclaimed or (ours and context.options.adopt):
            ours.insert(0, revisions[0])
    return ours


def plan(context: Context, resource: Resource) -> Task | None:
    address = resource.address
    revisions = context.observed.named(Kind.JOB_DEFINITION, resource.name)
    ours = our_revisions(context, resource.name)
    if not revisions:
        return changes.creation(context, resource)
    if revisions[0].owner is not None or not ours:
        ownership.require_ours(context, next((live for live in revisions if live.owner), revisions[0]))

    made = context.memory.made.get(address)
    just_made = next((live for live in ours if made and live.arn == made.identity), None)
    current = just_made or ours[0]
    compared = _compare(current, resource)
    compared = read_back.without_echoes(context, resource, current, compared, lambda _: just_made is not None)
    returning = [step for live in ours if live is not current for step in _unremove(live)]
    differs = bool(compared.found or made)
    reasons = [] if just_made else _why_register(context, resource, ours, revisions[0], differs)

    context.attributes[address] = changes.attributes_of(current)
    if not reasons:
        if tags.RETIRE in current.tags:
            context.unready.add(address)
        why = ["kept: it was on its way out, and the stack wants it again"] if returning else []
        return changes.in_place(
            context, resource, current, steps=returning, reasons=why, echoes=compared.echoes
        )
    context.unready.add(address)
    del context.attributes[address]["arn"], context.attributes[address]["revision"]
    steps = [*ownership.take_over(context, current), *_unremove(current), *returning]
    steps.append(changes.create_step(context, resource))
    # Against what callers by name get now. Our own revision's tags say what is secret, or an echo.
    found = read_back.without_known_echoes(current, _compare(revisions[0], resource)).found
    return Task(address, changes.describe(resource, current, "revise", reasons, found), steps)


def _compare(live: Live, resource: Resource) -> Comparison:
    return changes.compare(live.kind, job_definition.request_of(live), resource.request)


def _why_register(
    context: Context, resource: Resource, ours: list[Live], newest: Live, differs: bool
) -> list[str]:
    label = ownership.label(newest)
    if ours[0] is not newest:
        reason = f"new revision: {label}, which callers by name get, is not this stack's"
        is_undone = read_back.without_known_echoes(ours[0], _compare(newest, resource)).found
        return (
            [reason, "this undoes a change made by hand: copy it into the file to keep it"]
            if is_undone
            else [reason]
        )
    if differs:
        reasons = [f"new revision: {label} differs, and revisions cannot change"]
        # The console copies a revision's tags, ours included, so this is all that tells of a hot-fix there.
        if ours[1:] and not read_back.without_known_echoes(ours[1], _compare(ours[1], resource)).found:
            reasons.append(
                f"it is like {ownership.label(ours[1])} again:"
                f" this undoes {label}, whether it was made by hand or by a deploy"
            )
        return reasons
    if newest.arn in context.options.replace.get(resource.address, ()):
        return ["new revision: asked for with --replace"]
    return []


def _unremove(live: Live) -> list[Step]:
    return ownership.untag(live, [tags.REMOVED] if tags.REMOVED in live.tags else [])
