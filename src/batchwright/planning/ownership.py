"""Whose a resource is, and the tags that say so."""

from collections.abc import Collection, Mapping, Sequence

from batchwright.planning.context import Context
from batchwright.planning.tasks import TAG, UNTAG, Refused, Step
from batchwright.planning.words import listed
from batchwright.resources import masking, tags
from batchwright.resources.desired import Resource
from batchwright.resources.kinds import KINDS
from batchwright.resources.live import Live
from batchwright.resources.rules import RULES
from batchwright.resources.values import Kind


def require_ours(context: Context, live: Live) -> None:
    if context.owns(live):
        return
    noun = KINDS[live.kind].noun
    if live.owner is not None:
        raise Refused(
            f"The {noun} {live.name} belongs to the stack {live.owner}",
            "Give this one another name, or remove it from that stack first.",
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


def ownership_tags(context: Context, kind: Kind) -> dict[str, str]:
    ours = {tags.STACK: context.stack.name}
    if kind is Kind.JOB_DEFINITION and context.options.retention_on_tags:
        ours[tags.RETENTION] = tags.write_retention(context.stack.retention)
    return ours


def wanted_tags(context: Context, resource: Resource) -> dict[str, str]:
    kind = resource.address.kind
    wanted = {**resource.tags, **ownership_tags(context, kind)}
    if resource.secrets:
        fields = {**RULES[kind].normalised(resource.request), "tags": dict(resource.tags)}
        if sensitive := masking.sensitive_tag(fields, resource.secrets):
            wanted[tags.SENSITIVE] = sensitive
    return wanted


def retag(
    context: Context, resource: Resource, live: Live, marks: Collection[str], *, is_changing: bool
) -> list[Step]:
    """Steps that give `live` the resource's tags, and take those `marks` off it."""
    wanted = wanted_tags(context, resource)
    # Whichever side of the change a run stops on, the secrets there must stay masked.
    if is_changing and (both := masking.either(live.tags.get(tags.SENSITIVE), wanted.get(tags.SENSITIVE))):
        wanted[tags.SENSITIVE] = both
    managed = {*tags.users_own(live.tags), tags.SENSITIVE, tags.RETENTION, *marks}
    stale = [key for key in live.tags if key in managed and key not in wanted]
    fresh = {key: value for key, value in wanted.items() if live.tags.get(key) != value}
    summary = f"tag {label(live)}{' first' if is_changing else ''}: {listed(fresh)}"
    return [*untag(live, stale), *tag(live, fresh, summary)]


def take_over(context: Context, live: Live) -> list[Step]:
    return tag(live, ownership_tags(context, live.kind)) if live.owner is None else []


def tag(live: Live, values: Mapping[str, str], summary: str = "") -> list[Step]:
    summary = summary or f"tag {label(live)}: {listed(values)}"
    return [Step(summary, TAG, tags=values, target=live.arn)] if values else []


def untag(live: Live, keys: Sequence[str], summary: str = "") -> list[Step]:
    summary = summary or f"untag {label(live)}: {listed(keys)}"
    return [Step(summary, UNTAG, tags=dict.fromkeys(keys, ""), target=live.arn)] if keys else []


def label(live: Live) -> str:
    return f"{live.name}:{live.revision}" if live.kind is Kind.JOB_DEFINITION else live.name
