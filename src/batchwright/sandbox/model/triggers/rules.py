"""EventBridge buses, rules and targets (EB1-EB3)."""

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, omit, pick, tags_from_pairs
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Trigger, TriggerGroup
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.triggers import expressions, store, ticking

_PAGER = Pager("NextToken", "Limit", "ValidationException")
_KEY = "KmsKeyIdentifier"


def _not_found(what: str) -> AwsError:
    return AwsError("ResourceNotFoundException", f"{what} does not exist.")


store.answer_tag_calls("events", ("ResourceARN", "Tags", "TagKeys"), _not_found, as_pairs=True)


def rule_arn(region: RegionState, bus: str, name: str) -> str:
    return region.arn("events", f"rule/{name}" if bus == "default" else f"rule/{bus}/{name}")


def key_to_read(region: RegionState, operation: str, request: Doc) -> str | None:
    """EB9: the customer managed key that this call decrypts with, on its caller's behalf."""
    is_decrypted = operation in ("ListRules", "ListTargetsByRule", "DescribeRule")
    return _bus(region, request.get("EventBusName")).body.get(_KEY) if is_decrypted else None


@answers("events", "CreateEventBus")
def create_bus(region: RegionState, request: Doc) -> Doc:
    name = request["Name"]
    if name in _buses(region):
        raise AwsError("ResourceAlreadyExistsException", f"Event bus {name} already exists.")
    bus = TriggerGroup(
        name=name, arn=region.arn("events", f"event-bus/{name}"), body=pick(request, "Description", _KEY)
    )
    region.add(region.trigger_groups, bus.arn, bus, tags_from_pairs(request.get("Tags", [])))
    return {"EventBusArn": bus.arn}


@answers("events", "DeleteEventBus")
def delete_bus(region: RegionState, request: Doc) -> None:
    if bus := _buses(region).get(request["Name"]):
        if store.triggers_of(region, "rule", bus.name, ""):
            raise validation_error("Cannot delete an event bus that has rules.")
        store.remove_group(region, bus, "rule")


@answers("events", "DescribeEventBus")
def describe_bus(region: RegionState, request: Doc) -> Doc:
    return _describe_bus(_bus(region, request.get("Name")))


@answers("events", "ListEventBuses")
def list_buses(region: RegionState, request: Doc) -> Doc:
    buses = [bus for name, bus in _buses(region).items() if name.startswith(request.get("NamePrefix", ""))]
    page, more = _PAGER.by_key(region, request, buses, lambda bus: bus.name)
    return {"EventBuses": [omit(_describe_bus(bus), _KEY) for bus in page], **more}


@answers("events", "PutRule")
def put_rule(region: RegionState, request: Doc) -> Doc:
    bus = _bus(region, request.get("EventBusName")).name
    if not request.get("EventPattern") and not request.get("ScheduleExpression"):
        raise validation_error("Parameter(s) EventPattern or ScheduleExpression must be specified.")
    if request.get("ScheduleExpression") and bus != "default":
        raise validation_error("ScheduleExpression is supported only on the default event bus.")
    try:
        if request.get("ScheduleExpression"):
            expressions.parse(request["ScheduleExpression"], for_a_rule=True)
    except ValueError:
        raise validation_error("Parameter ScheduleExpression is not valid.") from None
    arn = rule_arn(region, bus, request["Name"])
    body = {"State": "ENABLED", **omit(request, "Tags"), "Arn": arn, "EventBusName": bus}
    if rule := region.triggers.get(arn):
        ticking.rewrite(region, rule, body)  # EB2: replaced whole, and the tags are ignored
    else:
        rule = Trigger(name=request["Name"], arn=arn, kind="rule", group=bus, body=body)
        region.add(region.triggers, arn, rule, tags_from_pairs(request.get("Tags", [])))
        ticking.start(region, rule, anew=True)
    _keep_busy(region, rule)
    return {"RuleArn": arn}


@answers("events", "DescribeRule")
def describe_rule(region: RegionState, request: Doc) -> Doc:
    return _rule(region, request, "Name").body | {"CreatedBy": region.account}


@answers("events", "EnableRule")
def enable_rule(region: RegionState, request: Doc) -> None:
    rule = _rule(region, request, "Name")
    ticking.rewrite(region, rule, rule.body | {"State": "ENABLED"})


@answers("events", "DisableRule")
def disable_rule(region: RegionState, request: Doc) -> None:
    rule = _rule(region, request, "Name")
    ticking.rewrite(region, rule, rule.body | {"State": "DISABLED"})


@answers("events", "DeleteRule")
def delete_rule(region: RegionState, request: Doc) -> None:
    bus = _bus(region, request.get("EventBusName")).name
    if rule := region.triggers.get(rule_arn(region, bus, request["Name"])):
        if rule.targets or region.now < rule.targets_busy_until:  # EB2, EB14
            raise validation_error("Rule can't be deleted since it has targets.")
        region.remove(region.triggers, rule.arn)


@answers("events", "ListRules")
def list_rules(region: RegionState, request: Doc) -> Doc:
    page, more = _PAGER.by_key(region, request, _rules(region, request), lambda rule: rule.name)
    return {"Rules": [rule.body for rule in page], **more}


@answers("events", "ListRuleNamesByTarget")
def list_rule_names(region: RegionState, request: Doc) -> Doc:
    names = [
        rule.name
        for rule in _rules(region, request)
        if any(target["Arn"] == request["TargetArn"] for target in rule.targets.values())
    ]
    page, more = _PAGER.by_key(region, request, names, str)
    return {"RuleNames": page, **more}


@answers("events", "PutTargets")
def put_targets(region: RegionState, request: Doc) -> Doc:
    rule = _rule(region, request, "Rule")
    if region.now < rule.targets_busy_until:  # EB14
        raise AwsError("ConcurrentModificationException", "There is concurrent modification on a rule.")
    for target in request["Targets"]:  # EB1
        is_queue = ":job-queue/" in target["Arn"]
        if (is_queue or ":stateMachine:" in target["Arn"]) and not target.get("RoleArn"):
            raise validation_error(f"RoleArn is required for target {target['Arn']}.")
        if is_queue and "BatchParameters" not in target:
            raise validation_error(f"BatchParameters must be specified for {target['Id']}.")
        is_elsewhere = is_queue and target["Arn"].split(":")[3:4] != rule.arn.split(":")[3:4]
        if is_elsewhere and region.switches.rule_refuses_queue_elsewhere:  # EB15
            raise validation_error(f"The target {target['Arn']} is in another region.")
    targets = rule.targets | {target["Id"]: target for target in request["Targets"]}
    if len(targets) > 5:  # EB2
        raise AwsError("LimitExceededException", "The requested resource exceeds the maximum number allowed.")
    region.journal.set(rule, targets=targets)
    return {"FailedEntryCount": 0, "FailedEntries": []}


@answers("events", "RemoveTargets")
def remove_targets(region: RegionState, request: Doc) -> Doc:
    rule = _rule(region, request, "Rule")
    region.journal.set(rule, targets=omit(rule.targets, *request["Ids"]))
    _keep_busy(region, rule)
    return {"FailedEntryCount": 0, "FailedEntries": []}


@answers("events", "ListTargetsByRule")
def list_targets(region: RegionState, request: Doc) -> Doc:
    targets = _rule(region, request, "Rule").targets.values()
    page, more = _PAGER.by_key(region, request, targets, lambda target: target["Id"])
    return {"Targets": page, **more}


def _keep_busy(region: RegionState, rule: Trigger) -> None:
    rule.targets_busy_until = region.now + region.switches.rule_busy_seconds


def _buses(region: RegionState) -> dict[str, TriggerGroup]:
    return store.groups_under(region, region.arn("events", "event-bus/"))


def _bus(region: RegionState, name_or_arn: str | None) -> TriggerGroup:
    name = (name_or_arn or "default").removeprefix(region.arn("events", "event-bus/"))
    if bus := _buses(region).get(name):
        return bus
    raise _not_found(f"Event bus {name}")


def _describe_bus(bus: TriggerGroup) -> Doc:
    return {"Name": bus.name, "Arn": bus.arn, **bus.body}


def _rules(region: RegionState, request: Doc) -> list[Trigger]:
    bus = _bus(region, request.get("EventBusName")).name
    return store.triggers_of(region, "rule", bus, request.get("NamePrefix", ""))


def _rule(region: RegionState, request: Doc, field: str) -> Trigger:
    bus = _bus(region, request.get("EventBusName")).name
    if rule := region.triggers.get(rule_arn(region, bus, request[field])):
        return rule
    raise _not_found(f"Rule {request[field]} on EventBus {bus}")
