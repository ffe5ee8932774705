"""Rules: a PutRule request, with the `Targets` of PutTargets (EB1, EB2)."""

from batchwright.kinds import documents
from batchwright.model.compare import Table, normalise
from batchwright.model.live import Live
from batchwright.model.timetable import canonical
from batchwright.model.values import Json, mappings_in

READ_ONLY = ("Arn", "ManagedBy", "CreatedBy")
BUS = "EventBusName"

_TABLE = Table(
    defaults={"State": "ENABLED", BUS: "default", "Description": ""},
    rewrites={
        BUS: lambda bus: bus.rpartition(":event-bus/")[2] if isinstance(bus, str) else bus,
        "ScheduleExpression": canonical,
    },
)


def bus_of(request: Json) -> str:
    return str(normalised({BUS: request.get(BUS)}).get(BUS, "default"))


def targets_of(request: Json) -> list[Json]:
    return [target for _, target in mappings_in(request.get("Targets"))]


def request_of(live: Live) -> Json:
    return dict(documents.parsed(live.without(READ_ONLY)))


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(with_their_ids(held, wanted))


def with_their_ids(held: Json, wanted: Json) -> Json:
    """A target with a new id keeps the old: otherwise it would briefly be there twice, or not at all."""
    ids, known = ({target.get("Id") for target in targets_of(side)} for side in (wanted, held))
    spare = [target for target in targets_of(held) if target["Id"] not in ids]

    is_one_for_one = len(spare) == len(ids - known) == 1

    def as_deployed(target: Json) -> Json:
        same = next((one for one in spare if is_one_for_one or one["Arn"] == target.get("Arn")), None)
        if same is None or target.get("Id") in known:
            return target
        spare.remove(same)
        return {**target, "Id": same["Id"]}

    return {**wanted, "Targets": list(map(as_deployed, targets_of(wanted)))} if spare else wanted


def may_share_an_event(one: Json, other: Json) -> bool:
    if bus_of(one) != bus_of(other):
        return False
    are_both_timed = all(side.get("ScheduleExpression") for side in (one, other))
    patterns = one.get("EventPattern"), other.get("EventPattern")
    return are_both_timed or (all(patterns) and not _exclude_each_other(*patterns))


def _exclude_each_other(one: object, other: object) -> bool:
    """Whether two patterns ask for different plain values of some field."""
    if isinstance(one, dict) and isinstance(other, dict):
        return any(_exclude_each_other(one[key], other[key]) for key in one.keys() & other.keys())
    if not (isinstance(one, list) and isinstance(other, list)):
        return False
    return all(isinstance(value, str) for value in [*one, *other]) and set(one).isdisjoint(other)


def to_send(request: Json) -> Json:
    return documents.sendable(request)
