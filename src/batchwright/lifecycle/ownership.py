"""Whose a resource is, and the tags that say so."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from batchwright.lifecycle import read_back, retention
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import RetentionFrom
from batchwright.lifecycle.rules import nothing
from batchwright.model import deploys, masking, tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.tasks import TAG, UNTAG, Action, Refused, Step, Task
from batchwright.model.values import Kind
from batchwright.model.words import listed

NO_ROOM = "has no room for a mark: it has the most tags that AWS allows"


def require_ours(context: Context, live: Live) -> None:
    """A planner calls this for whatever it takes over, so that the rules of adoption apply to that."""
    if context.owns(live):
        if live.owner is None:
            context.agenda.takeovers[context.address_of(live)] = live
        return
    noun = context.kinds[live.kind].noun
    if live.owner is not None:
        # Whoever took it out of the other stack's file first would have that stack delete it.
        raise Refused(
            f"The {noun} {live.name} belongs to the stack {live.owner}",
            f"Give this one another name, or go back to the stack name {live.owner} if you changed it."
            f" To move it here, run `batchwright release` in that stack, with `--to {context.stack.name}`."
            " Only then drop it from the other stack, which until then would delete it.",
        )
    provided = context.stack.name.startswith(tags.PROVIDER_STACK_PREFIX)
    raise Refused(
        f"A {noun} named {live.name} exists and is not this stack's",
        f"{'Import it' if provided else 'Take it over with --adopt'}, or give this one another name.",
    )


def find(context: Context, resource: Resource) -> Live | None:
    live = context.observed.one(resource.address.kind, resource.name)
    if live is not None:
        require_ours(context, live)
    return live


def deployed(context: Context, resource: Resource) -> Live | None:
    live = context.observed.one(resource.address.kind, resource.name)
    return live if live and context.owns(live) and live.status != "DELETING" else None


def ownership_tags(context: Context, kind: Kind) -> dict[str, str]:
    ours = {tags.STACK: context.stack.name}
    if kind is Kind.JOB_DEFINITION and context.options.tidying.retention_from is RetentionFrom.PROVIDER:
        ours[tags.RETENTION] = retention.record_of(context.stack)
    return ours


def wanted_tags(context: Context, resource: Resource) -> dict[str, str]:
    kind = resource.address.kind
    wanted = {**resource.tags, **ownership_tags(context, kind)}
    if resource.secrets:
        fields = {**context.kinds[kind].request.normalised(resource.request), "tags": dict(resource.tags)}
        if sensitive := masking.sensitive_tag(fields, resource.secrets):
            wanted[tags.SENSITIVE] = sensitive
    # The record gives way to a mark and to echoes. The stack's other resources have it too.
    has_room = len({*wanted, tags.RETENTION, tags.SENSITIVE, tags.RETIRE}) <= tags.MOST
    if context.kinds[kind].retire is not nothing and has_room:
        wanted[tags.RETENTION] = retention.record_of(context.stack)
    return wanted


def retag(
    context: Context,
    resource: Resource,
    live: Live,
    marks: Collection[str],
    echoes: Sequence[Difference],
    *,
    is_changing: bool,
) -> list[Step]:
    """Steps that give `live` the resource's tags, record its `echoes`, and take those `marks` off it."""
    wanted = wanted_tags(context, resource)
    # Whichever side of the change a run stops on, the secrets there must stay masked.
    if is_changing and (both := masking.either(tags.read_sensitive(live.tags), wanted.get(tags.SENSITIVE))):
        wanted[tags.SENSITIVE] = both
    is_news = is_changing or not read_back.are_recorded(live, echoes)
    fingerprints = read_back.fingerprints(echoes) if is_news else tags.read_fingerprints(live.tags)
    wanted = tags.with_fingerprints(wanted, fingerprints)
    managed = {*tags.users_own(live.tags), tags.SENSITIVE, tags.RETENTION, tags.READ_BACK, *marks}
    stale = [key for key in live.tags if key in managed and key not in wanted]
    fresh = {key: value for key, value in wanted.items() if live.tags.get(key) != value}
    lacks_only_the_record = fresh.keys() == {tags.RETENTION} and tags.RETENTION not in live.tags
    if lacks_only_the_record and not is_changing and tags.RETENTION not in ownership_tags(context, live.kind):
        fresh = {}  # that is no change, and is left to `missing_records`
    if not fresh and stale == [tags.RETENTION] and not retention.differences(context, live):
        stale = []  # others' tags have filled it up, which is no change of the stack's
    if fresh and tags.DEPLOY in live.tags and not deploys.has_room(resource.request, len(resource.tags)):
        stale.append(tags.DEPLOY)  # it gives way to new tags, but is never a change by itself
    summary = f"tag {live.label}{' first' if is_changing else ''}: {listed(fresh)}"
    return [*untag(live, stale), *tag(live, fresh, summary, variant=is_changing)]


def missing_records(context: Context) -> Iterator[Task]:
    """Up to format 2, a stack file's `retention` was not recorded. An apply makes up for that."""
    tidying = context.options.tidying
    if tidying.retention_from is not RetentionFrom.FILE or tidying.is_the_task:  # `prune` applies nothing
        return
    for address, resource in context.stack.resources.items():
        if not context.in_scope(address) or address in context.changing:
            continue
        live = context.kinds[address.kind].deployed(context, resource)
        if live is None or tags.RETENTION in live.tags or _tags_too_many(live, [tags.RETENTION]):
            continue
        if record := wanted_tags(context, resource).get(tags.RETENTION):
            reason = "gets a record of `retention`, which `prune` goes by"
            steps = tag(live, {tags.RETENTION: record})
            yield Task.chore(address, "record", Action.MARK, reason, steps, live.label)


def take_over(context: Context, live: Live) -> list[Step]:
    return mark(context, live, ownership_tags(context, live.kind)) if live.owner is None else []


def mark(context: Context, live: Live, values: Mapping[str, str], summary: str = "") -> list[Step]:
    """Tags it, first making room if its tags are full (JD12). `tags.NOW` becomes a mark for this very one."""
    values = {key: tags.mark_for(live.arn) if text == tags.NOW else text for key, text in values.items()}
    going = _spare_tags(context, live)[: _tags_too_many(live, values)]
    making_room = untag(live, going, f"untag {live.label}, which has no room for a mark: {listed(going)}")
    if not has_room(context, live, values):
        context.warn(context.address_of(live), f"{live.label} {NO_ROOM}", "Take one of them off.")
        making_room = []
    return [*making_room, *tag(live, values, summary, variant=values)]


def has_room(context: Context, live: Live, keys: Collection[str]) -> bool:
    return _tags_too_many(live, keys) <= len(_spare_tags(context, live))


def _spare_tags(context: Context, live: Live) -> list[str]:
    """The record of its deploy, then those that the stack may remove in any apply, the file's own last.

    An apply never touches an old revision's tags. Nor is it known without the file which tags are others'.
    """
    record = [tags.DEPLOY] if tags.DEPLOY in live.tags and context.owns(live) else []
    is_an_old_revision = live.kind is Kind.JOB_DEFINITION and context.in_file(live)
    if is_an_old_revision or not context.owns(live) or not context.options.has_retention:
        return record
    resource = context.resource_of(live)
    in_file = resource.tags if resource else {}
    spare = (key for key in tags.users_own(live.tags) if not tags.is_ignored(key, context.stack.ignored_tags))
    return [*record, *sorted(spare, key=lambda key: (key in in_file, key))]


def _tags_too_many(live: Live, keys: Collection[str]) -> int:
    """How far these would take it over the limit, in which AWS's own tags do not count (JD12)."""
    counted = {key for key in (*live.tags, *keys) if not key.startswith("aws:")}
    return max(0, len(counted) - tags.MOST)


def room_made(marking: Sequence[Step]) -> list[str]:
    """For the plan: the tags that these steps from `mark` remove."""
    return [step.summary for step in marking if step.verb is Verb.UNTAG]


def tag(live: Live, values: Mapping[str, str], summary: str = "", variant: object = None) -> list[Step]:
    summary = summary or f"tag {live.label}: {listed(values)}"
    return [Step(summary, TAG, tags=values, target=live.arn, variant=variant)] if values else []


def untag(live: Live, keys: Sequence[str], summary: str = "") -> list[Step]:
    summary = summary or f"untag {live.label}: {listed(keys)}"
    return [Step(summary, UNTAG, tags=dict.fromkeys(keys, ""), target=live.arn)] if keys else []
