"""AWS calls are the cost of a run, and their number does not depend on the machine."""

from tests.world import definition, pipeline


def stack(size, image="busybox:1"):
    return {"stack": "s", "jobDefinitions": {f"job{number}": definition(image) for number in range(size)}}


def calls_of(world, action):
    before = len(world.sandbox.calls)
    action()
    return len(world.sandbox.calls) - before


def test_a_thousand_definitions(world):
    world.apply(stack(1000))
    assert calls_of(world, world.plan) <= 25
    assert calls_of(world, lambda: world.apply(stack(1000, "busybox:2"))) <= 1100
    assert len(world.sandbox.revisions) == 2000


def test_a_plan_lists_the_revisions_once_and_still_finds_who_stays_on_an_old_one(world):
    world.apply(stack(150))
    world.apply(stack(150, "busybox:2"))
    head = {"image": "busybox", "vcpus": 1, "memory": 512, "command": ["submit", "job7:1"]}
    world.batch.register_job_definition(jobDefinitionName="head", type="container", containerProperties=head)
    world.advance(5)
    world.sandbox.calls.clear()
    (warning,) = world.plan().warnings
    assert warning.cause == "job7:1, not job7:2, is still run by job definition head:1"
    assert sum(call.operation == "DescribeJobDefinitions" for call in world.sandbox.calls) == 4


def test_ten_definitions_among_fifty_thousand_revisions_of_other_tools(world):
    world.sandbox.seed_revisions((f"other{number}" for number in range(500)), 100)
    world.apply(stack(11))
    world.advance(5)
    assert calls_of(world, lambda: world.plan(stack(10))) <= 40
    assert [(change.address, change.action) for change in world.plan().changes] == [
        ("jobDefinitions.job10", "delete")
    ]


def test_the_last_look_is_a_few_reads_and_an_unchanged_apply_takes_none(world):
    world.apply(pipeline())
    world.advance(5)
    assert calls_of(world, world.apply) == calls_of(world, world.plan)
    world.apply(pipeline("busybox:2"), prune=False)
    last_write = max(index for index, call in enumerate(world.sandbox.calls) if call.is_write)
    assert len(world.sandbox.calls[last_write + 1 :]) <= 8


def test_a_stack_without_templates_does_not_load_ec2_s_large_model(world):
    world.apply(stack(10))
    assert "ec2" not in {call.service for call in world.sandbox.calls}
