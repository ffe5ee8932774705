"""The versions that Batchwright publishes follow `retention`."""

import pytest

from tests.world import (
    AT_ONCE,
    DAY,
    ENGINE,
    ROLE,
    about_aws,
    passing,
    pipeline,
    queue,
    submit_task,
    wait_then,
)


def publishing(image, retention=AT_ONCE, job_queue="main", **fields):
    task = submit_task("${{ jobDefinitions.align.arn }}", "${{ jobQueues." + job_queue + ".arn }}")
    machine = {"roleArn": ROLE, "definition": wait_then(task), "publish": True, **fields}
    sections = {"jobQueues": {job_queue: queue("spot")}, "stateMachines": {"nightly": machine}}
    return pipeline(f"busybox:{image}", retention=retention, **sections)


def versions(world):
    return list(world.sandbox.machines["nightly"].versions)


def by_alias(world, arn):
    routes = [{"stateMachineVersionArn": arn, "weight": 100}]
    alias = world.stepfunctions.create_state_machine_alias(name="prod", routingConfiguration=routes)
    return lambda: world.stepfunctions.delete_state_machine_alias(
        stateMachineAliasArn=alias["stateMachineAliasArn"]
    )


def by_rule(world, arn):
    events = world.sandbox.client("events")
    events.put_rule(Name="hourly", ScheduleExpression="rate(1 hour)")
    events.put_targets(Rule="hourly", Targets=[{"Id": "1", "Arn": arn, "RoleArn": ROLE}])
    return lambda: events.remove_targets(Rule="hourly", Ids=["1"])


def by_execution(world, arn):
    world.stepfunctions.start_execution(stateMachineArn=arn)
    return lambda: world.advance(700)


def test_old_versions_go_after_the_grace_and_then_their_revisions(world):
    for image in (1, 2, 3, 4):
        world.apply(publishing(image, {"keep": 2, "grace": "1d"}, versionDescription="from CI"))
    assert world.sandbox.machines["nightly"].versions[4].description == "batchwright: from CI"
    seen = []
    for _ in range(3):
        seen.append((versions(world), world.active()))
        world.advance(DAY + 60)
        world.prune()
    assert seen == [([1, 2, 3, 4], [1, 2, 3, 4]), ([3, 4], [1, 2, 3, 4]), ([3, 4], [3, 4])]
    world.assert_converged()


@pytest.mark.parametrize("holder", [by_alias, by_rule, by_execution])
def test_a_version_and_its_revision_stay_while_it_is_needed(world, holder):
    world.apply(publishing(1))
    let_go = holder(world, f"{world.machine_arn()}:1")
    world.apply(publishing(2))
    assert (versions(world), world.active()) == ([1, 2], [1, 2])
    let_go()
    world.prune()
    assert (versions(world), world.active()) == ([2], [2])


def test_a_version_that_someone_else_published_stays(world):
    world.apply(publishing(1, publish=False))
    world.stepfunctions.publish_state_machine_version(stateMachineArn=world.machine_arn())
    for image in (2, 3):
        world.apply(publishing(image))
    assert (versions(world), world.active()) == ([1, 3], [1, 3])


def test_a_version_within_keep_does_not_hold_a_renamed_queue_for_ever(world):
    world.apply(publishing(1, {}))
    world.apply(publishing(2, {}))
    world.apply(publishing(2, {}, job_queue="renamed"))
    world.advance(2 * DAY + 60)
    world.prune()
    assert (versions(world), list(world.queues())) == ([3], ["renamed"])


def test_more_versions_than_one_tag_can_list_go_together(world):
    for image in range(30):
        world.apply(publishing(image, {"keep": 1, "grace": "1d"}), prune=False)
    world.prune()
    world.advance(DAY + 60)
    world.prune()
    assert versions(world) == [30]


def test_without_the_right_to_read_aliases_versions_stay_and_the_deploy_succeeds(world):
    world.apply(publishing(1))
    world.sandbox.deny("states:ListStateMachineAliases", caller=ENGINE)
    (warning,) = about_aws(world.apply(publishing(2)))
    assert "Allow states:ListStateMachineAliases" in warning.remedy
    assert versions(world) == [1, 2]


@pytest.mark.parametrize("through", ["the machine", "a head revision"])
def test_nor_does_one_that_passes_the_queue_s_name_on(world, through):
    def file(name):
        stack, value = publishing(1, {"keep": 3, "grace": "0s"}), "${{ jobQueues." + name + ".name }}"
        stack["jobQueues"][name] = queue("spot")
        if through == "a head revision":
            stack["jobDefinitions"]["align"] = passing(QUEUE=value)
        else:
            request = stack["stateMachines"]["nightly"]["definition"]["States"]["Second"]["Parameters"]
            request["Parameters"] = {"queue": value}
        return stack

    world.apply(file("side"))
    world.apply(file("renamed"))
    assert (versions(world), list(world.queues())) == ([2], ["main", "renamed"])
