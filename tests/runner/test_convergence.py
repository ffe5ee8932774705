"""No phantom change (P5), and recovery from changes made by hand (P6)."""

from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.world import AT_ONCE, ENGINE, ROLE, definition, environment, fargate, pipeline, queue, template

FARGATE_SIZES = [{"type": "VCPU", "value": "0.25"}, {"type": "MEMORY", "value": "512"}]
FARGATE = {"resourceRequirements": FARGATE_SIZES, "executionRoleArn": ROLE}
A, B, EMPTY = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "C", "value": ""}
GPU = [{"type": "GPU", "value": 1}, {"type": "MEMORY", "value": 16000}, {"type": "VCPU", "value": "4.0"}]
NODE = definition()["containerProperties"]
POD = {
    "containers": [{"name": "main", "image": "a", "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}]
}

# Each row is one meaning, in several spellings.
SPELLINGS = {
    "empty blocks": [
        definition(),
        definition(retryStrategy=None, timeout=None),
        definition(retryStrategy={}, timeout={}),
    ],
    "defaults": [
        definition(),
        definition(propagateTags=False, platformCapabilities=["EC2"], retryStrategy={"attempts": 1}),
    ],
    "gpu": [definition(container={"resourceRequirements": sizes}) for sizes in (GPU, GPU[::-1])],
    "environment": [
        definition(container={"environment": values}) for values in ([A, B, EMPTY], [B, A], [EMPTY, A, B])
    ],
    "fargate": [
        definition(container=FARGATE | extra, platformCapabilities=["FARGATE"])
        for extra in (
            {},
            {"fargatePlatformConfiguration": {"platformVersion": "LATEST"}},
            {
                "networkConfiguration": {"assignPublicIp": "DISABLED"},
                "runtimePlatform": {"cpuArchitecture": "X86_64"},
            },
        )
    ],
    "exit rules": [
        definition(retryStrategy={"attempts": 3, "evaluateOnExit": [{"onExitCode": 1, "action": action}]})
        for action in ("RETRY", "retry")
    ],
    "ecs": [
        {"ecsProperties": {"taskProperties": [{"containers": [{**NODE, "name": "main", **extra}]}]}}
        for extra in ({}, {"essential": True, "environment": []})
    ],
    "eks": [
        {"eksProperties": {"podProperties": POD | extra}}
        for extra in ({}, {"hostNetwork": True, "volumes": []})
    ],
    "multi-node": [
        {
            "nodeProperties": {
                "numNodes": 2,
                "mainNode": 0,
                "nodeRangeProperties": [{"targetNodes": "0:", "container": NODE}],
            }
        }
    ],
}
SECTIONS = [
    "launchTemplates",
    "computeEnvironments",
    "schedulingPolicies",
    "jobQueues",
    "jobDefinitions",
    "stateMachines",
]
EKS = {"eksClusterArn": "arn:aws:eks:us-east-1:123456789012:cluster/c", "kubernetesNamespace": "batch"}
ENVIRONMENTS = {
    "ec2": environment(strategy=None, resources={"minvCpus": None, "subnets": ["subnet-2", "subnet-1"]}),
    "spot": environment(
        strategy="SPOT_PRICE_CAPACITY_OPTIMIZED", resources={"type": "SPOT", "bidPercentage": 50}
    ),
    "fargate": fargate(),
    "eks": environment(eksConfiguration=EKS),
    "unmanaged": {"type": "UNMANAGED", "unmanagedvCpus": 8, "serviceRole": ROLE},
    "role by name": environment(serviceRole="BatchServiceRole"),
    "disabled": environment(state="DISABLED"),
}


@pytest.mark.parametrize("reads_back", [True, False])
@pytest.mark.parametrize("spellings", SPELLINGS.values(), ids=SPELLINGS)
def test_no_spelling_of_a_definition_makes_a_second_write(make_world, spellings, reads_back):
    world = make_world(empty_blocks_read_back=reads_back)
    for spelling in [*spellings, *spellings]:
        world.apply({"stack": "s", "jobDefinitions": {"align": spelling}})
    assert [call.operation for call in world.sandbox.writes(ENGINE)] == ["RegisterJobDefinition"]


@pytest.mark.parametrize("request_", ENVIRONMENTS.values(), ids=ENVIRONMENTS)
def test_every_flavour_of_environment_converges(world, request_):
    world.apply({"stack": "s", "computeEnvironments": {"ce": request_}, "jobQueues": {"main": queue("ce")}})
    assert world.environments()["ce"]["state"] == request_.get("state", "ENABLED")
    world.assert_converged()


def test_desired_vcpus_is_aws_s_to_move(world):
    stack = {"stack": "s", "computeEnvironments": {"ce": environment(resources={"desiredvCpus": 0})}}
    world.apply(stack)
    world.sandbox.move_desired_vcpus("ce", 32)
    world.assert_converged()
    stack["computeEnvironments"]["ce"]["computeResources"]["maxvCpus"] = 128
    world.apply(stack)
    assert world.sandbox.writes(ENGINE)[-1].params["computeResources"] == {"maxvCpus": 128}


def test_lowering_max_vcpus_waits_for_aws_to_scale_in(world):
    world.apply({"stack": "s", "computeEnvironments": {"ce": environment()}})
    world.sandbox.move_desired_vcpus("ce", 32)
    result = world.apply(
        {"stack": "s", "computeEnvironments": {"ce": environment(resources={"maxvCpus": 8})}}
    )
    assert "runs 32 vCPUs" in result.pending[0].message
    world.sandbox.move_desired_vcpus("ce", 0)
    world.apply()
    assert world.environments()["ce"]["computeResources"]["maxvCpus"] == 8


@pytest.mark.parametrize("merges", [True, False])
@pytest.mark.parametrize("zeros", [True, False])
def test_fields_can_be_removed_from_a_policy_and_a_queue(make_world, merges, zeros):
    world = make_world(policy_update_merges=merges, unset_policy_fields_read_as_zero=zeros)
    limit = {
        "reason": "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY",
        "state": "RUNNABLE",
        "maxTimeSeconds": 600,
        "action": "CANCEL",
    }
    shares = {"shareDecaySeconds": 60, "shareDistribution": [{"shareIdentifier": "a", "weightFactor": 0.1}]}
    for policy, limits in ((shares, [limit]), ({}, None)):
        world.apply({
            "stack": "s",
            "computeEnvironments": {"ce": fargate()},
            "schedulingPolicies": {"fair": {"fairsharePolicy": policy}},
            "jobQueues": {"main": queue("ce", schedulingPolicyArn="fair", jobStateTimeLimitActions=limits)},
        })  # fmt: skip
        world.assert_converged()
    assert world.queues()["main"]["jobStateTimeLimitActions"] == []
    assert not any(world.sandbox.policies["fair"].body["fairsharePolicy"].values())


def test_optional_fields_can_be_removed_from_an_environment_in_place(world):
    extras = {
        "ec2KeyPair": "key",
        "tags": {"a": "b"},
        "ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": "ami-1"}],
    }
    stack = {"stack": "s", "launchTemplates": {"worker": template()}}
    world.apply(
        {
            **stack,
            "computeEnvironments": {"ce": environment({"launchTemplateName": "worker"}, resources=extras)},
        }
    )
    world.apply({**stack, "computeEnvironments": {"ce": environment()}})
    resources = world.environments()["ce"]["computeResources"]
    assert not any(resources.get(field) for field in ("ec2KeyPair", "tags", "launchTemplate"))
    assert resources["ec2Configuration"] == [{"imageType": "ECS_AL2023"}]
    world.assert_converged()


def test_a_queue_and_environment_deleted_by_hand_come_back(world):
    world.apply(pipeline())
    for change in (
        lambda: world.batch.update_job_queue(jobQueue="main", state="DISABLED"),
        lambda: world.batch.delete_job_queue(jobQueue="main"),
        lambda: world.batch.update_compute_environment(computeEnvironment="spot", state="DISABLED"),
        lambda: world.batch.delete_compute_environment(computeEnvironment="spot"),
    ):
        world.advance(3)
        change()
    world.apply()  # while the environment is still DELETING
    assert world.members() == ["spot"]
    assert world.job_status(world.submit()) == "RUNNING"
    world.assert_converged()


def test_the_current_revision_deregistered_by_hand_comes_back(world):
    world.apply(pipeline("a:1"))
    world.apply(pipeline("a:2"))
    world.batch.deregister_job_definition(jobDefinition="align:2")
    world.apply()
    assert world.revisions()[3]["containerProperties"]["image"] == "a:2"
    assert "align:3" in world.machine_text()


def test_a_template_deleted_by_hand_comes_back_and_reaches_the_environment(world):
    world.apply(pipeline())
    world.ec2.delete_launch_template(LaunchTemplateName="worker")
    world.apply()
    (serving,) = world.sandbox.environments.values()
    assert serving.usable
    assert serving.template_id == world.sandbox.templates["worker"].id
    world.assert_converged()


def test_what_leaves_the_file_goes_in_order_once_its_work_is_done(world):
    world.apply(pipeline(retention=AT_ONCE))
    job, execution = world.submit(900), world.start()
    result = world.apply({"stack": "pipeline", "retention": AT_ONCE})
    assert {note.address.partition(".")[0] for note in result.pending} >= {"jobQueues", "stateMachines"}
    assert world.queues()["main"]["state"] == world.environments()["spot"]["state"] == "ENABLED"
    assert world.plan().changes == ()
    world.advance(700)
    assert world.execution_status(execution) == "SUCCEEDED"
    world.advance(300)
    assert world.job_status(job) == "SUCCEEDED"
    deletions = [
        name for name in world.writes_of(world.prune) if name.startswith("De") and name != "DeleteTags"
    ]
    assert [name for name in deletions if name != "DeregisterJobDefinition"][:3] == [
        "DeleteStateMachine", "DeleteJobQueue", "DeleteComputeEnvironment",
    ]  # fmt: skip
    box = world.sandbox
    assert not (
        box.machines or box.queues or box.environments or box.templates or world.active() or box.casualties
    )


def test_what_returns_to_the_file_before_it_has_gone_stays(world):
    world.apply(pipeline())
    world.submit(), world.start()
    world.apply({"stack": "pipeline"})
    writes = world.writes_of(lambda: world.apply(pipeline()))
    assert set(writes) == {"UntagResource", "DeleteTags"}
    world.advance(30 * 86400)
    assert world.writes_of(world.prune) == []


def test_prune_never_starts_a_removal(world):
    world.apply(pipeline())
    world.advance(5)
    world.deployment({"stack": "pipeline"})
    assert world.writes_of(world.prune) == []


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize(
    ("owner", "adopt", "remedy"), [(None, False, "--adopt"), ("other", True, "the stack other")]
)
def test_a_namesake_that_is_not_ours_is_refused_and_untouched(world, section, owner, adopt, remedy):
    stack = pipeline(schedulingPolicies={"fair": {"fairsharePolicy": {}}})
    world.apply(stack)
    box = world.sandbox
    held = (box.templates, box.environments, box.policies, box.queues, box.revisions, box.machines)
    (thing,) = held[SECTIONS.index(section)].values()
    thing.tags = {"batchwright:stack": owner} if owner else {}
    before = len(box.writes(ENGINE))
    with pytest.raises(BatchwrightError, match=remedy) as refusal:
        world.try_apply({**stack, "tags": {"new": "tag"}}, adopt=adopt)
    assert section in refusal.value.problems[0].place
    assert len(box.writes(ENGINE)) == before


def test_a_machine_too_new_for_the_tagging_api_is_still_removed(make_world):
    world = make_world(tagging_lag_seconds=120)
    world.apply(pipeline())
    world.apply(pipeline(stateMachines={}), grace=timedelta())
    assert world.sandbox.machines == {}
