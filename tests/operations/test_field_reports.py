"""Faults that people have reported of other tools with AWS Batch, a test for each kind."""

import base64
from fnmatch import fnmatchcase

import pytest

from batchwright import BatchwrightError, Overrides
from tests.operations import support
from tests.operations.support import ARN, FLAVOURS
from tests.operations.test_verify import make_role
from tests.world import (
    AT_ONCE,
    CUSTOM_SERVICE_ROLE,
    ENGINE,
    ROLE,
    definition,
    environment,
    fargate,
    pipeline,
    queue,
    template,
)

REGISTER = "RegisterJobDefinition"


def only(align, **top):
    return {"stack": "s", "jobDefinitions": {"align": align}, **top}


def fleet(spot, **top):
    return {
        **only(definition()),
        "computeEnvironments": {"spot": spot},
        "jobQueues": {"main": queue("spot")},
        **top,
    }


def on_fargate(memory="2048", **container):
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": memory}]
    fields = {"executionRoleArn": ROLE, "resourceRequirements": sizes, **container}
    return definition(container=fields, platformCapabilities=["FARGATE"])


def applying(world, stack=None, **options):
    return world.writes_of(lambda: world.apply(stack, **options))


def warnings(world, stack):
    return " ".join(map(str, world.plan(stack).warnings))


def serving(world):
    (name,) = world.members()
    return world.environments()[name]


# Revision pile-up and throttling


def test_pruning_a_pile_of_revisions_survives_throttling(world):
    world.apply(only(definition("busybox:0")))
    for number in range(1, 40):
        support.register(world, "align", definition(f"busybox:{number}"), {"batchwright:stack": "s"})
    world.sandbox.limit_rate(2)
    world.apply(only(definition("busybox:new"), retention=AT_ONCE))
    assert any(call.error == "TooManyRequestsException" for call in world.sandbox.calls)
    world.sandbox.limit_rate(None)
    assert world.active() == [41]


def test_running_a_job_registers_nothing(world):
    world.apply(fleet(environment()))
    overrides = Overrides(command=["echo", "hi"], memory=1024)
    assert world.writes_of(lambda: world.deployment().run("align", overrides)) == ["SubmitJob"]


def test_a_revision_that_someone_else_registered_is_never_deregistered(world):
    support.register(world, "snakejob")
    world.apply(only(definition(), retention=AT_ONCE))
    support.register(world, "align", definition("theirs:1"))
    world.apply(only(definition("busybox:2"), retention=AT_ONCE))
    assert (world.active(), world.active("snakejob")) == ([2, 3], [1])


def test_a_crowded_account_is_asked_by_name(world):
    world.apply(only(definition()))
    for number in range(2000):
        world.sandbox.call("batch", REGISTER, {"jobDefinitionName": f"other{number % 7}", **definition()})
    before = len(world.sandbox.calls)
    assert world.plan().changes == ()
    reads = [call for call in world.sandbox.calls[before:] if call.operation == "DescribeJobDefinitions"]
    assert len(reads) < 10  # the whole account is 21 pages
    assert reads[-1].params["jobDefinitionName"] == "align"


def test_a_restart_with_nothing_changed_registers_nothing(world):
    assert [applying(world, only(definition())) for _ in range(3)] == [[REGISTER], [], []]


def test_a_batch_task_without_retry_is_warned_of(world):
    stack = pipeline()
    assert "has no Retry" in warnings(world, stack)
    stack["stateMachines"]["nightly"]["definition"]["States"]["Second"]["Retry"] = [
        {"ErrorEquals": ["States.ALL"]}
    ]
    assert "has no Retry" not in warnings(world, stack)


# Phantom differences


def test_a_blank_variable_is_warned_of_and_is_no_difference(world):
    stack = only(definition(container={"environment": [{"name": "BLANK", "value": ""}]}))
    assert "BLANK" in warnings(world, stack)
    world.apply()
    world.assert_converged()


def test_fargates_defaults_are_no_difference(world):
    world.apply(only(on_fargate()))
    assert "fargatePlatformConfiguration" in world.revisions()[1]["containerProperties"]
    world.assert_converged()


def test_an_environments_name_and_arn_are_the_same_thing(world):
    support.make_environment(world, "outside", fargate())
    spellings = ("outside", "outside", ARN + "compute-environment/outside")
    writes = [applying(world, {"stack": "s", "jobQueues": {"main": queue(name)}}) for name in spellings]
    assert writes == [["CreateJobQueue"], [], []]


def test_desired_vcpus_are_left_to_batch(world):
    world.apply(fleet(environment()))
    world.sandbox.move_desired_vcpus("spot", 10)
    world.assert_converged()
    world.apply(fleet(environment(resources={"maxvCpus": 128})))
    assert world.sandbox.writes(ENGINE)[-1].params["computeResources"] == {"maxvCpus": 128}
    assert serving(world)["computeResources"]["desiredvCpus"] == 10


# Input that is dropped, crashes, or is refused late


def test_a_field_is_sent_or_refused_and_never_dropped(world):
    with pytest.raises(BatchwrightError, match="unknown key 'quantumStorage'"):
        world.apply(only(on_fargate(quantumStorage={"sizeInGiB": 50})))
    assert world.sandbox.writes(ENGINE) == []
    world.apply(only(on_fargate(ephemeralStorage={"sizeInGiB": 50})))
    assert world.revisions()[1]["containerProperties"]["ephemeralStorage"] == {"sizeInGiB": 50}


def test_an_empty_block_equals_an_absent_one(world):
    spellings = ({"retryStrategy": {}}, {"retryStrategy": {}}, {"timeout": {}}, {"retryStrategy": None}, {})
    assert [op for fields in spellings for op in applying(world, only(definition(**fields)))] == [REGISTER]


def test_whole_numbers_are_sent_without_a_fraction(world):
    sizes = [{"type": "VCPU", "value": "1.0"}, {"type": "MEMORY", "value": 512.0}]
    world.apply(only(definition(container={"resourceRequirements": sizes})))
    held = world.revisions()[1]["containerProperties"]["resourceRequirements"]
    assert {item["value"] for item in held} == {"1", "512"}
    world.assert_converged()


def test_an_impossible_fargate_size_is_refused_offline_with_the_nearest(world):
    with pytest.raises(BatchwrightError, match="nearest valid value is 4096"):
        world.deployment(only(on_fargate("4000"))).validate()
    assert world.sandbox.calls == []


def test_a_size_override_is_never_ignored_for_its_style(world):
    world.apply(fleet(environment(), jobDefinitions={"align": definition(), "legacy": FLAVOURS["legacy"]}))
    jobs = [world.deployment().run(name, Overrides(memory=999)).id for name in ("align", "legacy")]
    modern, legacy = (world.batch.describe_jobs(jobs=[job])["jobs"][0]["container"] for job in jobs)
    assert {"type": "MEMORY", "value": "999"} in modern["resourceRequirements"]
    assert legacy["memory"] == 999


def test_mixing_the_two_styles_of_size_is_pointed_out(world):
    gpu = {"resourceRequirements": [{"type": "VCPU", "value": "1"}], "memory": 512}
    assert "resourceRequirements" in warnings(world, only(definition(container=gpu)))


def test_plain_user_data_is_wrapped_so_the_environment_is_valid(world):
    world.apply(pipeline())
    (version,) = world.ec2.describe_launch_template_versions(LaunchTemplateName="worker")[
        "LaunchTemplateVersions"
    ]
    assert base64.b64decode(version["LaunchTemplateData"]["UserData"]).startswith(b"MIME-Version: 1.0")
    assert serving(world)["status"] == "VALID"


# Replacement that a queue or a fixed name blocks


def best_fit(instance_type):
    return fleet(environment(strategy="BEST_FIT", resources={"instanceTypes": [instance_type]}))


def test_an_environment_is_replaced_under_its_queue(world):
    world.apply(best_fit("m6i"))
    job = world.submit(120)
    writes = applying(world, best_fit("c6i"), wait=600)
    order = [
        writes.index(name)
        for name in ("CreateComputeEnvironment", "UpdateJobQueue", "DeleteComputeEnvironment")
    ]
    assert order == sorted(order)
    assert [
        c for c in world.sandbox.writes() if c.operation == "DeleteJobQueue" and "/main" in str(c.params)
    ] == []
    assert world.job_status(job) == "SUCCEEDED"
    assert list(world.environments()) == world.members()


def test_a_delete_that_still_sees_the_queue_is_tried_again(make_world):
    world = make_world(relationship_lingers_seconds=45)
    world.apply(best_fit("m6i"))
    assert applying(world, best_fit("c6i"), wait=600).count("DeleteComputeEnvironment") > 1
    assert "spot" not in world.environments()


def test_a_replacement_has_the_readable_name_and_a_suffix(world):
    for instance_type in ("m6i", "c6i", "r6i"):
        world.apply(best_fit(instance_type), wait=600)
    assert [fnmatchcase(name, "spot-??????") for name in world.environments()] == [True]
    world.assert_converged()


def test_a_queue_is_retagged_in_place_and_drained_before_a_rename_deletes_it(world):
    world.apply(fleet(environment()))
    job = world.submit(600)
    assert applying(world, fleet(environment(), jobQueues={"main": queue("spot", tags={"a": "b"})})) == [
        "TagResource"
    ]
    world.apply(fleet(environment(), jobQueues={"renamed": queue("spot")}))
    assert (set(world.queues()), world.job_status(job)) == ({"main", "renamed"}, "RUNNING")
    world.advance(2 * 86400)
    assert world.job_status(job) == "SUCCEEDED"
    world.advance(6 * 86400)
    world.prune()
    world.advance(5)
    assert set(world.queues()) == {"renamed"}


# Dependants with the wrong revision or form of ARN


def test_outputs_and_dependants_have_the_new_revision_in_the_same_run(world):
    world.apply(pipeline())
    assert world.apply(pipeline("busybox:2")).outputs == {"align": ARN + "job-definition/align:2"}
    assert "job-definition/align:2" in world.machine_text()


def test_both_forms_of_the_arn_can_be_output(world):
    outputs = {name: f"${{{{ jobDefinitions.align.{name} }}}}" for name in ("arn", "arnPrefix", "revision")}
    bare = ARN + "job-definition/align"
    assert world.apply(only(definition(), outputs=outputs)).outputs == {
        "arn": f"{bare}:1",
        "arnPrefix": bare,
        "revision": 1,
    }


def test_a_grant_to_submit_can_cover_every_revision(world):
    stack = only(definition(), outputs={"grant": "${{ jobDefinitions.align.arnPrefix }}:*"})
    output = world.apply(stack).outputs["grant"]
    (submit,) = [s for s in world.deployment().iam_policy("run")["Statement"] if s["Sid"] == "Submit"]
    world.apply(only(definition("busybox:2")))
    for revision in world.revisions().values():
        assert fnmatchcase(revision["jobDefinitionArn"], output)
        assert any(fnmatchcase(revision["jobDefinitionArn"], pattern) for pattern in submit["Resource"])


# A launch template or AMI change that never takes effect


@pytest.mark.parametrize("version", [{}, {"version": "$Default"}, {"version": "$Latest"}])
def test_a_template_change_reaches_the_environment_as_a_number(world, version):
    spot = environment({"launchTemplateName": "worker", **version})
    for text in ("one", "two"):
        world.apply(fleet(spot, launchTemplates={"worker": template(text)}))
    assert serving(world)["computeResources"]["launchTemplate"]["version"] == "2"


def test_an_ami_in_a_parameter_shows_as_a_change_when_it_moves(world):
    images = [{"imageType": "ECS_AL2023", "imageIdOverride": "${{ ssm./ami }}"}]
    world.ssm.put_parameter(Name="/ami", Value="ami-1", Type="String")
    world.apply(fleet(environment(resources={"ec2Configuration": images})))
    world.ssm.put_parameter(Name="/ami", Value="ami-2", Type="String", Overwrite=True)
    (change,) = world.plan().changes
    assert [(item.before, item.after) for item in change.differences] == [("ami-1", "ami-2")]
    world.apply()
    assert serving(world)["computeResources"]["ec2Configuration"][0]["imageIdOverride"] == "ami-2"


# Tags


def test_every_revision_is_registered_with_its_tags(world):
    for word in ("one", "two"):
        stack = only(definition(container={"command": [word]}, tags={"cost": "a"}), tags={"team": "b"})
        assert applying(world, stack) == [REGISTER]
    assert [(item["tags"]["cost"], item["tags"]["team"]) for item in world.revisions().values()] == [
        ("a", "b")
    ] * 2


def test_an_environment_is_retagged_in_place(world):
    world.apply(fleet(environment(strategy="BEST_FIT", tags={"cost": "a"})))
    assert applying(world, fleet(environment(strategy="BEST_FIT", tags={"cost": "b"}))) == ["TagResource"]
    assert world.environments()["spot"]["tags"]["cost"] == "b"


# Update or replace


@pytest.mark.parametrize(
    "change",
    [
        {"instanceTypes": ["c6i"]},
        {"ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": "ami-2"}]},
    ],
)
def test_a_price_capacity_optimized_environment_is_updated_in_place(world, change):
    def spot(**resources):
        return fleet(
            environment(strategy="SPOT_PRICE_CAPACITY_OPTIMIZED", resources={"type": "SPOT", **resources})
        )

    world.apply(spot())
    assert "UpdateComputeEnvironment" in applying(world, spot(**change))
    assert list(world.environments()) == world.members() == ["spot"]
    world.assert_converged()


@pytest.mark.parametrize(
    "changed",
    [
        environment(resources={"subnets": ["subnet-1", "subnet-2"]}, serviceRole=CUSTOM_SERVICE_ROLE),
        environment(),
    ],
)
def test_what_a_custom_service_role_forbids_is_planned_as_a_replacement(world, changed):
    world.apply(fleet(environment(serviceRole=CUSTOM_SERVICE_ROLE)))
    (change,) = world.plan(fleet(changed)).changes
    assert change.action == "replace"
    assert "role" in change.reasons[0]
    world.apply(wait=600)
    assert "spot" not in world.environments()
    world.assert_converged()


# INVALID environments


def test_an_invalid_environment_fails_the_apply_with_its_reason_and_has_a_way_out(world):
    world.sandbox.invalidate_next_environment("CLIENT_ERROR - Not authorized to perform sts:AssumeRole")
    result = world.try_apply(fleet(environment(serviceRole=CUSTOM_SERVICE_ROLE + "Typo")))
    assert "Not authorized to perform sts:AssumeRole" in str(result.failures[0])
    world.apply(fleet(environment(serviceRole=CUSTOM_SERVICE_ROLE)), wait=600)
    assert [item["status"] for item in world.environments().values()] == ["VALID"]
    assert world.deployment().destroy().ok
    assert world.environments() == {}


@pytest.mark.parametrize(
    "given", ["AWSServiceRoleForBatch", "arn:aws:iam::123456789012:role/AWSServiceRoleForBatch"]
)
def test_the_service_linked_role_without_its_path_is_caught_before_creating(world, given):
    with pytest.raises(BatchwrightError, match=r"serviceRole|service-linked"):
        world.apply(fleet(environment(serviceRole=given)))
    assert world.sandbox.writes(ENGINE) == []


def test_any_other_role_without_its_path_fails_verify(world):
    arn = make_role(world, "BatchServiceRole", "batch", path="/service-role/")
    checks = world.deployment(fleet(environment(serviceRole="BatchServiceRole"))).verify().checks
    assert (checks[0].status, checks[0].reason) == ("failed", f"its ARN is {arn}; give that, with its path")


# Import


def test_an_imported_queue_is_valid_and_has_an_empty_plan(world):
    support.make_environment(world, "spot", environment())
    support.make_queue(world, "main", "spot")
    support.imported(world, "jobQueues.main")
    support.assert_adopts_with_tags_alone(world, 2)


# A revision that is deregistered while it is still needed


@pytest.mark.parametrize(("keep", "active"), [(2, [3, 4]), ("all", [1, 2, 3, 4])])
def test_the_newest_revisions_stay_for_callers_that_lag(world, keep, active):
    for number in range(4):
        world.apply(only(definition(f"app:0.0.{number}"), retention={"keep": keep, "grace": "0s"}))
    assert world.active() == active


def test_a_running_execution_keeps_the_revision_that_it_will_submit(world):
    world.apply(pipeline(retention=AT_ONCE))
    execution = world.start()
    world.apply(pipeline("busybox:2", retention=AT_ONCE))
    assert world.active() == [1, 2]
    assert "align:2" in world.machine_text()
    world.advance(700)
    assert world.execution_status(execution) == "SUCCEEDED"
    world.prune()
    assert world.active() == [2]
