"""Mark, grace, sweep: what is unused is marked, left for the grace period, and deleted if still unused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from batchwright.lifecycle import ownership
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import LEFT_FOR_PRUNE, Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Step, Task
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.model.waits import On, Wait


class Countdown(NamedTuple):
    """From a mark to the sweep. What is not marked yet counts from now."""

    context: Context
    marked_at: datetime | None
    grace: timedelta

    @property
    def began(self) -> datetime:
        return self.marked_at or self.context.now

    @property
    def left(self) -> timedelta:
        return self.began + self.grace - self.context.now

    @property
    def is_over(self) -> bool:
        """Or will be by the second look."""
        return self.left <= LAG

    def until_certain(self, need: Need | None, unused: Fact, in_words: str) -> Wait | None:
        """None once it may go. `need` is the scan for holders that must be made twice, if there is one."""
        if need is not None:
            # The second scan comes well after the mark: until then anyone could take it for a good one.
            wait = self.context.second_scan(need, unused, in_words, self.began + max(LAG, self.grace))
        else:
            ending = Wait(On.AWS, "its grace period is ending") if self.left > timedelta() else None
            wait = self.context.second_look(unused, in_words) or ending
        return wait if self.marked_at else Wait(On.OTHER_TASK, "it is marked first")


def leave_for_later(context: Context, gaps: Sequence[Problem], noun: str, number: int = 1) -> None:
    """Says why a scan with these gaps retires nothing."""
    if LEFT_FOR_PRUNE in gaps:
        context.agenda.left_for_prune.extend([f"old {noun}"] * number)
    else:
        context.agenda.gaps.update(dict.fromkeys(gaps, f"No {noun} is retired"))


def staying(context: Context, kind: Kind) -> Iterator[Live]:
    """The stack's templates or machines whose old versions this pass may retire."""
    for live in context.observed.all(kind) if context.options.has_retention else ():
        address = context.address_of(live)
        stays = context.in_file(live) and address not in context.changing
        if stays and live.owner == context.stack.name and context.in_scope(address):
            yield live


class Retiring(NamedTuple):
    """How one kind's versions go. `delay` takes the time of a mark, and says what must end first."""

    grace: timedelta
    delete: Callable[[int, str], Step]  # takes the number, and the step's summary
    need: Need | None = None
    delay: Callable[[datetime], str] = lambda marked_at: ""


def versions(context: Context, owner: Live, old: Mapping[int, str], retiring: Retiring) -> Iterator[Task]:
    """`old` has the versions outside `keep`, each with why it stays, or with nothing if it is unused.

    Versions have no tags, so their owner has the marks.
    """
    address = context.address_of(owner)
    marks = tags.read_version_marks(owner.tags.get(tags.RETIRE))

    for number, why_it_stays in old.items():
        label = f"{owner.name} version {number}"
        task = partial(Task.chore, address, label, about=label)
        countdown = Countdown(context, marks.get(number), retiring.grace)
        if why := why_it_stays or retiring.delay(countdown.began):
            yield task(Action.KEEP, f"stays: {why}", [], is_held=True)
        elif not countdown.is_over:
            yield task(Action.KEEP, f"is unused, and goes in {format_duration(countdown.left)}", [])
        else:
            unused = Fact(Claim.UNUSED, owner.arn, number)
            wait = countdown.until_certain(retiring.need, unused, f"nothing uses {label}")
            upcoming = wait or [retiring.delete(number, f"delete {label}")]
            yield task(Action.DELETE, "is deleted: nothing uses it", upcoming)

    text = tags.write_version_marks({number: marks.get(number) for number, why in old.items() if not why})
    if text != owner.tags.get(tags.RETIRE, ""):
        numbers = ", ".join(entry.partition("@")[0] for entry in text.split()) or "none"
        summary = f"mark the unused versions of {owner.name}: {numbers}"
        steps = ownership.mark(context, owner, {tags.RETIRE: text}, summary)
        steps = steps if text else ownership.untag(owner, [tags.RETIRE], summary)
        yield Task.chore(address, "marks", Action.MARK, summary, steps)
