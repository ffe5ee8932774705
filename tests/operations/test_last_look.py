"""A run that has written compares once more, and fails if AWS does not hold its file."""

import pytest

from batchwright.sandbox import AwsError
from tests.world import AT_ONCE, ENGINE, definition, pipeline


def stack(image):
    return {"stack": "s", "jobDefinitions": {name: definition(image) for name in "abc"}}


def images(world):
    return [list(world.revisions(name).values())[-1]["containerProperties"]["image"] for name in "abc"]


def after_the_run(world, action):
    """Runs `action` between the run's own last pass and its last look, which alone reads templates again."""
    world.during("RegisterJobDefinition", lambda: world.during("DescribeLaunchTemplates", action))


def test_a_deploy_that_is_half_reverted_under_it_fails(world):
    world.apply(stack("busybox:1"))

    def revert():
        world.advance(2)
        world.apply(stack("busybox:1"))

    world.during("RegisterJobDefinition", revert)
    result = world.try_apply(stack("busybox:2"))
    assert images(world) == ["busybox:1", "busybox:2", "busybox:2"]
    (failure,) = result.failures
    assert "jobDefinitions.a (containerProperties.image)" in failure.cause
    assert "`lock`" in failure.remedy


def test_a_revert_during_a_drain_fails_the_deploy(world):
    world.apply(pipeline())
    world.submit()

    def revert():
        world.advance(5)
        world.apply(pipeline())

    def once_it_drains(call):
        if call.params.get("state") == "DISABLED":
            world.sandbox.after_call.remove(once_it_drains)
            world.during("DescribeJobs", revert)

    world.sandbox.after_call.append(once_it_drains)
    result = world.try_apply(pipeline(user_data="two"), wait=30)
    assert "computeEnvironments.spot" in result.failures[0].cause


def test_a_difference_that_passes_is_no_failure(world):
    world.apply(pipeline())
    undo_at = []

    def flicker(call):
        if call.caller == ENGINE and undo_at and (world.clock.now() - undo_at[0]).total_seconds() > 10:
            undo_at.clear()
            world.batch.update_job_queue(jobQueue="main", priority=1)
            world.advance(2)

    def change():
        undo_at.append(world.clock.now())
        world.batch.update_job_queue(jobQueue="main", priority=9)

    world.sandbox.before_call.append(flicker)
    world.during("RegisterJobDefinition", change)
    world.apply(pipeline("busybox:2"))
    assert world.queues()["main"]["priority"] == 1


def test_neither_another_s_tag_nor_a_change_outside_the_targets_is_a_failure(world):
    world.apply(pipeline())
    arn = world.queues()["main"]["jobQueueArn"]
    world.during(
        "RegisterJobDefinition", lambda: world.batch.tag_resource(resourceArn=arn, tags={"By": "bot"})
    )
    world.apply(pipeline("busybox:2"))
    world.during("RegisterJobDefinition", lambda: world.batch.update_job_queue(jobQueue="main", priority=9))
    world.apply(pipeline("busybox:3"), targets=["stateMachines.nightly"])
    assert "align:3" in world.machine_text()


@pytest.mark.parametrize("obstacle", ["denial", "stop"])
def test_a_last_look_that_cannot_be_taken_still_says_what_was_done(world, obstacle):
    world.apply(pipeline())
    deployment = world.deployment(pipeline("busybox:2"))

    def obstruct():
        if obstacle == "denial":
            raise AwsError("AccessDeniedException", "not authorized", 403)
        deployment.stop()

    after_the_run(world, obstruct)
    result = deployment.apply()
    assert (len(result.done), result.failures, result.interrupted) == (2, (), obstacle == "stop")
    assert any("not compared" in warning.cause for warning in result.warnings) == (obstacle == "denial")


def test_a_write_that_is_sent_again_does_not_pin_what_another_run_has_retired(world):
    world.apply(pipeline(retention=AT_ONCE))
    todo = [True]

    def another_run_gets_there_first(call):
        if call.operation == "UpdateStateMachine" and todo and todo.pop():
            world.batch.register_job_definition(jobDefinitionName="align", **definition("busybox:2"))
            world.batch.deregister_job_definition(jobDefinition="align:2")
            raise AwsError("InternalFailure", "oops", status=500)

    world.sandbox.before_call.append(another_run_gets_there_first)
    result = world.try_apply(pipeline("busybox:2", retention=AT_ONCE))
    assert [
        call for call in world.sandbox.calls if call.operation == "UpdateStateMachine" and call.performed
    ] == []
    assert "Another run may be changing it too" in result.failures[0].remedy
