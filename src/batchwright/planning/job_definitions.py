"""A job definition is its name: a real change registers exactly one revision."""

from batchwright.planning import changes, ownership
from batchwright.planning.context import Context
from batchwright.planning.tasks import Step, Task
from batchwright.resources import job_definition, tags
from batchwright.resources.desired import Resource
from batchwright.resources.live import Live
from batchwright.resources.values import Kind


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
    found = changes.compare(address.kind, job_definition.request_of(current), resource.request).found
    returning = [step for live in ours if live is not current for step in _unremove(live)]
    if just_made and found:
        changes.warn_of_read_back(context, resource, found)
    reason = (
        None if just_made else _why_register(context, resource, current, revisions[0], bool(found or made))
    )

    context.attributes[address] = changes.attributes_of(current)
    if reason is None:
        if tags.RETIRE in current.tags:
            context.unready.add(address)
        why = ["kept: it was on its way out, and the stack wants it again"] if returning else []
        return changes.in_place(context, resource, current, steps=returning, reasons=why)
    context.unready.add(address)
    del context.attributes[address]["arn"], context.attributes[address]["revision"]
    steps = [*ownership.take_over(context, current), *_unremove(current), *returning]
    steps.append(changes.create_step(context, resource))
    return Task(address, changes.describe(resource, current, "revise", [reason], found), steps)


def _why_register(
    context: Context, resource: Resource, current: Live, newest: Live, differs: bool
) -> str | None:
    if differs:
        return f"new revision: {ownership.label(current)} differs, and revisions cannot change"
    if current is not newest:
        return f"new revision: {ownership.label(newest)}, which callers by name get, is not this stack's"
    if current.arn in context.options.replace.get(resource.address, ()):
        return "new revision: asked for with --replace"
    return None


def _unremove(live: Live) -> list[Step]:
    return ownership.untag(live, [tags.REMOVED] if tags.REMOVED in live.tags else [])
