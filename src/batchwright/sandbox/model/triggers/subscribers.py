"""EventBridge v2 subscribers (EB10). Their buses are not modelled, so any bus's ARN will do."""

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, omit, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Trigger
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime
from batchwright.sandbox.model.triggers import store

_PAGER = Pager("NextToken", "MaxResults", "InvalidInputException")
_SUMMARY = ("SubscriberArn", "Name", "EventBusArn", "State", "CreationTime")


@answers("eventbridgev2", "CreateSubscriber")
def create(region: RegionState, request: Doc) -> Doc:
    target = request["InvokeConfiguration"]["TargetArn"]
    if ":aws-sdk:batch:" in target and not region.switches.subscribers_can_call_batch:  # EB10
        raise AwsError("InvalidInputException", f"{target} is not a supported target.")
    arn = region.arn("events", f"subscriber/{request['Name']}/{region.new_hex(25)}")
    body = {"SubscriberArn": arn, "State": "RUNNING", "CreationTime": as_datetime(region.now)}
    subscriber = Trigger(name=request["Name"], arn=arn, kind="subscriber", group="", body=body)
    region.add(region.triggers, arn, subscriber, {})
    return _change(region, subscriber, request)


@answers("eventbridgev2", "UpdateSubscriber")
def update(region: RegionState, request: Doc) -> Doc:
    subscriber = _subscriber(region, request)
    invoking = subscriber.body["InvokeConfiguration"] | request.get("InvokeConfiguration", {})
    return _change(region, subscriber, request | {"InvokeConfiguration": invoking})


@answers("eventbridgev2", "DeleteSubscriber")
def delete(region: RegionState, request: Doc) -> None:
    region.remove(region.triggers, _subscriber(region, request).arn)


@answers("eventbridgev2", "DescribeSubscriber")
def describe(region: RegionState, request: Doc) -> Doc:
    return _subscriber(region, request).body


@answers("eventbridgev2", "ListSubscribers")
def list_subscribers(region: RegionState, request: Doc) -> Doc:
    matching = store.triggers_of(region, "subscriber", None, request.get("NamePrefix", ""))
    page, more = _PAGER.by_key(region, request, matching, lambda subscriber: subscriber.arn)
    summaries = [
        pick(one.body, *_SUMMARY, "LastModifiedTime") | pick(one.body["InvokeConfiguration"], "TargetArn")
        for one in page
    ]
    return {"Subscribers": summaries, **more}


def _change(region: RegionState, subscriber: Trigger, fields: Doc) -> Doc:
    changed = omit(fields, "Tags", "ClientToken") | {"LastModifiedTime": as_datetime(region.now)}
    region.journal.set(subscriber, body=subscriber.body | changed)
    return pick(subscriber.body, *_SUMMARY)


def _subscriber(region: RegionState, request: Doc) -> Trigger:
    if subscriber := region.triggers.get(request["SubscriberArn"]):
        return subscriber
    raise AwsError("ResourceNotFoundException", f"{request['SubscriberArn']} does not exist.", 404)
