"""What the changes of every kind have in common: comparing, creating, and updating in place."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from batchwright.kinds._old_rules import RULES
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import masking, tags
from batchwright.model.compare import Difference, differences
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Change, Comparison, On, Refused, Step, Task, Wait
from batchwright.model.values import Json, Kind

QUOTA = 50  # of environments, and of queues (QL1)


def compare(kind: Kind, held: Json, wanted: Json) -> Comparison:
    before, after = RULES[kind].comparable(held, wanted)
    return Comparison(before, after, differences(before, after))


def attributes_of(live: Live) -> dict[str, Any]:
    attributes: dict[str, Any] = {"name": live.name, "arn": live.arn}
    if live.kind is Kind.JOB_DEFINITION:
        attributes.update(revision=live.revision, arnPrefix=live.arn.rpartition(":")[0])
    elif live.kind is Kind.LAUNCH_TEMPLATE:
        attributes.update(id=live.data["LaunchTemplateId"], version=launch_template.latest(live))
    return attributes


def tag_differences(resource: Resource, live: Live | None) -> list[Difference]:
    held = tags.users_own(live.tags) if live else {}
    wanted = tags.users_own(resource.tags)
    pairs = ((key, held.get(key), wanted.get(key)) for key in {**wanted, **held})
    return [Difference(f"tags.{key}", old, new) for key, old, new in pairs if old != new]


def describe(
    resource: Resource,
    live: Live | None,
    action: str,
    reasons: Sequence[str],
    found: Sequence[Difference] = (),
    steps: Sequence[str] = (),
    protects: Sequence[str] = (),
) -> Change:
    found = [_with_state_spelled_out(item) if live else item for item in found]
    shown = masking.mask_differences(
        [*found, *tag_differences(resource, live)],
        resource.secrets,
        tags.read_sensitive(live.tags) if live else "",
    )
    if live is not None and live.owner is None and action != "adopt":
        reasons = [*reasons, "adopted: it gets this stack's ownership tag"]
    reasons = [masking.redact(reason, resource.secrets) for reason in reasons]
    return Change(str(resource.address), action, tuple(reasons), shown, tuple(steps), tuple(protects))


def _with_state_spelled_out(item: Difference) -> Difference:
    """A default is compared as absent, but `- state: DISABLED` does not say what the state becomes."""
    if item.path != "state":
        return item
    return Difference(item.path, item.before or "ENABLED", item.after or "ENABLED")


def create_step(context: Context, resource: Resource) -> Step:
    kind = resource.address.kind
    request = RULES[kind].to_send(resource.request)
    if kind is Kind.COMPUTE_ENVIRONMENT and request.get("state") == "DISABLED":
        request["state"] = "ENABLED"  # it must be born enabled (CE4); the next pass disables it
    return Step(
        f"{'register a revision of' if kind is Kind.JOB_DEFINITION else 'create'} {resource.name}",
        KINDS[kind].create_operation,
        request,
        ownership.wanted_tags(context, resource),
    )


def creation(context: Context, resource: Resource, going: Live | None = None) -> Task:
    """`going` is a namesake that is still being deleted."""
    address, kind = resource.address, resource.address.kind
    context.unready.add(address)
    context.attributes[address] = {"name": resource.name}
    if kind is not Kind.LAUNCH_TEMPLATE:
        attribute = "arnPrefix" if kind is Kind.JOB_DEFINITION else "arn"
        context.attributes[address][attribute] = context.observed.arn(kind, resource.name)
    fields = {key: value for key, value in resource.request.items() if key != KINDS[kind].name_field}
    found = differences({}, RULES[kind].normalised(fields))
    change = describe(resource, None, "create", ["created: it does not exist"], found)
    if going is not None:
        return Task(address, change, wait=until_gone(context, going))
    if wait := quota_wait(context, kind):
        return Task(address, change, wait=wait)
    return Task(address, change, [create_step(context, resource)])


def has_room(context: Context, kind: Kind) -> bool:
    existing = len(context.observed.all(kind)) if kind in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE) else None
    # More than the quota means that it has been raised.
    return existing is None or existing > QUOTA or existing + context.created.get(kind, 0) < QUOTA


def quota_wait(context: Context, kind: Kind) -> Wait | None:
    """Books a place under the quota, waits for one that is coming free, or refuses."""
    if has_room(context, kind):
        context.created[kind] = context.created.get(kind, 0) + 1
        return None
    noun = KINDS[kind].noun
    ours = [live for live in context.observed.all(kind) if context.owns(live)]
    twins = len(ours) - len({live.logical_name for live in ours})
    reason = f"the account is at its quota of {QUOTA} {noun}s until one has gone"
    context.is_short_of_room = True
    if twins or any(live.status == "DELETING" for live in ours):
        return Wait(On.OTHER_TASK, reason)
    if freed := _what_frees_a_place(context, [live for live in ours if context.is_leaving(live)]):
        context.making_room += [live for live in freed if live not in context.making_room]
        if context.stack.retention.grace and any(live.kind is Kind.JOB_QUEUE for live in freed):
            reason += ", and a removed queue first works on for retention.grace, which --grace shortens"
        return Wait(On.OTHER_TASK, reason)
    if kind is Kind.COMPUTE_ENVIRONMENT and context.replacements:
        return Wait(On.OTHER_TASK, reason)
    raise Refused(
        f"This needs one more {noun}, and the account's quota of {QUOTA} is used up",
        f"Apply again once the account has a {noun} less, or use another region.",
    )


def _what_frees_a_place(context: Context, leaving: Sequence[Live]) -> list[Live]:
    """The one that takes least with it, and that no other creation of this pass has counted on."""

    def queues_of(live: Live) -> list[Live]:
        queues = context.observed.all(Kind.JOB_QUEUE) if live.kind is Kind.COMPUTE_ENVIRONMENT else []
        return [queue for queue in queues if live.name in dict(job_queue.attached(queue)).values()]

    def can_let_go(queue: Live) -> bool:
        """A queue that stays must be able to move on without what is yet to be created."""
        resource = context.resource_of(queue)
        existing = {context.address_of(live) for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)}
        wanted = {a for a in resource.depends_on if a.kind is Kind.COMPUTE_ENVIRONMENT} if resource else None
        return context.is_leaving(queue) or (wanted is not None and wanted <= existing)

    ways = [
        [live, *filter(context.is_leaving, queues_of(live))]
        for live in leaving
        if all(map(can_let_go, queues_of(live)))
    ]
    return min(
        ways, key=lambda way: (way[0] in context.making_room, not way[0].removed_at, len(way)), default=[]
    )


def in_place(
    context: Context,
    resource: Resource,
    live: Live,
    found: Sequence[Difference] = (),
    steps: Sequence[Step] = (),
    wait: Wait | None = None,
    reasons: Sequence[str] = (),
    marks: Collection[str] = (tags.REMOVED, tags.RETIRE),
    protects: Sequence[str] = (),
    echoes: Sequence[Difference] = (),
) -> Task | None:
    """The task for a resource that stays: `steps`, and its tags. None when it is as it should be."""
    changed = bool(found or steps or wait or tag_differences(resource, live))
    if not changed and live.owner is None and context.options.claim:
        return None
    retagging = ownership.retag(context, resource, live, marks, echoes, is_changing=bool(found))
    if not changed and not retagging:
        return None
    action, reasons = "update", list(reasons)
    if found and not reasons:
        reasons.append("updated in place")
    if any(mark in live.tags for mark in marks):
        reasons.append("kept: it was on its way out, and the stack wants it again")
    if not changed and live.owner is None:
        action, reasons = "adopt", ["adopted: it only gets this stack's ownership tag"]
    if not read_back.are_recorded(live, echoes):
        reasons.append("tagged with how AWS reads it back, which is then no change")
    if not reasons:
        reasons.append(wait.reason if wait else "retagged: tags change in place")
    change = describe(resource, live, action, reasons, found, protects=protects)
    return Task(resource.address, change, [*retagging, *steps], wait)


def unsettled(live: Live) -> Wait | None:
    return None if live.settled else Wait(On.AWS, f"{live.name} is {live.status}")


def is_slow(context: Context, live: Live) -> bool:
    """Whether its status has lasted so long that AWS may be waiting for running work."""
    return context.has_lasted(f"{live.arn} is {live.status}", timedelta(minutes=1))


def until_gone(context: Context, live: Live) -> Wait | None:
    wait = unsettled(live)
    if wait and live.kind is Kind.STATE_MACHINE and is_slow(context, live):  # (SF14)
        return Wait(On.WORK, f"{wait.reason} until its executions take their next step, or are stopped")
    return wait
