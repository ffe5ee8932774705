"""What the changes of every kind have in common: comparing, creating, and updating in place."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from batchwright.lifecycle import ownership, read_back, retention
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Takeover
from batchwright.lifecycle.rules import Request
from batchwright.model import masking, tags
from batchwright.model.compare import Difference, differences
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Change, Comparison, Lacking, Next, Planned, Refused, Step, Task
from batchwright.model.values import Json
from batchwright.model.waits import On, Wait

NEW_RETENTION = "retagged: `retention` changes, and `prune` goes by what was applied"
ADOPTED = "adopted: it gets this stack's ownership tag"


def compare(rules: Request, held: Json, wanted: Json) -> Comparison:
    before, after = rules.comparable(held, wanted)
    return Comparison(before, after, differences(before, after))


def name_and_arn(live: Live) -> Json:
    return {"name": live.name, "arn": live.arn}


def as_deployed(context: Context, resource: Resource) -> Json:
    """Its attributes, if it exists."""
    rules = context.kinds[resource.address.kind]
    live = rules.deployed(context, resource)
    return rules.attributes_of(live) if live else {}


def refused(context: Context, resource: Resource, refusal: Refused) -> Planned:
    """It stays as it is deployed, and its dependants wait."""
    address = resource.address
    place = f"{resource.place}: {address}" if resource.place else str(address)
    error = Problem(refusal.cause, refusal.remedy, place, refusal.details, subject=str(address))
    change = Change(str(address), Action.UPDATE, (refusal.cause,))
    task = Task(address, change, error=error, lacks_a_resource=isinstance(refusal, Lacking))
    return Planned(task, as_deployed(context, resource), is_ready=False)


def tag_differences(resource: Resource, live: Live | None) -> list[Difference]:
    held = tags.users_own(live.tags) if live else {}
    wanted = tags.users_own(resource.tags)
    pairs = ((key, held.get(key), wanted.get(key)) for key in {**wanted, **held})
    return [Difference(f"tags.{key}", old, new) for key, old, new in pairs if old != new]


def describe(
    resource: Resource,
    live: Live | None,
    action: Action,
    reasons: Sequence[str],
    found: Sequence[Difference] = (),
    steps: Sequence[str] = (),
    protects: Sequence[str] = (),
) -> Change:
    found = [_with_state_spelled_out(item) if live else item for item in found]
    held = [live.without(()), tags.users_own(live.tags)] if live else []
    shown = masking.mask_differences(
        [*found, *tag_differences(resource, live)],
        resource.secrets,
        tags.read_sensitive(live.tags) if live else "",
        requests=[resource.request, *held],
    )
    if live is not None and live.owner is None and action is not Action.ADOPT:
        reasons = [*reasons, ADOPTED]
    reasons = [masking.redact(reason, resource.secrets) for reason in reasons]
    return Change(str(resource.address), action, tuple(reasons), shown, tuple(steps), tuple(protects))


def _with_state_spelled_out(item: Difference) -> Difference:
    """A default is compared as absent, but `- state: DISABLED` does not say what the state becomes."""
    if item.path != "state":
        return item
    return Difference(item.path, item.before or "ENABLED", item.after or "ENABLED")


def create_step(context: Context, resource: Resource) -> Step:
    rules = context.kinds[resource.address.kind]
    request = resource.derived(Action.CREATE, None, lambda: rules.request.to_send(resource.request))
    wanted = ownership.wanted_tags(context, resource)
    # Others' tags carry over as far as there is room beside ours.
    theirs = [key for key in wanted if tags.is_ignored(key, context.stack.ignored_tags)]
    for key in theirs[: max(0, len(tags.users_own(wanted)) - tags.MOST + rules.own_tags)]:
        del wanted[key]
    return Step(f"create {resource.name}", rules.create_operation, request, wanted)


def creation(context: Context, resource: Resource, upcoming: Step | Next | None = None) -> Planned:
    """`upcoming` takes the place of the usual step: another, or the wait for a namesake to go."""
    address, rules = resource.address, context.kinds[resource.address.kind]
    fields = {key: value for key, value in resource.request.items() if key != rules.name_field}
    found = differences({}, rules.request.normalised(fields))
    change = describe(resource, None, Action.CREATE, ["created: it does not exist"], found)
    upcoming = upcoming or create_step(context, resource)
    task = Task.of(address, change, [upcoming] if isinstance(upcoming, Step) else upcoming)
    attributes = {"name": resource.name, "arn": context.arn(address.kind, resource.name)}
    return Planned(task, attributes, is_ready=False)


def in_place(
    context: Context,
    resource: Resource,
    live: Live,
    found: Sequence[Difference] = (),
    steps: Sequence[Step] = (),
    wait: Wait | None = None,
    reasons: Sequence[str] = (),
    marks: Collection[str] = (tags.REMOVED, tags.RETIRE, tags.CLOSED),
    protects: Sequence[str] = (),
    echoes: Sequence[Difference] = (),
) -> Planned:
    """For a resource that stays: `steps`, and its tags. There is no task when it is as it should be."""
    attributes = context.kinds[live.kind].attributes_of(live)
    changed = bool(found or steps or wait or tag_differences(resource, live))
    if not changed and live.owner is None and context.options.takeover is Takeover.CLAIM:
        return Planned(None, attributes)
    retagging = ownership.retag(context, resource, live, marks, echoes, is_changing=bool(found))
    if not changed and not retagging:
        return Planned(None, attributes)
    action, reasons = Action.UPDATE, list(reasons)
    if found and not reasons:
        reasons.append("updated in place")
    if any(mark in live.tags for mark in marks if mark != tags.UNPROVED):
        reasons.append("kept: it was on its way out, and the stack wants it again")
    if not changed and live.owner is None:
        action, reasons = Action.ADOPT, ["adopted: it only gets this stack's ownership tag"]
    if not read_back.are_recorded(live, echoes):
        reasons.append("tagged with how AWS reads it back, which is then no change")
    if (new_retention := retention.differences(context, live)) and not reasons:
        reasons.append(NEW_RETENTION)
    if not reasons:
        reasons.append(wait.reason if wait else "retagged: tags change in place")
    change = describe(resource, live, action, reasons, [*found, *new_retention], protects=protects)
    return Planned(Task(resource.address, change, [*retagging, *steps], wait), attributes)


def unsettled(live: Live) -> Wait | None:
    return None if live.settled else Wait(On.AWS, f"{live.name} is {live.status}", gist=live.status)


def is_slow(context: Context, live: Live) -> bool:
    """Whether its status has lasted so long that AWS may be waiting for running work."""
    context.watch(has_status := Fact(Claim.HAS_STATUS, live.arn, live.status))
    return context.true_for(has_status, timedelta(minutes=1))
