"""The plan after an apply is empty whatever AWS reads back, and real differences still show."""

import pytest

from batchwright.sandbox import ReadBack
from tests.world import ROLE, about_aws, definition, environment, managed_instances, pipeline, queue

LIMIT = {
    "reason": "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY",
    "state": "RUNNABLE",
    "maxTimeSeconds": 600,
    "action": "CANCEL",
}
SURPRISES = [
    ReadBack("launchTemplates", "EbsOptimized", False),
    ReadBack("launchTemplates", "Monitoring", lambda _: None),
    ReadBack("computeEnvironments", "context", "chosen"),
    ReadBack("computeEnvironments", "computeResources.bidPercentage", 100),
    ReadBack("computeEnvironments", "computeResources.instanceTypes", lambda names: [*names, "m6i.metal"]),
    ReadBack("computeEnvironments", "computeResources.maxvCpus", lambda most: most + 1),
    ReadBack("schedulingPolicies", "fairsharePolicy.computeReservation", lambda _: 1),
    ReadBack("jobQueues", "priority", lambda priority: priority * 10),
    ReadBack("jobDefinitions", "containerProperties.user", "root"),
    ReadBack("jobDefinitions", "containerProperties.image", lambda image: f"docker.io/{image}"),
    ReadBack("stateMachines", "tracingConfiguration", lambda _: {"enabled": True}),
    ReadBack("stateMachines", "roleArn", lambda arn: arn.replace("role/", "role/service-role/")),
]
each_surprise = pytest.mark.parametrize("surprise", SURPRISES, ids=lambda one: f"{one.kind}.{one.path}")


def stack(size=1):
    """Each size is a real edit of every resource."""
    file = pipeline(f"busybox:{size}", f"boot {size}")
    file["launchTemplates"]["worker"]["launchTemplateData"]["monitoring"] = {"enabled": True}
    resources = {"maxvCpus": 64 * size, "instanceTypes": [f"m{5 + size}i"]}
    file["computeEnvironments"]["spot"] = environment({"launchTemplateName": "worker"}, resources=resources)
    file["schedulingPolicies"] = {"fair": {"fairsharePolicy": {"shareDecaySeconds": 600 * size}}}
    file["jobQueues"]["main"]["priority"] = size
    file["stateMachines"]["nightly"]["roleArn"] = f"{ROLE}{size}"
    return file


def assert_only_warns(world, surprise):
    world.assert_converged()
    (warning,) = about_aws(world.plan())
    assert warning.place.startswith(surprise.kind)
    assert surprise.path.rpartition(".")[2] in warning.cause


@each_surprise
def test_the_second_apply_writes_nothing_and_a_real_edit_arrives(make_world, surprise):
    world = make_world(read_back=(surprise,))
    world.apply(stack())
    assert_only_warns(world, surprise)
    assert {change.address.partition(".")[0] for change in world.apply(stack(2)).plan.changes} == {
        one.kind for one in SURPRISES
    }
    assert_only_warns(world, surprise)
    world.switch(read_back=())
    assert world.plan().changes == ()
    assert (list(world.environments()), world.active()) == (["spot"], [1, 2])


@each_surprise
def test_a_surprise_that_begins_later_costs_one_apply(world, surprise):
    world.apply(stack())
    world.switch(read_back=(surprise,))
    world.apply()
    world.assert_converged()


def test_changes_by_hand_still_show_and_echoes_do_not(make_world):
    world = make_world(read_back=tuple(SURPRISES))
    world.apply(stack())
    world.batch.update_job_queue(jobQueue="main", priority=7)
    world.batch.update_compute_environment(computeEnvironment="spot", computeResources={"minvCpus": 2})
    world.advance(5)
    found = {change.address: [item.path for item in change.differences] for change in world.plan().changes}
    assert found == {
        "jobQueues.main": ["priority"],
        "computeEnvironments.spot": ["computeResources.minvCpus"],
    }
    world.apply()
    assert (world.sandbox.queues["main"].priority, list(world.environments())) == (1, ["spot"])
    world.assert_converged()


def test_someone_else_s_write_just_after_ours_is_not_taken_for_an_echo(world):
    world.apply(stack())

    def overwrite():
        world.advance(1)
        world.batch.update_job_queue(jobQueue="main", priority=7)

    world.during("UpdateJobQueue", overwrite)
    assert about_aws(world.apply(stack(2))) == []
    assert world.sandbox.queues["main"].priority == 2


def test_a_state_that_aws_does_not_hold_is_a_failure(make_world):
    world = make_world(read_back=(ReadBack("jobQueues", "state", lambda _: "DISABLED"),))
    assert "does not hold its result" in world.try_apply(stack()).failures[0].cause


def test_more_echoes_than_a_tag_can_list(make_world):
    many = ReadBack("jobDefinitions", "parameters", lambda _: {f"key{number}": "x" for number in range(60)})
    world = make_world(read_back=(many,))
    world.apply(stack())
    world.assert_converged()


def test_a_stack_at_the_tag_limits_with_secrets_converges_and_keeps_them_masked(make_world):
    world = make_world(read_back=tuple(SURPRISES))

    def crowded(size):
        world.ssm.put_parameter(Name="/s", Value=f"hidden-{size}-value", Type="SecureString", Overwrite=True)
        file = stack(size) | {"retention": {"keep": 1, "grace": "1d"}}
        for kind in {one.kind for one in SURPRISES}:
            most = {"jobDefinitions": 46, "computeEnvironments": 43}.get(kind, 47)
            for resource in file[kind].values():
                resource["tags"] = {f"tag{number}": "x" for number in range(most - 1)} | {
                    "s": "${{ ssm./s }}"
                }
        return file

    for size in (1, 2):
        assert "hidden-" not in repr(world.apply(crowded(size)))
        world.assert_converged()
    tags = world.sandbox.templates["worker"].tags
    assert (len(tags), "batchwright:retire" in tags) == (50, True)


def test_documented_defaults_need_no_record(make_world):
    task = {"containers": [{"name": "main", **definition()["containerProperties"]}]}
    world = make_world(
        read_back=(
            ReadBack(
                "computeEnvironments", "computeResources.managedInstancesProvider.propagateTags", "NONE"
            ),
            ReadBack(
                "computeEnvironments", "computeResources.ec2Configuration[].imageIdOverride", "ami-0123abcd"
            ),
            ReadBack("jobDefinitions", "ecsProperties.taskProperties[].networkMode", "host"),
        )
    )
    pinned = {"imageId": "ami-0123abcd", "ec2Configuration": [{"imageType": "ECS_AL2023"}]}
    file = {
        "stack": "s",
        "computeEnvironments": {"managed": managed_instances(), "pinned": environment(resources=pinned)},
        "jobQueues": {"main": queue("pinned")},
        "jobDefinitions": {"align": {"type": "container", "ecsProperties": {"taskProperties": [task]}}},
    }
    assert world.apply(file).warnings == ()
    assert "TagResource" not in {call.operation for call in world.sandbox.calls}
    world.assert_converged()


@pytest.mark.parametrize(
    ("kind", "field", "value", "held"),
    [
        (
            "jobDefinitions",
            "timeout",
            {"attemptDurationSeconds": 600},
            lambda w: w.revisions()[w.active()[-1]],
        ),
        ("computeEnvironments", "context", "x", lambda w: w.environments()[w.members()[0]]),
        ("jobQueues", "jobStateTimeLimitActions", [LIMIT], lambda w: w.queues()["main"]),
    ],
)
def test_a_field_that_aws_does_not_show_can_still_be_taken_out_of_the_file(
    make_world, kind, field, value, held
):
    world, file = make_world(read_back=(ReadBack(kind, field, lambda _: None),)), stack()
    next(iter(file[kind].values()))[field] = value
    world.apply(file)
    world.assert_converged()
    world.apply(stack())
    world.assert_converged()
    world.switch(read_back=())
    assert not held(world).get(field)


def test_aws_may_renumber_a_queue_s_list_but_not_reorder_it(make_world):
    world = make_world(
        read_back=(ReadBack("jobQueues", "computeEnvironmentOrder[].order", lambda n: n * 10),)
    )
    environments = {"a": environment(), "b": environment()}
    for names in ("ab", "ba"):
        world.apply({"stack": "s", "computeEnvironments": environments, "jobQueues": {"main": queue(*names)}})
        assert world.members() == list(names)
        world.assert_converged()
