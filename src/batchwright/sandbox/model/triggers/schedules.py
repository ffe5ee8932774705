"""EventBridge Scheduler groups and schedules (EB4)."""

from datetime import UTC, datetime

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, omit, pick, tags_from_pairs
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Trigger, TriggerGroup
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime
from batchwright.sandbox.model.triggers import store, ticking
from batchwright.sandbox.model.triggers.schedule_checks import check

_PAGER = Pager("NextToken", "MaxResults", "ValidationException")
_DEFAULTS = {"State": "ENABLED", "ScheduleExpressionTimezone": "UTC", "ActionAfterCompletion": "NONE"}
_RETRY_POLICY = {"MaximumEventAgeInSeconds": 86400, "MaximumRetryAttempts": 185}  # EB6
_LISTED = ("Arn", "Name", "GroupName", "State", "CreationDate", "LastModificationDate")


def _not_found(what: str) -> AwsError:
    return AwsError("ResourceNotFoundException", f"{what} does not exist.", 404)


def _check_tags(tags: dict[str, str]) -> None:
    if "" in tags.values():  # EB11
        raise validation_error("A tag's value must have length greater than or equal to 1")
    if len(tags) > 50:
        raise validation_error("A schedule group cannot have more than 50 tags.")


store.answer_tag_calls(
    "scheduler", ("ResourceArn", "Tags", "TagKeys"), _not_found, as_pairs=True, check=_check_tags
)


def schedule_arn(region: RegionState, group: str, name: str) -> str:
    return region.arn("scheduler", f"schedule/{group}/{name}")


@answers("scheduler", "CreateScheduleGroup")
def create_group(region: RegionState, request: Doc) -> Doc:
    name, now = request["Name"], as_datetime(region.now)
    if name in _groups(region):
        raise AwsError("ConflictException", f"Schedule group {name} already exists.", 409)
    arn = region.arn("scheduler", f"schedule-group/{name}")
    tags = tags_from_pairs(request.get("Tags", []))
    _check_tags(tags)
    group = TriggerGroup(name=name, arn=arn, body={"CreationDate": now, "LastModificationDate": now})
    region.add(region.trigger_groups, group.arn, group, tags)
    return {"ScheduleGroupArn": arn}


@answers("scheduler", "GetScheduleGroup")
def get_group(region: RegionState, request: Doc) -> Doc:
    return _describe_group(_group(region, request["Name"]))


@answers("scheduler", "DeleteScheduleGroup")
def delete_group(region: RegionState, request: Doc) -> None:
    store.remove_group(region, _group(region, request["Name"]), "schedule")


@answers("scheduler", "ListScheduleGroups")
def list_groups(region: RegionState, request: Doc) -> Doc:
    groups = [one for name, one in _groups(region).items() if name.startswith(request.get("NamePrefix", ""))]
    page, more = _PAGER.by_key(region, request, groups, lambda group: group.name)
    return {"ScheduleGroups": [_describe_group(group) for group in page], **more}


@answers("scheduler", "CreateSchedule")
def create(region: RegionState, request: Doc) -> Doc:
    name, group = request["Name"], _group(region, request.get("GroupName", "default")).name
    arn = schedule_arn(region, group, name)
    if arn in region.triggers:
        raise AwsError("ConflictException", f"Schedule {name} already exists.", 409)
    kept = {"Arn": arn, "GroupName": group, "CreationDate": as_datetime(region.now)}
    schedule = Trigger(name=name, arn=arn, kind="schedule", group=group, body=_body(region, request) | kept)
    region.add(region.triggers, arn, schedule, {})
    ticking.start(region, schedule, anew=True)
    return {"ScheduleArn": arn}


@answers("scheduler", "UpdateSchedule")
def update(region: RegionState, request: Doc) -> Doc:
    schedule = _schedule(region, request)
    kept = pick(schedule.body, "Arn", "GroupName", "CreationDate")  # EB4: whatever is left out is reset
    ticking.rewrite(region, schedule, _body(region, request) | kept)
    return {"ScheduleArn": schedule.arn}


@answers("scheduler", "GetSchedule")
def get(region: RegionState, request: Doc) -> Doc:
    return _schedule(region, request).body


@answers("scheduler", "DeleteSchedule")
def delete(region: RegionState, request: Doc) -> None:
    region.remove(region.triggers, _schedule(region, request).arn)


@answers("scheduler", "ListSchedules")
def list_schedules(region: RegionState, request: Doc) -> Doc:
    group = _group(region, request["GroupName"]).name if "GroupName" in request else None
    schedules = store.triggers_of(region, "schedule", group, request.get("NamePrefix", ""))
    matching = [one for one in schedules if request.get("State") in (None, one.body["State"])]
    page, more = _PAGER.by_key(region, request, matching, lambda schedule: schedule.arn)
    listed = [pick(one.body, *_LISTED) | {"Target": pick(one.body["Target"], "Arn")} for one in page]  # EB4
    return {"Schedules": listed, **more}


def _body(region: RegionState, request: Doc) -> Doc:
    dates = {key: _time(value) for key, value in pick(request, "StartDate", "EndDate").items()}
    body = {
        **_DEFAULTS,
        **omit(request, "ClientToken"),
        **dates,
        "Target": {"RetryPolicy": _RETRY_POLICY} | request["Target"],
        "LastModificationDate": as_datetime(region.now),
    }
    check(body, region.now)
    return body


def _time(value: datetime | float | str) -> datetime:
    found = datetime.fromisoformat(value) if isinstance(value, str) else value
    return as_datetime(
        found if isinstance(found, int | float) else found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    )


def _groups(region: RegionState) -> dict[str, TriggerGroup]:
    return store.groups_under(region, region.arn("scheduler", "schedule-group/"))


def _group(region: RegionState, name: str) -> TriggerGroup:
    if group := _groups(region).get(name):
        return group
    raise _not_found(f"Schedule group {name}")


def _describe_group(group: TriggerGroup) -> Doc:
    return {"Arn": group.arn, "Name": group.name, "State": "ACTIVE", **group.body}


def _schedule(region: RegionState, request: Doc) -> Trigger:
    arn = schedule_arn(region, request.get("GroupName", "default"), request["Name"])
    if schedule := region.triggers.get(arn):
        return schedule
    raise _not_found(f"Schedule {request['Name']}")
