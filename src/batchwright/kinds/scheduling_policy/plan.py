"""Scheduling policies change in place (JQ7)."""

from batchwright.kinds.scheduling_policy import request as scheduling_policy
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Next, Planned, Refused, Step
from batchwright.model.values import Kind, name_in
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed


def plan(context: Context, resource: Resource) -> Planned:
    live = ownership.find(context, resource)
    if live is None:
        return changes.creation(context, resource)
    compared = changes.compare(scheduling_policy, scheduling_policy.request_of(live), resource.request)
    is_first_look = read_back.is_first_look(context, live)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    had, has = ("quotaSharePolicy" in side for side in (compared.before, compared.after))
    if had != has and "quotaSharePolicy" in compared.fields:
        raise Refused(
            "A scheduling policy cannot change between fair share and quota share",
            "Give it a new name: the new policy is created, and the old one goes once no queue uses it.",
        )
    params = {"arn": live.arn, **scheduling_policy.update_request(resource.request)}
    found, wait = compared.found, compared.wait
    update = Step(f"update {live.name}", "UpdateSchedulingPolicy", params)
    step = read_back.aimed(context, live, update, found)
    steps = [step] if found and not wait else []
    return changes.in_place(context, resource, live, found, steps, wait, echoes=compared.echoes)


def finish(context: Context, policy: Live) -> Next:
    queues = context.observed.all(Kind.JOB_QUEUE)
    if users := [q for q in queues if name_in(q.data.get("schedulingPolicyArn", "")) == policy.name]:
        on = On.OTHER_TASK if all(map(context.owns, users)) else On.OUTSIDE
        return Wait(on, f"the queue {listed(queue.name for queue in users)} uses it")
    return [Step(f"delete {policy.name}", "DeleteSchedulingPolicy", {"arn": policy.arn})]
