"""A command that finds the lock held waits for it, and then checks its plan again."""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.world import ENGINE, definition

LOCK = {"Bucket": "locks", "Key": "s"}


def stack(image="busybox:1", **top):
    return {"stack": "s", "lock": "s3://locks/s", "jobDefinitions": {"align": definition(image)}, **top}


@pytest.fixture
def world(make_world):
    world = make_world()
    world.s3.create_bucket(Bucket="locks")
    world.apply(stack())
    return world


def hold(world, seconds, then=lambda: None):
    """Another run has the lock for so long, and does `then` as it lets go. Returns how long it has been."""
    began = world.clock.now()
    body = {"format": 1, "token": "t", "holder": "ci@runner", "since": "2027-01-01T00:00:00Z"}
    world.s3.put_object(Body=json.dumps({**body, "expires": "2099-01-01T00:00:00Z"}), **LOCK)

    def elapsed():
        return (world.clock.now() - began).total_seconds()

    def let_go(call):
        if call.caller == ENGINE and elapsed() >= seconds:
            world.sandbox.before_call.remove(let_go)
            world.s3.delete_object(**LOCK)
            then()

    world.sandbox.before_call.append(let_go)
    return elapsed


def test_an_approved_apply_waits_for_a_prune_and_says_so(world, cli):
    checksum = world.plan(stack("busybox:2")).checksum
    elapsed = hold(world, 90)
    ran = cli("apply", "--yes", "--expect", checksum)
    assert (ran.status, world.active(), 90 <= elapsed() < 110) == (0, [1, 2], True)
    assert "waiting lock: ci@runner has held it since" in ran.err
    assert ("up to 15m" in ran.err, "up to 14m" in ran.err) == (True, True)


def test_each_command_gives_up_after_the_time_that_it_is_given(world, cli):
    world.apply(stack("busybox:2", retention={"keep": 1}), prune=False)
    elapsed = hold(world, 3600)
    for command in ("apply", "release --all", "destroy", "rollback align", "prune"):
        before = elapsed()
        ran = cli(*command.split(), "--yes", "--lock-wait", "12s")
        assert (ran.status, 12 <= elapsed() - before < 15, set(ran.writes)) == (1, True, {"PutObject"}), (
            command
        )
        assert "still locked after 12s: ci@runner" in ran.err


def test_the_wait_can_be_stopped(world):
    hold(world, 3600)
    deployment = world.deployment(stack("busybox:2"), on_event=lambda event: deployment.stop())
    with pytest.raises(BatchwrightError, match="Interrupted"):
        deployment.apply()
    assert (world.active(), json.load(world.s3.get_object(**LOCK)["Body"])["token"]) == ([1], "t")


def test_an_apply_that_waited_does_not_undo_the_one_that_it_waited_for(world):
    hold(world, 10, then=lambda: world.apply(stack("busybox:3")))
    with pytest.raises(BatchwrightError, match="changed since this plan"):
        world.try_apply(stack("busybox:2"))
    assert world.active() == [1, 2]


def test_a_prune_that_waited_does_not_go_by_a_retention_that_has_since_been_raised(world):
    world.apply(stack("busybox:2", retention={"keep": 1, "grace": "0s"}), prune=False)
    hold(world, 10, then=lambda: world.apply(stack("busybox:2", retention={"keep": 9})))
    with pytest.raises(BatchwrightError, match="another `retention`"):
        world.deployment().prune()
    assert world.active() == [1, 2]


def test_a_release_that_waited_hands_over_what_was_deployed_meanwhile(world):
    hold(world, 10, then=lambda: world.apply(stack("busybox:2")))
    assert world.deployment().release(everything=True, to="other").ok
    assert [one["tags"]["batchwright:stack"] for one in world.revisions().values()] == ["other"] * 2


def test_a_wait_that_is_no_duration_is_refused(world):
    for wrong in (60, timedelta(seconds=-1)):
        with pytest.raises(BatchwrightError, match="lock_wait cannot be"):
            world.deployment(lock_wait=wrong).apply()
