"""Finds what EventBridge rules, schedules and pipes name (EB1-EB5). Disabled ones count too."""

from collections.abc import Callable
from datetime import datetime, timedelta

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.meter import Meter
from batchwright.model.desired import Source
from batchwright.model.mentions import mentions
from batchwright.model.observed import Holder
from batchwright.model.timing import LAG
from batchwright.model.values import Json

TRIGGERS = (Source.RULES, Source.SCHEDULES, Source.PIPES)
_MODIFIED = {Source.SCHEDULES: "LastModificationDate", Source.PIPES: "LastModifiedTime"}  # rules have none
_PIPE_FIELDS = ("Target", "TargetParameters", "Enrichment", "EnrichmentParameters")


def list_triggers(meter: Meter, source: Source) -> list[Json]:
    if source is Source.SCHEDULES:
        return _listed(meter, "scheduler", "ListSchedules", "Schedules", MaxResults=100)
    if source is Source.PIPES:
        return _listed(meter, "pipes", "ListPipes", "Pipes", Limit=100)

    def rules_on(bus: Json) -> list[Json]:
        rules = _listed(meter, "events", "ListRules", "Rules", EventBusName=bus["Name"], Limit=100)
        return [
            {"Name": rule["Name"], "State": rule.get("State"), "GroupName": bus["Name"]} for rule in rules
        ]

    return meter.aws.gather(rules_on, _listed(meter, "events", "ListEventBuses", "EventBuses"))


def _listed(meter: Meter, service: str, operation: str, key: str, **params: object) -> list[Json]:
    """A service that the region lacks holds nothing. It is asked all the same, in case it has arrived."""
    found: list[Json] = []
    try:
        for page in meter.aws.pages(service, operation, **params):
            found += page.get(key, ())
            meter.expect(len(page.get(key, ())))
    except AwsError as error:
        if found or not error.unreachable or meter.aws.is_offered(service):
            raise
    return found


class TriggerScanner:
    """Reads a schedule or a pipe again only if the listing shows that it has changed."""

    def __init__(self) -> None:
        self._read: dict[tuple[Source, str], tuple[datetime, Holder]] = {}

    def holders(self, meter: Meter, source: Source, listed: list[Json]) -> list[Holder]:
        def read(entry: Json) -> list[Holder]:
            group = entry.get("GroupName", "default")
            name = entry["Name"] if group == "default" else f"{group}/{entry['Name']}"
            field = _MODIFIED.get(source, "")
            if (known := self._read.get((source, name))) and known[0] == entry.get(field):
                return [known[1]]
            asked_at = meter.aws.clock.now()
            described, targets = _READERS[source](meter.aws, group, entry["Name"])
            holder = Holder(
                source, name, mentions(targets), is_paused=_is_paused(entry | described, asked_at)
            )
            # Two changes in quick succession may carry the same time.
            if (modified := described.get(field)) and modified + LAG <= asked_at:
                self._read[source, name] = modified, holder
            return [holder]

        return meter.gather(source, read, listed)


def _is_paused(trigger: Json, now: datetime) -> bool:
    # `at()` is in the schedule's own time zone, so it is over for certain only a day later.
    once = str(trigger.get("ScheduleExpression", ""))
    has_fired = once.startswith("at(") and once < f"at({now - timedelta(days=1):%Y-%m-%dT%H:%M:%S})"
    is_off = trigger.get("State") == "DISABLED" or trigger.get("DesiredState") == "STOPPED"
    return is_off or has_fired or bool(trigger.get("EndDate") and trigger["EndDate"] < now)


def _rule(aws: Aws, bus: str, name: str) -> tuple[Json, object]:
    return {}, list(aws.items("events", "ListTargetsByRule", "Targets", Rule=name, EventBusName=bus))


def _schedule(aws: Aws, group: str, name: str) -> tuple[Json, object]:
    schedule = aws.call("scheduler", "GetSchedule", Name=name, GroupName=group)
    return schedule, schedule.get("Target")


def _pipe(aws: Aws, _: str, name: str) -> tuple[Json, object]:
    pipe = aws.call("pipes", "DescribePipe", Name=name)
    return pipe, [pipe.get(field) for field in _PIPE_FIELDS]


_READERS: dict[Source, Callable[[Aws, str, str], tuple[Json, object]]] = {
    Source.RULES: _rule,
    Source.SCHEDULES: _schedule,
    Source.PIPES: _pipe,
}
