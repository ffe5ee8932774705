"""Where there is no room: under the account's quotas, and in a queue that lists three environments."""

from datetime import timedelta

import pytest

from batchwright.kinds.compute_environment.fit import covers
from tests.kinds.test_canary import GOOD
from tests.kinds.test_probe import stack, what_callers_see
from tests.world import DAY, definition, environment, fargate, queue, schedule

TOO_LARGE = "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT"


def fill(world, environments=0, queues=0):
    """Up to these numbers."""
    for number in range(environments - len(world.environments())):
        world.batch.create_compute_environment(computeEnvironmentName=f"theirs{number}", **fargate())
    world.advance(2)
    for number in range(queues - len(world.queues())):
        world.batch.create_job_queue(jobQueueName=f"theirs{number}", **queue("theirs0"))
    world.advance(2)


def with_a_release(file):
    return file | {"jobDefinitions": {"align": definition("busybox:2")}}


ONE_MORE = {
    "a trial": ({"environments": 50}, stack(GOOD)),
    "a temporary queue": ({"environments": 2, "queues": 50}, stack(GOOD)),
    "a queue": (
        {"environments": 2, "queues": 50},
        stack() | {"jobQueues": {"main": queue("spot"), "more": queue("spot")}},
    ),
    "a renamed environment": ({"environments": 50}, stack(name="renamed")),
}


@pytest.mark.parametrize("what", ONE_MORE)
def test_at_50_aws_is_asked_and_a_refusal_changes_nothing(make_world, what):
    world, (full, edit) = make_world(), ONE_MORE[what]
    world.apply(stack())
    fill(world, **full)
    before = what_callers_see(world)
    result = world.try_apply(with_a_release(edit))
    assert "usual quota of 50" in str(result.plan.warnings)
    (failure,) = result.failures
    assert ("quota of 50" in failure.cause, what_callers_see(world)) == (True, before)

    world.switch(max_environments=51, max_queues=51)
    world.apply()
    assert world.plan().changes == ()


def test_with_a_raised_quota_a_renamed_queue_is_made_before_the_old_one_goes(make_world):
    world = make_world(max_queues=60)
    world.apply(stack())
    fill(world, 2, 50)
    world.apply(stack() | {"jobQueues": {"renamed": queue("spot")}})
    assert {"main", "renamed"} < world.queues().keys()


def test_a_queue_that_the_stack_s_schedule_names_cannot_make_room_for_its_own_successor(make_world):
    def file(name):
        return stack() | {
            "jobQueues": {name: queue("spot")},
            "schedules": {"nightly": schedule(job_queue=name)},
        }

    world = make_world()
    world.apply(file("main"))
    fill(world, 2, 50)
    before = what_callers_see(world)
    (failure,) = world.try_apply(file("renamed"), grace=timedelta()).failures
    assert ("once the account has a job queue less" in failure.remedy, what_callers_see(world)) == (
        True,
        before,
    )
    world.batch.update_job_queue(jobQueue="theirs1", state="DISABLED")
    world.advance(5)
    world.batch.delete_job_queue(jobQueue="theirs1")
    world.advance(5)
    world.apply(grace=timedelta())
    assert world.plan().changes == ()


def two(image):
    environments = {name: environment(None, "BEST_FIT", {"imageId": image}) for name in "ab"}
    return stack() | {"computeEnvironments": environments, "jobQueues": {"main": queue("a", "b")}}


def test_proofs_take_turns_for_the_last_queue(make_world):
    world = make_world()
    world.apply(two("ami-1"))
    fill(world, 3, 49)
    world.apply(two("ami-2"), wait=60)
    assert [world.sandbox.environments[name].image.id for name in world.members()] == ["ami-2"] * 2


def test_two_proofs_with_one_place_go_one_at_a_time_as_the_error_says(make_world):
    world = make_world()
    world.apply(two("ami-1"))
    fill(world, 49)
    before = what_callers_see(world)
    (failure,) = world.try_apply(two("ami-2")).failures
    assert ("one at a time with --target" in failure.remedy, what_callers_see(world)) == (True, before)
    for name in "ab":
        world.apply(targets=[f"computeEnvironments.{name}"], wait=60)
    assert world.plan().changes == ()


def full_queue(image="ami-1", name="large"):
    small = environment(resources={"instanceTypes": ["m6i.large"], "maxvCpus": 2})
    large = environment(None, "BEST_FIT", {"instanceTypes": ["m6i.4xlarge"], "imageId": image})
    limit = {"reason": TOO_LARGE, "state": "RUNNABLE", "maxTimeSeconds": 600, "action": "CANCEL"}
    return stack() | {
        "computeEnvironments": {"a": small, "b": small, name: large},
        "jobQueues": {"main": queue("a", "b", name, jobStateTimeLimitActions=[limit])},
    }


def submit_large(world, seconds):
    sizes = [{"type": "VCPU", "value": "8"}]
    return world.submit(
        containerOverrides={"command": ["sleep", str(seconds)], "resourceRequirements": sizes}
    )


@pytest.mark.parametrize("edit", [full_queue("ami-2"), full_queue("ami-2", "renamed")])
@pytest.mark.parametrize("arrives_late", [False, True])
def test_a_full_queue_keeps_its_only_large_environment_until_that_is_idle(make_world, edit, arrives_late):
    world = make_world()
    world.apply(full_queue())
    jobs = [] if arrives_late else [submit_large(world, DAY)]

    def just_before_it_is_disabled(call):
        if call.params.get("state") == "DISABLED" and "computeEnvironment" in call.params and not jobs:
            jobs.append(submit_large(world, DAY))

    world.sandbox.before_call.append(just_before_it_is_disabled)
    assert "serves on until it is idle" in str(world.apply(edit, wait=60).pending)
    jobs.append(submit_large(world, 60))
    world.advance(2 * DAY)
    assert [world.job_status(job) for job in jobs] == ["SUCCEEDED"] * 2
    world.apply(wait=60)
    assert world.sandbox.environments[world.members()[2]].image.id == "ami-2"
    assert world.plan().changes == ()


def test_a_refusal_in_words_that_are_not_known_makes_no_room(make_world):
    world = make_world(over_quota_words="No.")
    world.apply(stack())
    fill(world, 2, 50)
    before = what_callers_see(world)
    result = world.try_apply(stack() | {"jobQueues": {"renamed": queue("spot")}}, grace=timedelta())
    assert ("No." in str(result.failures), what_callers_see(world)) == (True, before)


@pytest.mark.parametrize(
    ("one", "other", "answer"),
    [
        ({"instanceTypes": ["c6i"]}, {"instanceTypes": ["m6i"]}, True),
        ({"instanceTypes": ["m6i.8xlarge"]}, {"instanceTypes": ["c6i.4xlarge"]}, True),
        ({"instanceTypes": ["i3.large"]}, {"instanceTypes": ["i3.large"]}, True),
        ({"instanceTypes": ["i3.large"]}, {"instanceTypes": ["m6i.4xlarge"]}, False),
        ({"instanceTypes": ["m6i"]}, {"instanceTypes": ["g5"]}, False),
        ({"maxvCpus": 8}, {"maxvCpus": 64}, False),
        ({"type": "SPOT"}, {}, False),
    ],
)
def test_whether_one_environment_could_take_another_s_largest_jobs(one, other, answer):
    assert covers(environment(resources=one), environment(resources=other)) == answer
