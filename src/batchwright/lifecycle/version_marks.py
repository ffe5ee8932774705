"""Retires a template's or a machine's unused versions. They have no tags, so their owner has the marks."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.lifecycle import ownership
from batchwright.lifecycle.context import LAG, Context
from batchwright.model import tags
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.tasks import Change, On, Step, Task, Wait


class Retiring(NamedTuple):
    """How one kind's versions go. `delay` takes the time of a mark, and says what must end first."""

    grace: timedelta
    delete: Callable[[int, str], Step]  # takes the number, and the step's summary
    need: Need | None = None  # the scan for holders that must be made twice, if it is one
    delay: Callable[[datetime], str] = lambda marked_at: ""


def plan(context: Context, owner: Live, old: Mapping[int, str], retiring: Retiring) -> Iterator[Task]:
    """`old` has the versions outside `keep`, each with why it stays, or with nothing if it is unused."""
    address = context.address_of(owner)
    marks = tags.read_version_marks(owner.tags.get(tags.RETIRE))

    def task(subject: str, action: str, reason: str, steps: list[Step], wait: Wait | None = None) -> Task:
        return Task(address, Change(str(address), action, (reason,)), steps, wait, subject=subject)

    for number, why_it_stays in old.items():
        label = f"{owner.name} version {number}"
        marked_at = marks.get(number, context.now)
        left = marked_at + retiring.grace - context.now
        if why := why_it_stays or retiring.delay(marked_at):
            yield task(label, "keep", f"{label} stays: {why}", [])
        elif left > LAG:
            yield task(label, "keep", f"{label} is unused, and goes in {format_duration(left)}", [])
        else:
            wait = _until_due(context, retiring.need, label, marks.get(number), left)
            steps = [] if wait else [retiring.delete(number, f"delete {label}")]
            yield task(label, "delete", f"{label} is deleted: nothing uses it", steps, wait)

    text = tags.write_version_marks({number: marks.get(number) for number, why in old.items() if not why})
    if text != owner.tags.get(tags.RETIRE, ""):
        numbers = ", ".join(entry.partition("@")[0] for entry in text.split()) or "none"
        summary = f"mark the unused versions of {owner.name}: {numbers}"
        steps = ownership.mark(context, owner, {tags.RETIRE: text}, summary)
        yield task(
            "marks", "mark", summary, steps if text else ownership.untag(owner, [tags.RETIRE], summary)
        )


def _until_due(
    context: Context, need: Need | None, label: str, marked_at: datetime | None, left: timedelta
) -> Wait | None:
    fact = f"nothing uses {label}"
    if need is not None:
        wait = context.second_scan(need, fact, max((marked_at or context.now) + LAG, context.now + left))
    else:
        ending = Wait(On.AWS, "its grace period is ending") if left > timedelta() else None
        wait = context.second_look(fact) or ending
    return wait if marked_at else Wait(On.OTHER_TASK, "it is marked first")
