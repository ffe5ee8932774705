"""Finds what EventBridge rules, schedules and pipes name (EB1-EB5). Disabled ones count too."""

from batchwright.aws.client import Aws, AwsError
from batchwright.planning.observed import Holder
from batchwright.resources.desired import Source
from batchwright.resources.mentions import mentions
from batchwright.resources.values import Json


def _qualified(group: str, name: str) -> str:
    return name if group == "default" else f"{group}/{name}"


def _listed(aws: Aws, service: str, operation: str, key: str) -> list[Json]:
    """A service that the region lacks holds nothing. It is asked all the same, in case it has arrived."""
    found: list[Json] = []
    try:
        found.extend(aws.items(service, operation, key))
    except AwsError as error:
        if found or not error.unreachable or aws.is_offered(service):
            raise
    return found


def rules(aws: Aws) -> list[Holder]:
    def rules_on(bus: Json) -> list[tuple[str, str]]:
        found = aws.items("events", "ListRules", "Rules", EventBusName=bus["Name"])
        return [(bus["Name"], rule["Name"]) for rule in found]

    def read(bus_and_rule: tuple[str, str]) -> list[Holder]:
        bus, rule = bus_and_rule
        targets = list(aws.items("events", "ListTargetsByRule", "Targets", Rule=rule, EventBusName=bus))
        return [Holder(Source.RULES, _qualified(bus, rule), mentions(targets))]

    return aws.gather(read, aws.gather(rules_on, _listed(aws, "events", "ListEventBuses", "EventBuses")))


def schedules(aws: Aws) -> list[Holder]:
    def read(entry: Json) -> list[Holder]:
        group = entry.get("GroupName", "default")
        schedule = aws.call("scheduler", "GetSchedule", Name=entry["Name"], GroupName=group)
        return [Holder(Source.SCHEDULES, _qualified(group, entry["Name"]), mentions(schedule.get("Target")))]

    return aws.gather(read, _listed(aws, "scheduler", "ListSchedules", "Schedules"))


def pipes(aws: Aws) -> list[Holder]:
    def read(entry: Json) -> list[Holder]:
        pipe = aws.call("pipes", "DescribePipe", Name=entry["Name"])
        fields = ("Target", "TargetParameters", "Enrichment", "EnrichmentParameters")
        return [Holder(Source.PIPES, entry["Name"], mentions([pipe.get(field) for field in fields]))]

    return aws.gather(read, _listed(aws, "pipes", "ListPipes", "Pipes"))
