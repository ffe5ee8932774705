"""A schedule cannot be tagged, and its group can (OP27). So a stack keeps its schedules in a group.

A schedule that a stack has signed is read as having its group's tags. Those that are about one schedule
end in `:NAME` there. The group itself is read as one more resource of this kind, called `group/NAME`.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import count

from batchwright.kinds.schedule import request as schedule
from batchwright.lifecycle import changes, ownership
from batchwright.lifecycle.context import Context, once_a_pass
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact, Verb
from batchwright.model.tasks import Action, Next, Refused, Step, Task
from batchwright.model.timetable import moment, spelled
from batchwright.model.values import Address, Json, Kind
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed

OUR_PREFIX, GROUP_PREFIX = "batchwright-", "group/"
OF_ONE_SCHEDULE = (tags.SENSITIVE, tags.READ_BACK)


def usual_names(stack: str) -> Iterator[str]:
    """A stored format. The first may have been released to another stack."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", stack)[:40]
    digest = hashlib.sha256(stack.encode()).hexdigest()[:6]
    name = OUR_PREFIX + (plain if plain == stack else f"{plain}-{digest}")
    return (name if number == 1 else f"{name}.{number}" for number in count(1))


def is_group(live: Live) -> bool:
    return live.name.startswith(GROUP_PREFIX)


def group_of(live: Live) -> str:
    return str(live.data["GroupName"])


def label(live: Live) -> str:
    return f"{group_of(live)}/{live.name}"


def members(context: Context, name: str | None = None) -> list[Live]:
    """Of that group, or of the stack's."""
    lives, name = context.observed.all(Kind.SCHEDULE), name or of_the_stack(context)[0]
    return [one for one in lives if not is_group(one) and group_of(one) == name]


def is_a_stack_s(group: Live, data: Json) -> bool:
    """Up to format 2 nothing was signed, and a stack owned all that was in its group."""
    if tags.UNSIGNED not in group.tags or schedule.is_signed(data):
        return True
    until, created = moment(group.tags[tags.UNSIGNED]), moment(data["CreationDate"])
    return bool(until and created and created <= until)


@once_a_pass
def of_the_stack(context: Context) -> tuple[str, Live | None]:
    """The stack's own group, or the one that it would make or adopt."""
    found = {group_of(live): live for live in context.observed.all(Kind.SCHEDULE) if is_group(live)}
    owned = (name for name, live in found.items() if live.owner == context.stack.name)

    def is_free(name: str) -> bool:
        """One that has been released with its schedules is taken back only with them."""
        inside = members(context, name)
        can_be_taken = not inside or any(map(context.in_file, inside))
        return name not in found or (not found[name].owner and can_be_taken)

    name = next(owned, None) or next(filter(is_free, usual_names(context.stack.name)))
    return name, found.get(name)


def require_adoptable(context: Context, group: Live) -> None:
    inside = [one for one in members(context) if is_a_stack_s(group, one.data)]
    if others := [one.name for one in inside if not context.in_file(one)]:
        raise Refused(
            f"The group {group_of(group)} is no stack's, and the file lacks its {listed(others)}",
            "Import those too, since they would come with the group.",
        )
    for live in inside:
        ownership.require_ours(context, live)


def require_room_for_secrets(context: Context, resource: Resource) -> None:
    """Each schedule with a secret has a tag on the group, without which a later plan would show it."""
    room = tags.MOST - len({*resource.tags, tags.STACK, tags.UNSIGNED})
    if resource.secrets and resource.address in _with_secrets(context)[room:]:
        cause = f"A stack with these tags can have only {room} schedules that hold a secret"
        raise Refused(cause, "Have the job read the secret itself, or put some schedules in another stack.")


@once_a_pass
def _with_secrets(context: Context) -> list[Address]:
    return [one.address for one in context.stack.of_kind(Kind.SCHEDULE) if one.secrets]


def until_ours(context: Context, resource: Resource) -> Next | None:
    name, group = of_the_stack(context)
    if group:
        return changes.unsettled(group) or ownership.take_over(context, group) or None
    steps = (step for planned in context.planned.values() if planned.task for step in planned.task.steps)
    if any(step.verb is Verb.CREATE and step.params == {"Name": name} for step in steps):
        return Wait(On.OTHER_TASK, f"the group {name} comes first")
    own = {**resource.tags, tags.STACK: context.stack.name, tags.UNSIGNED: "none"}
    return [Step(f"create the group {name}", "CreateScheduleGroup", {"Name": name}, own)]


def carry_on(context: Context, tasks: Sequence[Task]) -> Iterator[Task]:
    """Records which unsigned schedules are the stack's, says which are not, and deletes an empty group."""
    name, group = of_the_stack(context)
    is_a_prune = context.options.tidying.is_the_task and not context.options.is_destroy
    if not group or not group.owner or is_a_prune:
        return
    inside, address = members(context), context.address_of(group)
    if theirs := [one.name for one in inside if not one.owner and not context.in_file(one)]:
        cause = f"The group {name} has schedules that this stack has not signed: {listed(theirs)}"
        context.warn(address, cause, "They are left alone, and the group stays as long as they do.")
    is_staying = any(map(context.in_file, inside)) and context.in_scope(address)
    if tags.UNSIGNED not in group.tags and is_staying and len(group.tags) < tags.MOST:
        record = {tags.UNSIGNED: spelled(max(one.data["CreationDate"] for one in inside))}
        reason = f"the group {name} gets a record of which schedules are the stack's"
        yield Task.chore(address, "record", Action.MARK, reason, ownership.tag(group, record))
    is_wanted = any(one.kind is Kind.SCHEDULE for one in context.stack.resources)
    if not (inside or is_wanted) and context.in_scope(address):  # it would take its schedules along (OP27)
        empty = Fact(Claim.UNUSED, group.arn)
        wait = changes.unsettled(group) or context.second_look(empty, f"the group {name} is empty")
        upcoming = wait or [Step(f"delete {name}", "DeleteScheduleGroup", {"Name": name})]
        yield Task.chore(address, "delete", Action.DELETE, f"the group {name} is empty", upcoming)
