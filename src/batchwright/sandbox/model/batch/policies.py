"""Scheduling policies (JQ7, JQ8)."""

from itertools import permutations

from batchwright.sandbox.model.batch.checks import (
    STILL_ATTACHED,
    Refusal,
    check_new_name,
    check_range,
    check_tags,
    does_not_exist,
    require,
)
from batchwright.sandbox.model.batch.lookup import PAGER, find, matches
from batchwright.sandbox.model.batch.stateful import QUEUES
from batchwright.sandbox.model.documents import Doc, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Policy
from batchwright.sandbox.model.region import RegionState

_KINDS = ("fairsharePolicy", "quotaSharePolicy")


@answers("batch", "CreateSchedulingPolicy")
def create(region: RegionState, request: Doc) -> Doc:
    name = request["name"]
    check_new_name(name, region.policies)
    tags = check_tags(request.get("tags", {}))
    arn = region.arn("batch", f"scheduling-policy/{name}")
    policy = Policy(name=name, arn=arn, body=_accepted(region, pick(request, *_KINDS)))
    region.add(region.policies, name, policy, tags)
    return {"name": name, "arn": arn}


@answers("batch", "UpdateSchedulingPolicy")
def update(region: RegionState, request: Doc) -> None:
    policy = _must_find(region, request["arn"])
    body = dict(policy.body)
    for kind, fields in pick(request, *_KINDS).items():
        body[kind] = body.get(kind, {}) | fields if region.switches.policy_update_merges else fields
    region.journal.set(policy, body=_accepted(region, body))


@answers("batch", "DeleteSchedulingPolicy")
def delete(region: RegionState, request: Doc) -> None:
    policy = _must_find(region, request["arn"])
    if any(queue.settings.get("schedulingPolicyArn") == policy.arn for queue in QUEUES.live(region).values()):
        raise Refusal(STILL_ATTACHED)
    region.remove(region.policies, policy.name)


@answers("batch", "DescribeSchedulingPolicies")
def describe(region: RegionState, request: Doc) -> Doc:
    require(0 < len(request["arns"]) <= 100, "arns must have between 1 and 100 entries.")
    found = [policy for arn in dict.fromkeys(request["arns"]) if (policy := _find(region, arn))]
    return {"schedulingPolicies": [{"name": p.name, "arn": p.arn, **p.body, "tags": p.tags} for p in found]}


@answers("batch", "ListSchedulingPolicies")
def list_policies(region: RegionState, request: Doc) -> Doc:
    page, more = PAGER.by_key(region, request, region.policies.values(), lambda policy: policy.name)
    return {"schedulingPolicies": [{"arn": policy.arn} for policy in page], **more}


def _find(region: RegionState, arn: str) -> Policy | None:
    require(arn.startswith("arn:"), f"{arn} is not the ARN of a scheduling policy.")
    return find(region.policies, arn)


def _must_find(region: RegionState, arn: str) -> Policy:
    if policy := _find(region, arn):
        return policy
    raise does_not_exist(arn)


def _accepted(region: RegionState, body: Doc) -> Doc:
    require(len(body) <= 1, "A policy cannot have both fairsharePolicy and quotaSharePolicy.")
    if "fairsharePolicy" not in body:
        return body
    fair = body["fairsharePolicy"]
    check_range(fair, "shareDecaySeconds", 0, 604800)
    check_range(fair, "computeReservation", 0, 99)
    shares = fair.get("shareDistribution", [])
    for share in shares:
        check_range(share, "weightFactor", 0.0001, 999.9999)
    for first, second in permutations([share["shareIdentifier"] for share in shares], 2):
        require(not matches(first, second), f"Share identifiers {first} and {second} overlap.")
    if shares:
        weighted = [share | {"weightFactor": float(share.get("weightFactor", 1))} for share in shares]
        fair = fair | {"shareDistribution": weighted}
    if region.switches.unset_policy_fields_read_as_zero:
        fair = {"shareDecaySeconds": 0, "computeReservation": 0, "shareDistribution": []} | fair
    return {"fairsharePolicy": fair}
