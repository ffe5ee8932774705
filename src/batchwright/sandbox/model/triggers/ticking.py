"""Fires schedules and scheduled rules by the clock (EB8, EB13)."""

from zoneinfo import ZoneInfo

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.records import Firing, Trigger
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime
from batchwright.sandbox.model.triggers import firing
from batchwright.sandbox.model.triggers.expressions import At, Rate, parse


def first_due(body: Doc, after: float, counted_from: float) -> float | None:
    """When a trigger is next due, even if it is disabled. An `at()` ignores its start and end dates."""
    expression = parse(body["ScheduleExpression"])
    zone = ZoneInfo(body.get("ScheduleExpressionTimezone", "UTC"))
    start, end = (body[key].timestamp() if key in body else None for key in ("StartDate", "EndDate"))
    if isinstance(expression, At):
        once = expression.wall_time.replace(tzinfo=zone).timestamp()
        return once if once > after else None
    due: float | None
    if isinstance(expression, Rate):
        began = int(start or counted_from)
        due = began + max(0, (after - began) // expression.seconds + 1) * expression.seconds
    else:
        due = expression.first_after(max(after, (start or 0) - 0.001), zone)
    return None if due is None or (end and due >= end) else due


def start(region: RegionState, trigger: Trigger, *, anew: bool) -> None:
    """Sets the next firing after a write.

    When a schedule starts `anew`, a rate with no start date fires at once, and so does a past `at()`.
    """
    body, now = trigger.body, region.now
    if anew:
        trigger.counted_from = now
    if not body.get("ScheduleExpression") or not firing.is_enabled(trigger):
        return
    expression = parse(body["ScheduleExpression"])
    is_at_once = anew and trigger.kind == "schedule"
    if is_at_once and isinstance(expression, At):
        now = 0
    elif is_at_once and isinstance(expression, Rate) and "StartDate" not in body:
        now = int(now) - 1
    _wait(region, trigger, body, now)


def rewrite(region: RegionState, trigger: Trigger, body: Doc) -> None:
    is_news = any(trigger.body.get(key) != body.get(key) for key in ("State", "ScheduleExpression"))
    region.journal.set(trigger, body=body)
    start(region, trigger, anew=is_news or region.switches.every_update_starts_anew)


def _wait(region: RegionState, trigger: Trigger, body: Doc, after: float) -> None:
    if (due := first_due(body, after, trigger.counted_from)) is None:
        return

    def tick() -> None:
        if region.triggers.get(trigger.arn) is trigger and trigger.body is body:
            _send(region, trigger, due)
            _wait(region, trigger, body, due)

    if due <= region.now:
        tick()
    else:
        region.timeline.after(due - region.now, tick)


def _send(region: RegionState, trigger: Trigger, due: float) -> None:
    def deliver() -> None:
        is_on = region.triggers.get(trigger.arn) is trigger and firing.is_enabled(trigger)
        if is_on or not region.switches.stopping_drops_due_firing:
            requests = firing.deliveries(trigger)
            region.firings.append(Firing(trigger.arn, as_datetime(due), requests))
            firing.deliver(region, trigger, requests)

    window = 60 * trigger.body.get("FlexibleTimeWindow", {}).get("MaximumWindowInMinutes", 0)
    region.timeline.after(
        region.switches.delivery_seconds + (window and window * region.random.random()), deliver
    )
