"""Batch's newer AMIs: who tells of them, and `--refresh-images`."""

import pytest

from tests.world import environment, pipeline, queue

OUTDATED = "Batch has a newer AMI"


def three_environments(**lifecycle):
    stack = pipeline()
    stack["computeEnvironments"] |= {
        "own": environment(resources={"imageId": "ami-1"}),
        "unused": environment(),
    }
    stack["computeEnvironments"]["spot"] |= {"lifecycle": lifecycle}
    stack["jobQueues"] |= {"own": queue("own"), "unused": queue("unused")}
    return stack


def outdated(world, stack):
    world.apply(stack)
    jobs = [world.submit(600), world.submit(600, job_queue="own")]
    assert world.plan(refresh_images=True).changes == ()
    world.sandbox.release_batch_images()
    return jobs


def test_exactly_the_outdated_are_rolled_with_proof_and_once(world, cli):
    jobs = outdated(world, three_environments())
    (note,) = (
        one for one in cli("audit", "--output", "json").json["notes"] if one["rule"] == "image-outdated"
    )
    assert note["address"].endswith("spot") and "--refresh-images" in note["remedy"]
    assert cli("status").err.count(OUTDATED) == 1
    assert world.plan().changes == ()
    assert OUTDATED in cli("plan", "--refresh-images").out
    ran = cli("apply", "--refresh-images", "--wait", "1h", "--yes")
    assert (
        ran.status == 0 and ran.writes.count("CreateComputeEnvironment") == ran.writes.count("SubmitJob") == 1
    )
    (new,) = world.members()
    assert set(world.environments()) == {new, "own", "unused"} and new != "spot"
    assert [world.job_status(job) for job in jobs] == ["SUCCEEDED"] * 2
    assert cli("apply", "--refresh-images", "--yes").writes == []
    assert OUTDATED not in cli("status").err


def test_an_old_one_that_still_drains_is_not_rolled_again(world):
    outdated(world, three_environments())
    world.apply(refresh_images=True)
    assert len(world.members()) == 2
    assert world.plan(refresh_images=True).changes == ()


def test_a_new_image_that_does_not_work_leaves_the_old_in_service(world):
    outdated(world, three_environments())
    world.sandbox.invalidate_next_environment()
    assert not world.try_apply(refresh_images=True).ok
    assert world.members() == ["spot"] and world.environments()["spot"]["state"] == "ENABLED"


def test_a_refresh_that_was_interrupted_keeps_its_new_environment(world):
    outdated(world, three_environments())
    deployment = world.deployment()
    world.during("SubmitJob", deployment.stop)
    assert deployment.apply(refresh_images=True).interrupted
    assert "CreateComputeEnvironment" not in world.writes_of(
        lambda: world.apply(refresh_images=True, wait=3600)
    )
    assert world.members() != ["spot"]


@pytest.mark.parametrize(("lifecycle", "targets"), [({"rollout": "in-place"}, ()), ({}, ["jobQueues.own"])])
def test_it_keeps_to_the_file_and_to_the_targets(world, lifecycle, targets):
    outdated(world, three_environments(**lifecycle))
    plan = world.plan(refresh_images=True, targets=targets)
    assert plan.changes == ()
    assert any("is not refreshed" in warning.cause for warning in plan.warnings) == bool(lifecycle)
