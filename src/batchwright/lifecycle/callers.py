"""When a removed queue or state machine may go. Work comes in through both, so they stay while it might."""

from collections.abc import Sequence
from datetime import timedelta

from batchwright.lifecycle import evidence, ownership, use
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.sweep import Countdown
from batchwright.model import tags
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Holder, Need
from batchwright.model.tasks import Next
from batchwright.model.timing import LAG
from batchwright.model.waits import On, Wait
from batchwright.model.words import gap_wait, holders_text
from batchwright.region.holders import Holders

UNTIL_EXPRESS_ENDS = Wait(On.WORK, "Express executions cannot be listed, and may run for five minutes")


def until_uncalled(
    context: Context, live: Live, found: Holders, callers: Sequence[Holder], unseen: timedelta
) -> Next | None:
    """Work that cannot be listed is waited out from when the last caller was seen to be gone (SF7)."""
    removed_at, retired_at = live.removed_at, live.retired_at
    uncalled_since = retired_at if removed_at and retired_at and retired_at >= removed_at else None
    usage = use.of_removed(context, live)
    if (callers or usage.holds) and uncalled_since:
        return ownership.untag(live, [tags.RETIRE], f"clear the mark on {live.name}, which has callers again")
    if usage.holds:  # for a week, so no run stays for it
        also = f"{wait_for(context, callers).reason}; " if callers else ""
        return Wait(On.OUTSIDE, also + usage.text)
    if callers:
        return wait_for(context, callers)
    if gaps := [*found.gaps, *usage.gaps]:
        return gap_wait(gaps)
    if unseen and not context.options.is_destroy:
        if removed_at and uncalled_since is None:
            return ownership.mark(context, live, {tags.RETIRE: tags.NOW}, f"mark {live.name} as unused")
        if uncalled_since is None or context.now < uncalled_since + unseen:
            return UNTIL_EXPRESS_ENDS
    countdown = Countdown(context, removed_at, context.removal_grace(live))
    if countdown.left > 2 * LAG and not context.options.is_forced:
        return Wait(On.OTHER_TASK, "its grace period comes first")
    in_words = f"nothing uses the {context.kinds[live.kind].noun} {live.name}"
    return countdown.until_certain(Need.CALLERS, Fact(Claim.UNUSED, live.arn), in_words)


def wait_for(context: Context, callers: Sequence[Holder]) -> Wait:
    def is_ours_to_change(holder: Holder) -> bool:
        live = evidence.source_of(context, holder)
        return live is not None and (context.is_leaving(live) or context.address_of(live) in context.changing)

    if any(holder.running for holder in callers):
        return Wait(On.WORK, holders_text(callers))
    if all(holder.source is Source.EXECUTIONS for holder in callers):  # they can be redriven
        return Wait(On.OUTSIDE, holders_text(callers))
    on = On.OTHER_TASK if all(map(is_ours_to_change, callers)) else On.OUTSIDE
    return Wait(on, f"named by {holders_text(callers)}")
