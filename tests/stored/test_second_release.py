"""What release 0.2.0 stored opens whole.

The file beside this one holds every write that commit 4520ac3 made on the sandbox, up to the middle of a
drain and of several grace periods. It also holds a lock, and each provider's state with its writes.
"""

import copy
import json
import uuid
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from batchwright.aws.client import Aws
from batchwright.plugins import connections
from batchwright.plugins.terraform.protocol import pb
from batchwright.plugins.terraform.values import decode
from batchwright.sandbox import ManualClock, Sandbox, serve
from tests.plugins.pulumi.driver import Plugin, Stack
from tests.plugins.terraform.driver import Provider
from tests.stored.replay import replay, stored_by
from tests.world import DAY, ENGINE, ROLE

STORED = stored_by("0.2.0")
STACK = STORED["stack"]


@pytest.fixture
def left(world):
    world.s3.create_bucket(Bucket="locks")
    world.ssm.put_parameter(Name="/token", Value="first-secret-value", Type="SecureString")
    replay(world.sandbox, STORED["writes"])
    return world


def held(world):
    return list(world.queues()), sorted(world.sandbox.machines), world.active(), world.active("gone")


def test_nothing_seems_to_have_changed_and_the_first_apply_only_tags(left):
    assert left.plan(STACK).changes == ()
    locking = {"PutObject", "DeleteObject"}
    assert set(left.writes_of(left.apply)) - locking == {"TagResource", "CreateTags"}
    assert set(left.writes_of(left.apply)) <= locking


def test_its_marks_count_from_when_they_were_made_and_its_job_survives(left):
    left.apply(STACK)
    left.advance(29 * DAY)
    left.prune()
    assert len(left.environments()) == 1
    assert held(left) == (["main", "side"], ["nightly", "old", "report"], [1, 2, 3], [1])
    left.advance(DAY + 60)
    left.prune()
    assert held(left) == (["main"], ["nightly", "report"], [2, 3], [])  # the job's revision was marked later
    assert list(left.sandbox.machines["report"].versions) == [3]
    assert left.sandbox.casualties == []


def test_the_first_apply_records_the_retention_that_prune_then_goes_by(left):
    lasting = copy.deepcopy(STACK)
    lasting["jobQueues"]["side"] = STACK["jobQueues"]["main"]
    left.apply(lasting)
    left.advance(10 * DAY)
    left.deployment({**lasting, "retention": {"keep": 1}})
    left.prune()
    assert left.revisions()[3]["tags"]["batchwright:retention"] == "keep=1 grace=2592000s"
    assert left.active() == [1, 2, 3]


def test_a_prune_records_nothing(left):
    left.deployment({**STACK, "retention": {"keep": "all"}})
    left.prune()
    assert "batchwright:retention" not in left.revisions()[3]["tags"]


@pytest.mark.parametrize("applies_first", [False, True])
@pytest.mark.parametrize("keys", [[], ["renamed"]])
def test_its_unsigned_schedule_owned_and_a_later_stranger_s_is_not(left, keys, applies_first):
    left.advance(60)
    if applies_first:
        left.apply(STACK)
        left.advance(60)
        target = {"Arn": "arn:aws:sqs:us-east-1:123456789012:theirs", "RoleArn": ROLE}
        request = {
            "ScheduleExpression": "rate(1 day)",
            "FlexibleTimeWindow": {"Mode": "OFF"},
            "Target": target,
        }
        left.scheduler.create_schedule(Name="theirs", GroupName="batchwright-pipeline", **request)
    left.apply({**STACK, "schedules": dict.fromkeys(keys, STACK["schedules"]["each-night"])})
    left.advance(DAY)
    names = sorted(one.name for one in left.sandbox.triggers.values() if one.kind == "schedule")
    assert names == keys + ["theirs"] * applies_first
    assert sum(len(firing.requests) for firing in left.sandbox.firings) == len(keys)


def test_an_old_secret_stays_masked(left):
    left.ssm.put_parameter(Name="/token", Value="second-secret-value", Type="SecureString", Overwrite=True)
    plan = left.plan(STACK)
    assert plan.changes
    assert "secret-value" not in repr(plan)


def test_its_lock_is_honoured(left):
    left.s3.put_object(Bucket="locks", Key="pipeline", Body=json.dumps(STORED["lock"]))
    with pytest.raises(BatchwrightError, match="ci@runner"):
        left.deployment(STACK, lock_wait=timedelta()).apply()


def test_terraform_s_state_shows_no_change_and_can_be_destroyed(world, monkeypatch):
    def connect(region=None, **_):
        return Aws(region=region, session=world.sandbox.session(ENGINE, region), clock=world.clock)

    def opened():
        provider = Provider(**STORED["terraform"]["settings"])
        for stored in STORED["terraform"]["resources"]:
            resource = provider.resource(stored["type"])
            raw = pb.RawState(json=json.dumps(stored["state"]).encode())
            upgraded = provider.call("UpgradeResourceState", type_name=resource.type_name, raw_state=raw)
            resource.state = decode(resource.table, upgraded.upgraded_state)
            resource.private = stored["private"].encode()
            yield resource, stored

    monkeypatch.setattr(connections, "Aws", connect)
    replay(world.sandbox, STORED["terraform"]["writes"])
    for resource, stored in opened():
        assert (resource.changes(stored["config"]), resource.state) == (set(), stored["state"])
    for resource, _ in reversed(list(opened())):
        resource.apply(None)
    assert (world.environments(), world.queues(), world.active()) == ({}, {}, [])


def test_pulumi_s_state_shows_no_change_and_can_be_destroyed():
    sandbox = Sandbox(ManualClock())
    replay(sandbox, STORED["pulumi"]["writes"])
    with serve(sandbox) as served, Plugin(served.environment) as plugin:
        stack = Stack(plugin, uuid.uuid4().hex)
        stack.state = copy.deepcopy(STORED["pulumi"]["state"])
        for name, resource in STORED["pulumi"]["state"].items():
            assert stack.up(resource["type"], resource["inputs"], name).op == "same"
            assert stack.refresh(name).outputs == resource["outputs"]
        stack.destroy("SchedulingPolicy")
    assert sandbox.client("batch").list_scheduling_policies()["schedulingPolicies"] == []
