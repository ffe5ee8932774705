"""What release 0.1.0 stored opens whole.

The file beside this one holds every write that commit c364fea made on the sandbox, up to the middle of a
drain, a removal and three grace periods, and the lock object that it wrote.
"""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.stored.replay import replay, stored_by
from tests.world import DAY, WEEK

STORED = stored_by("0.1.0")


@pytest.fixture(autouse=True)
def as_it_was_left(world):
    world.s3.create_bucket(Bucket="locks")
    world.ssm.put_parameter(Name="/token", Value="first-secret-value", Type="SecureString")
    replay(world.sandbox, STORED["writes"])


def test_nothing_seems_to_have_changed(world):
    assert world.plan(STORED["stack"]).changes == ()


def test_what_it_began_is_finished_and_its_job_survives(world):
    world.apply(STORED["stack"])
    assert (len(world.environments()), list(world.queues()), world.active()) == (
        2,
        ["main", "side"],
        [1, 2, 3],
    )
    for seconds in (WEEK + DAY, DAY + 60):  # the job's queue and revision stay for a week after it
        world.advance(seconds)
        world.prune()
    assert (len(world.environments()), list(world.queues()), world.active()) == (1, ["main"], [3])
    assert list(world.sandbox.templates["worker"].versions) == [3]
    assert world.sandbox.casualties == []


def test_its_published_versions_cannot_be_told_from_others_and_stay(world):
    world.apply(STORED["stack"], grace=timedelta())
    assert list(world.sandbox.machines["report"].versions) == [1, 2, 3]


def test_a_provider_s_retention_is_read_from_its_tags(world):
    for wait, active in ((DAY - 600, [1, 2]), (1200, [2])):
        world.advance(wait)
        assert world.deployment()._prune_stack("provider:terraform", False, timedelta(), None).ok
        assert world.active("provided") == active


def test_an_old_secret_stays_masked(world):
    world.ssm.put_parameter(Name="/token", Value="second-secret-value", Type="SecureString", Overwrite=True)
    plan = world.plan(STORED["stack"])
    assert plan.changes
    assert "secret-value" not in repr(plan)


def test_its_lock_is_honoured(world):
    world.s3.put_object(Bucket="locks", Key="pipeline", Body=json.dumps(STORED["lock"]))
    with pytest.raises(BatchwrightError, match="ci@runner"):
        world.deployment(STORED["stack"], lock_wait=timedelta()).apply()
