"""A step that would let the tool delete what running work uses is an error."""

from dataclasses import replace
from datetime import timedelta

import pytest

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.values import Kind
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from batchwright.operations.single.when_busy import WhenBusy
from tests.world import ROLE, definition, environment, queue

BRIEFLY = timedelta(seconds=30)
ALIGN = ResourceSpec(Kind.JOB_DEFINITION, "align", definition(container={"jobRoleArn": ROLE}))
MAIN = ResourceSpec(Kind.JOB_QUEUE, "main", queue("spot"))


def spot(template="one", **resources):
    use = {"launchTemplateName": template, "version": "1"}
    return ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "spot", environment(use, resources=resources))


@pytest.fixture
def provider(world):
    def provider(when_busy=WhenBusy.FAIL):
        aws = Aws(session=world.session, clock=world.clock, workers=1)
        return SingleResources(aws, "provider:test", Retention(), when_busy=when_busy)

    for name in ("one", "two"):
        world.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"EbsOptimized": True})
    for spec in (spot(), MAIN, ALIGN):
        assert provider().put(spec, exists=False).errors == ()
    return provider


@pytest.mark.parametrize(
    ("changed", "lost"),
    [
        (spot("two"), "launch template one"),
        (spot(securityGroupIds=["sg-2"]), "security group sg-1"),
        (spot(instanceRole="other"), "instance profile ecsInstanceRole"),
    ],
)
def test_a_drain_that_outlasts_the_timeout_fails_until_it_is_over(world, provider, changed, lost):
    job = world.submit()
    assert "this step fails" in str(provider().preview(changed, exists=True).warnings)
    for _ in range(2):
        (error,) = provider().put(changed, exists=True, timeout=BRIEFLY).errors
        assert error.details == (f"running: work ({job})", f"uses: {lost}")
        assert provider().preview(changed, exists=True).action == "drain"
    world.advance(3600)
    assert provider().put(changed, exists=True, timeout=BRIEFLY).errors == ()
    assert list(world.environments()) == world.members() != ["spot"]
    assert world.job_status(job) == "SUCCEEDED"


@pytest.mark.parametrize(
    ("changed", "when_busy"), [(spot("two"), WhenBusy.LEAVE), (spot(instanceTypes=["c6i"]), WhenBusy.FAIL)]
)
def test_it_is_a_warning_where_nothing_is_lost_or_the_user_says_so(world, provider, changed, when_busy):
    world.submit()
    outcome = provider(when_busy).put(changed, exists=True, timeout=BRIEFLY)
    assert outcome.errors == () and "1 running job" in str(outcome.warnings)
    assert provider(when_busy).preview(changed, exists=True).action is None


def test_a_group_that_only_the_template_names_counts(world, provider):
    for group in ("sg-2", "sg-3"):
        data = {"SecurityGroupIds": [group]}
        world.ec2.create_launch_template_version(LaunchTemplateName="one", LaunchTemplateData=data)

    def put(version):
        use = {"launchTemplateName": "one", "version": version}
        return provider().put(spot(launchTemplate=use), exists=True, timeout=BRIEFLY).errors

    assert put("2") == ()
    world.submit()
    assert "uses: security group sg-2" in put("3")[0].details


def test_a_queue_that_could_not_be_moved_is_an_error(world, provider):
    """It lists as many environments as AWS allows, so the successor must wait for a place."""
    for name in "bc":
        provider().put(ResourceSpec(Kind.COMPUTE_ENVIRONMENT, name, environment()), exists=False)
    provider().put(ResourceSpec(Kind.JOB_QUEUE, "main", queue("spot", "b", "c")), exists=True)
    world.submit()
    errors = provider().put(spot(instanceTypes=["c6i"]), exists=True, timeout=BRIEFLY).errors
    assert "main could not be moved" in errors[0].cause and world.members() == ["spot", "b", "c"]


def test_a_destroy_under_a_job_fails_and_the_next_carries_on(world, provider):
    job = world.submit()

    def destroy():
        resources = provider()
        return [bool(resources.delete(spec, timeout=BRIEFLY).errors) for spec in (ALIGN, MAIN, spot())]

    assert destroy() == [True, False, True]
    assert all(provider().preview(spec, exists=True).state for spec in (ALIGN, spot()))
    world.advance(3600)
    assert destroy() == [False] * 3 and world.job_status(job) == "SUCCEEDED"
    assert (world.environments(), world.queues(), world.active()) == ({}, {}, [])


def test_with_leave_a_destroy_under_a_job_succeeds_and_keeps_it_running(world, provider):
    job = world.submit()
    resources = provider(WhenBusy.LEAVE)
    assert [resources.delete(spec, timeout=BRIEFLY).errors for spec in (ALIGN, MAIN, spot())] == [()] * 3
    assert world.job_status(job) == "RUNNING"


def test_an_unset_version_that_stays_behind_is_said(world, provider):
    unset = spot(launchTemplate={"launchTemplateName": "one"})
    provider().put(unset, exists=True)
    assert provider().preview(unset, exists=True).warnings == ()
    world.ec2.create_launch_template_version(LaunchTemplateName="one", LaunchTemplateData={"KeyName": "k"})
    (warning,) = provider().preview(unset, exists=True).warnings
    assert "stays behind" in warning.cause and "latest_version" in warning.remedy


def test_a_template_that_the_same_run_creates_is_no_warning(provider):
    preview = provider().preview(spot("later"), exists=True)
    assert (preview.warnings, preview.errors) == ((), ())


def test_a_replacement_under_the_same_name_fails_at_the_old_ones_delete(world, provider):
    """As with `create_before_destroy`. The create must not fail: Terraform would delete what it made."""
    world.submit()
    old, new = replace(spot(), instance="old"), replace(spot("two"), instance="new")
    assert provider().put(new, exists=False, timeout=BRIEFLY).errors == ()
    assert "still has 1 running job" in provider().delete(old).errors[0].cause
    world.advance(3600)
    assert provider().delete(old).errors == () and world.members()[0] != "spot"


def test_a_job_on_a_revision_that_is_not_ours_or_not_active_holds_its_role(world, provider):
    world.submit()
    provider().put(
        replace(ALIGN, request=definition("busybox:2", container={"jobRoleArn": ROLE})), exists=True
    )
    world.batch.deregister_job_definition(jobDefinition="align:1")
    for _ in range(2):
        assert "align:1 is still needed" in provider().delete(ALIGN).errors[0].cause
    world.advance(3600)
    assert (provider().delete(ALIGN).errors, world.active()) == ((), [])


def test_an_environment_on_latest_may_be_on_any_version(world, provider):
    def publish(group):
        world.ec2.create_launch_template_version(
            LaunchTemplateName="one", LaunchTemplateData={"SecurityGroupIds": [group]}
        )

    floating = spot(launchTemplate={"launchTemplateName": "one", "version": "$Latest"})
    publish("sg-8")
    world.batch.update_compute_environment(
        computeEnvironment="spot",
        computeResources={"launchTemplate": {"launchTemplateName": "one", "version": "$Latest"}},
    )
    world.advance(10)
    world.submit()
    publish("sg-9")
    assert (
        "uses: security group sg-8"
        in provider().put(floating, exists=True, timeout=BRIEFLY).errors[0].details
    )


@pytest.fixture
def closing(world, provider):
    """A second environment of the queue. It is disabled, so AWS refuses to update the queue."""
    world.switch(disabled_member_blocks_queue_update=True)
    closing = ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "b", environment())
    provider().put(closing, exists=False)
    provider().put(ResourceSpec(Kind.JOB_QUEUE, "main", queue("spot", "b")), exists=True)
    provider().put(replace(closing, request=environment(state="DISABLED")), exists=True)
    return closing


def test_a_step_that_waiting_cannot_unblock_says_what_does(provider, closing):
    """The old environment's template is at stake, so the step does not give way."""
    (error,) = provider().put(spot("two", allocationStrategy="BEST_FIT"), exists=True, timeout=BRIEFLY).errors
    assert ("Enable or repair b" in error.remedy, "when the work has ended" in error.remedy) == (True, False)
    provider().put(closing, exists=True)
    assert provider().put(spot("two", allocationStrategy="BEST_FIT"), exists=True).errors == ()


def test_an_environment_gives_way_to_the_queue_s_step_that_would_unblock_it(world, provider, closing):
    replacing = spot(allocationStrategy="BEST_FIT")
    outcome = provider().put(replacing, exists=True, timeout=BRIEFLY)
    assert (outcome.errors, "take it off the queue" in str(outcome.warnings)) == ((), True)
    assert provider().put(MAIN, exists=True).errors == ()
    assert world.members()[0] == outcome.state.attributes["arn"].rpartition("/")[2] != "spot"
