"""Changes of an environment that must arrive, or be announced: its queues, AMI and operating system."""

from datetime import timedelta

import pytest

from tests.world import ROLE, definition, environment, managed_instances, pipeline, queue

JOB = 300


def two_queues(*main, **lifecycle):
    small = {"maxvCpus": 1}
    return {
        "stack": "s",
        "computeEnvironments": {"a": environment(resources=small), "b": environment(lifecycle=lifecycle)},
        "jobQueues": {"main": queue(*main), "other": queue("b")},
        "jobDefinitions": {"align": definition()},
    }


def stream(world):
    """A job every half minute, for as long as anyone makes a call."""
    last = [world.clock.now()]

    def feed(call):
        if world.clock.now() - last[0] > timedelta(seconds=30):
            last[0] = world.clock.now()
            overrides = {"command": ["sleep", str(JOB)]}
            world.batch.submit_job(
                jobName="x", jobQueue="main", jobDefinition="align", containerOverrides=overrides
            )

    world.sandbox.before_call.append(feed)
    world.submit(JOB), world.submit(JOB)


@pytest.mark.parametrize("before", [("a", "b"), ("b", "a")])
def test_an_environment_leaves_a_queue_that_overflows_onto_it(make_world, before):
    world = make_world(detach_kills_jobs=True)
    world.apply(two_queues(*before))
    stream(world)
    started = world.clock.now()
    assert world.apply(two_queues("a"), wait=3600).pending == ()
    assert world.clock.now() - started < timedelta(seconds=JOB + 150)
    assert (world.members(), world.sandbox.casualties) == (["a"], [])
    assert world.sandbox.environments[world.members("other")[0]].usable
    world.assert_converged()


def keep_exactly_full(world):
    """No job ever lands on the second environment, and yet the next one always might."""

    def follow_with_the_next(call):
        jobs = world.sandbox.queues["main"].jobs
        if call.operation == "ListJobs" and all(job.finished for job in jobs):
            overrides = {"command": ["sleep", str(JOB)]}
            world.batch.submit_job(
                jobName="x", jobQueue="main", jobDefinition="align", containerOverrides=overrides
            )
            world.sandbox.advance(20)

    world.submit(JOB)
    world.sandbox.before_call.append(follow_with_the_next)


def test_an_environment_leaves_a_queue_whose_others_are_kept_exactly_full(make_world):
    world = make_world(detach_kills_jobs=True)
    world.apply(two_queues("a", "b"))
    keep_exactly_full(world)
    assert world.apply(two_queues("a"), wait=3600).pending == ()
    assert (world.members(), world.sandbox.casualties) == (["a"], [])
    assert world.sandbox.environments[world.members("other")[0]].usable


def test_it_is_not_replaced_by_the_apply_that_makes_the_others_larger(world):
    world.apply(two_queues("a", "b"))
    keep_exactly_full(world)
    assert "a is full" in str(world.apply(two_queues("a")).pending)
    world.advance(2 * JOB)
    larger = two_queues("a")
    larger["computeEnvironments"]["a"]["computeResources"]["maxvCpus"] = 64
    assert world.apply(larger, wait=3600).pending == ()
    assert (world.members(), list(world.environments())) == (["a"], ["a", "b"])


def test_a_prune_finishes_an_overflow_s_replacement_and_does_not_list_the_successor(world):
    world.apply(two_queues("a", "b"))
    stream(world)
    world.apply(two_queues("a"))
    assert world.plan().changes == ()
    world.prune(wait=timedelta(hours=1))
    assert world.members() == ["a"]


def test_one_that_is_put_back_on_a_queue_in_mid_replacement_keeps_its_place_there(world):
    def with_a_new_image(*main):
        file = two_queues(*main)
        file["computeEnvironments"]["b"]["computeResources"]["imageId"] = "ami-2"
        return file

    world.apply(two_queues("a", "b"))
    world.submit(JOB), world.submit(JOB)
    deployment = world.deployment(with_a_new_image("a"))
    world.during("CreateComputeEnvironment", deployment.stop)
    assert deployment.apply().interrupted
    world.apply(with_a_new_image("a", "b"), wait=3600)
    assert world.members() == ["a", *world.members("other")]


def test_one_that_may_not_be_replaced_says_what_would_let_it_leave(world):
    world.apply(two_queues("a", "b"))
    stream(world)
    (warning,) = world.apply(two_queues("a", rollout="in-place")).warnings
    assert "lifecycle.rollout" in warning.remedy
    assert list(world.environments()) == ["a", "b"]


@pytest.mark.parametrize("capacity", ["ON_DEMAND", "SPOT"])
def test_on_demand_managed_instances_stay_ahead_of_spot_while_they_drain(world, capacity):
    def stack(first):
        task = {
            "containers": [{"name": "main", **definition()["containerProperties"]}],
            "executionRoleArn": ROLE,
        }
        job = {"type": "container", "platformCapabilities": ["MANAGED_INSTANCES"]}
        job["ecsProperties"] = {"taskProperties": [task]}
        task["containers"][0]["command"] = ["sleep", "600"]
        environments = {"first": managed_instances(first), "spot": managed_instances("SPOT")}
        sections = {"jobQueues": {"main": queue("first", "spot")}, "jobDefinitions": {"align": job}}
        return {"stack": "s", "computeEnvironments": environments, **sections}

    world.apply(stack("ON_DEMAND"))
    world.batch.submit_job(jobName="x", jobQueue="main", jobDefinition="align")
    world.advance(5)
    world.apply(stack(capacity), replace=["computeEnvironments.first"])
    assert world.members()[-1] == "spot"
    assert "first" in world.members()
    assert world.plan().changes == ()
    world.advance(700)
    world.prune()
    assert len(world.members()) == 2
    world.assert_converged()


def with_image(image, uses_the_template=True):
    file = pipeline()
    if image:
        file["launchTemplates"]["worker"]["launchTemplateData"]["imageId"] = image
    if not uses_the_template:
        file["computeEnvironments"]["spot"] = environment()
    return file


@pytest.mark.parametrize(
    ("before", "after", "source"),
    [
        (with_image("ami-0000aaaa"), with_image("ami-0000bbbb"), "ami-0000bbbb"),
        (with_image(None), with_image("ami-0000bbbb"), "ami-0000bbbb"),
        (with_image("ami-0000aaaa"), with_image(None), "batch"),
        (with_image("ami-0000aaaa"), with_image("ami-0000aaaa", uses_the_template=False), "batch"),
    ],
    ids=["changed", "added", "removed", "template removed"],
)
def test_any_change_of_a_template_s_ami_reaches_an_idle_environment(world, before, after, source):
    world.apply(before)
    world.apply(after)
    (serving,) = world.sandbox.environments.values()
    assert source in (serving.image.id, serving.image.source)
    world.assert_converged()


def test_new_user_data_alone_does_not_move_the_ami(world):
    world.apply(pipeline())
    image = world.sandbox.environments["spot"].image
    world.sandbox.release_batch_images()
    world.apply(pipeline(user_data="two"))
    assert world.sandbox.environments["spot"].image == image


def test_enabling_an_environment_again_shows_both_states(world):
    world.apply(pipeline())
    world.batch.update_compute_environment(computeEnvironment="spot", state="DISABLED")
    world.advance(5)
    ((difference,),) = (change.differences for change in world.plan().changes)
    assert (difference.path, difference.before, difference.after) == ("state", "DISABLED", "ENABLED")
