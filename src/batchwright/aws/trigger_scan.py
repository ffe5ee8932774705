"""Finds what rules, schedules, pipes and subscribers name (EB1-EB5, EB10). Only spent ones do not count."""

from collections.abc import Callable

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError, of_a_bus, unreadable
from batchwright.aws.meter import Meter
from batchwright.model.desired import Source
from batchwright.model.mentions import mentions
from batchwright.model.observed import Holder
from batchwright.model.problems import Problem
from batchwright.model.timetable import is_spent
from batchwright.model.timing import LAG
from batchwright.model.values import Json

_MODIFIED = {  # rules have none
    Source.SCHEDULES: "LastModificationDate",
    Source.PIPES: "LastModifiedTime",
    Source.SUBSCRIBERS: "LastModifiedTime",
}
_PIPE_FIELDS = ("Target", "TargetParameters", "Enrichment", "EnrichmentParameters")


def list_triggers(
    meter: Meter, source: Source, has_bus: Callable[[str], bool], bus_gaps: list[Problem]
) -> list[Json]:
    """Adds to `bus_gaps` the event buses whose rules cannot be listed."""
    if source is Source.SCHEDULES:
        return _listed(meter, "scheduler", "ListSchedules", "Schedules", MaxResults=100)
    if source is Source.PIPES:
        return _listed(meter, "pipes", "ListPipes", "Pipes", Limit=100)
    if source is Source.SUBSCRIBERS:
        return _listed(meter, "eventbridgev2", "ListSubscribers", "Subscribers", MaxResults=100)
    unread: dict[str, Problem] = {}

    def rules_on(bus: str) -> list[Json]:
        try:
            rules = _listed(meter, "events", "ListRules", "Rules", EventBusName=bus, Limit=100)
        except AwsError as error:
            if error.missing or error.is_outage:
                raise
            unread[bus] = of_a_bus(error)
            return []
        return [{"Name": rule["Name"], "State": rule.get("State"), "GroupName": bus} for rule in rules]

    buses = (bus["Name"] for bus in _listed(meter, "events", "ListEventBuses", "EventBuses"))
    found = meter.aws.gather(rules_on, filter(has_bus, buses))
    bus_gaps += unreadable(unread, "event bus", "event buses")
    return found


def _listed(meter: Meter, service: str, operation: str, key: str, **params: object) -> list[Json]:
    """A service that the region lacks holds nothing. It is asked all the same, in case it has arrived."""
    found: list[Json] = []
    try:
        for page in meter.aws.pages(service, operation, **params):
            found += page.get(key, ())
            meter.expect(len(page.get(key, ())))
    except AwsError as error:
        if found or not error.is_outage or meter.aws.is_offered(service):
            raise
    return found


class TriggerScanner:
    """Reads a trigger again only if the listing shows that it has changed, or cannot show that."""

    def __init__(self) -> None:
        self._read: dict[tuple[Source, str], tuple[Json, Holder]] = {}

    def holders(self, meter: Meter, source: Source, listed: list[Json]) -> list[Holder]:
        def read(entry: Json) -> list[Holder]:
            group = entry.get("GroupName", "default")
            name = entry["Name"] if group == "default" else f"{group}/{entry['Name']}"
            field, key = _MODIFIED.get(source, ""), (source, str(entry.get("SubscriberArn", name)))
            asked_at = meter.aws.clock.now()
            if (known := self._read.get(key)) and known[0][field] == entry.get(field):
                described, holder = known
            else:
                described, targets = _READERS[source](meter.aws, entry)
                holder = Holder(source, name, mentions(targets), is_paused=_is_paused(entry | described))
                # Two changes in quick succession may carry the same time.
                if (modified := described.get(field)) and modified + LAG <= asked_at:
                    self._read[key] = described, holder
            return [] if is_spent(described, asked_at) else [holder]

        return meter.gather(source, read, listed)


def _is_paused(trigger: Json) -> bool:
    is_off = trigger.get("State", trigger.get("DesiredState")) in ("DISABLED", "STOPPED")
    return is_off or bool(trigger.get("Revoked"))


def _rule(aws: Aws, entry: Json) -> tuple[Json, object]:
    which = {"Rule": entry["Name"], "EventBusName": entry["GroupName"]}
    return {}, list(aws.items("events", "ListTargetsByRule", "Targets", **which))


def _schedule(aws: Aws, entry: Json) -> tuple[Json, object]:
    schedule = aws.call("scheduler", "GetSchedule", Name=entry["Name"], GroupName=entry["GroupName"])
    return schedule, schedule.get("Target")


def _pipe(aws: Aws, entry: Json) -> tuple[Json, object]:
    pipe = aws.call("pipes", "DescribePipe", Name=entry["Name"])
    return pipe, [pipe.get(field) for field in _PIPE_FIELDS]


def _subscriber(aws: Aws, entry: Json) -> tuple[Json, object]:
    """Its target is given the shape of a schedule's."""
    subscriber = aws.call("eventbridgev2", "DescribeSubscriber", SubscriberArn=entry["SubscriberArn"])
    invoking = subscriber.get("InvokeConfiguration", {})
    target = {"Arn": invoking.get("TargetArn"), **invoking.get("UniversalTargetParameters", {})}
    return subscriber, [target, subscriber.get("Transformer")]


_READERS: dict[Source, Callable[[Aws, Json], tuple[Json, object]]] = {
    Source.RULES: _rule,
    Source.SCHEDULES: _schedule,
    Source.PIPES: _pipe,
    Source.SUBSCRIBERS: _subscriber,
}
