"""`--target` takes along only what is missing, or what gives a value that is changing."""

import pytest

from batchwright import BatchwrightError
from tests.world import definition, environment, passing, pipeline, queue, schedule

QUEUE_ARN = "arn:aws:batch:us-east-1:123456789012:job-queue/main"


def mentioning(reference, version="1", user_data="one"):
    stack = pipeline(f"busybox:{version}", user_data)
    stack["jobDefinitions"]["head"] = passing(VERSION=version, OTHER="${{ " + reference + " }}")
    return stack


def changed(world, stack, *targets, **options):
    return [change.address for change in world.plan(stack, targets=targets, **options).changes]


TAKEN_ALONG = {
    "jobQueues.main.name": [],
    "jobQueues.main.arn": [],
    "stateMachines.nightly.arn": [],
    "launchTemplates.worker.id": [],
    "jobDefinitions.align.arnPrefix": [],
    "jobDefinitions.align.arn": ["jobDefinitions.align"],
    "launchTemplates.worker.version": ["launchTemplates.worker"],
    "computeEnvironments.spot.name": ["launchTemplates.worker", "computeEnvironments.spot"],
}


def test_a_reference_takes_along_only_a_value_that_is_changing(world):
    world.apply(pipeline())
    found = {one: changed(world, mentioning(one, "2", "two"), "jobDefinitions.head") for one in TAKEN_ALONG}
    assert found == {one: [*along, "jobDefinitions.head"] for one, along in TAKEN_ALONG.items()}


def test_the_hot_fix_of_the_manual_leaves_the_environment_alone(world):
    world.apply(pipeline(schedules={"nightly": schedule()}))
    world.submit()
    world.deployment(pipeline("busybox:2", "two", schedules={"nightly": schedule()}))
    writes = world.writes_of(lambda: world.apply(targets=["jobDefinitions.align", "schedules.nightly"]))
    assert writes == ["RegisterJobDefinition", "UpdateSchedule"]


def test_what_does_not_exist_yet_is_taken_along_with_what_it_needs(world):
    world.apply(mentioning("jobQueues.main.name"), targets=["jobDefinitions.head"])
    assert world.members() == ["spot"]
    assert changed(world, None) == ["jobDefinitions.align", "stateMachines.nightly"]


def test_what_is_on_its_way_out_or_not_adopted_yet_is_taken_along(world):
    stack = mentioning("jobQueues.side.arn")
    stack["jobQueues"]["side"] = queue("spot")
    world.apply(stack)
    world.apply(pipeline(), prune=False)
    assert changed(world, stack, "jobDefinitions.head") == ["jobQueues.side", "jobDefinitions.head"]
    world.apply()
    world.batch.untag_resource(
        resourceArn=world.queues()["side"]["jobQueueArn"], tagKeys=["batchwright:stack"]
    )
    assert changed(world, stack, "jobDefinitions.head", adopt=True) == ["jobQueues.side"]


def test_a_queue_takes_along_an_environment_only_if_it_cannot_use_it_as_it_is(world):
    def stack(listed, **spare):
        environments = {"spot": environment(), "spare": environment(**spare)}
        return {"stack": "s", "computeEnvironments": environments, "jobQueues": {"main": queue(listed)}}

    world.apply(stack("spot", state="DISABLED"))
    world.apply(stack("spare"), targets=["jobQueues.main"])
    assert (world.members(), world.environments()["spare"]["state"]) == (["spare"], "ENABLED")
    assert changed(world, stack("spare", resources={"maxvCpus": 8}), "jobQueues.main") == []
    new_image = {"resources": {"imageId": "ami-0123456789abcdef0"}}
    in_place = stack("spare", **new_image, lifecycle={"rollout": "in-place"})
    assert changed(world, in_place, "jobQueues.main") == []
    # Whether it is replaced depends on the jobs of the moment, and what is taken along must not.
    assert changed(world, stack("spare", **new_image), "jobQueues.main") == ["computeEnvironments.spare"]


def test_what_is_not_taken_along_needs_no_variables(world):
    world.apply(mentioning("jobQueues.main.arn"))
    stack = mentioning("jobQueues.main.arn", "2", "${{ vars.boot }}")
    assert changed(world, stack, "jobDefinitions.head") == ["jobDefinitions.head"]
    with pytest.raises(BatchwrightError, match="'boot' has no value"):
        changed(world, stack, "jobQueues.main")


def with_a_canary(reference, canary="smoke"):
    return {
        "stack": "s",
        "computeEnvironments": {"spot": environment(lifecycle={"canary": canary})},
        "jobQueues": {"main": queue("spot")},
        "jobDefinitions": {
            "smoke": passing(OTHER="${{ " + reference + " }}"),
            "child": passing(QUEUE="${{ jobQueues.main.arn }}"),
            "align": definition(),
        },
    }


@pytest.mark.parametrize(
    ("reference", "canary", "value"),
    [
        ("jobQueues.main.name", "smoke", "main"),
        ("jobQueues.main.arn", "smoke", QUEUE_ARN),
        ("jobQueues.main.arn", "${{ jobDefinitions.smoke.arn }}", QUEUE_ARN),
        ("jobDefinitions.child.revision", "smoke", "1"),
    ],
)
def test_a_canary_may_mention_a_queue_of_its_own_environment(world, reference, canary, value):
    assert world.deployment(with_a_canary(reference, canary)).validate() == ()
    world.apply(targets=["jobDefinitions.smoke"])
    assert world.members() == ["spot"]
    (variable,) = world.revisions("smoke")[1]["containerProperties"]["environment"]
    assert variable["value"] == value
    assert [job.status for job in world.sandbox.jobs.values()] == ["SUCCEEDED"]
    world.apply()
    world.assert_converged()


def test_a_canary_cannot_mention_the_name_that_its_environment_is_yet_to_get(world):
    with pytest.raises(BatchwrightError, match="circular reference"):
        world.plan(with_a_canary("computeEnvironments.spot.name"))
