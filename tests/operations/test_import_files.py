"""Imports from a Terraform state and a Pulumi export of one small stack."""

import json
import shlex

import pytest

from batchwright import BatchwrightError
from tests.operations.support import (
    ARN,
    MIME,
    TEAM,
    assert_adopts_with_tags_alone,
    chain,
    encoded,
    imported,
    make_environment,
    make_machine,
    make_queue,
    make_template,
    notes,
    parsed,
    register,
)
from tests.world import ENGINE, ROLE, definition, environment, submit_task

TASK = submit_task(ARN + "job-definition/align:1", ARN + "job-queue/main")
TOKEN = "hunter2-token"
CONTAINER = definition(container={"environment": [{"name": "TICKET", "value": TOKEN}]})["containerProperties"]
TEMPLATE_DATA = {
    "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 100, "Encrypted": False}}],
    "NetworkInterfaces": [{"DeviceIndex": 0, "Groups": ["sg-1"]}],
    "TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "role", "Value": "worker"}]}],
    "Monitoring": {"Enabled": True},
}
PULUMI_NAMES = {
    "instance_type": "instanceTypes",
    "compute_environment_order": "computeEnvironmentOrders",
    "share_distribution": "shareDistributions",
}
PULUMI_LISTS = (*PULUMI_NAMES, "block_device_mappings", "network_interfaces", "tag_specifications")
PULUMI_TYPES = {
    "aws_launch_template": "aws:ec2/launchTemplate:LaunchTemplate",
    "aws_batch_compute_environment": "aws:batch/computeEnvironment:ComputeEnvironment",
    "aws_batch_scheduling_policy": "aws:batch/schedulingPolicy:SchedulingPolicy",
    "aws_batch_job_queue": "aws:batch/jobQueue:JobQueue",
    "aws_batch_job_definition": "aws:batch/jobDefinition:JobDefinition",
    "aws_sfn_state_machine": "aws:sfn/stateMachine:StateMachine",
}


@pytest.fixture
def state(world):
    """Makes the stack, and returns the state that records it."""
    template = make_template(world, **TEMPLATE_DATA)
    make_environment(world, "spot", environment({"launchTemplateId": template, "version": "1"}))
    shares = {"shareDistribution": [{"shareIdentifier": "A", "weightFactor": 0.5}]}
    world.batch.create_scheduling_policy(name="fair", fairsharePolicy=shares, tags=TEAM)
    make_queue(world, "main", "spot", schedulingPolicyArn=ARN + "scheduling-policy/fair")
    for name in ("align", "report"):
        register(
            world, name, {"type": "container", "containerProperties": CONTAINER, "parameters": {"pin": "42"}}
        )
    make_machine(world, "nightly", TASK)
    register(world, "not-in-the-state")

    def instance(name, arn, key=None, **attributes):
        values = {"name": name, "arn": arn, "id": arn, "tags": None, "tags_all": TEAM, **attributes}
        return {"attributes": values, **({"index_key": key} if key is not None else {})}

    def resource(kind, *instances, **fields):
        return {"mode": "managed", "type": kind, "name": "this", "instances": list(instances), **fields}

    def job(name, key):
        arn, properties = f"{ARN}job-definition/{name}:1", json.dumps(CONTAINER)
        fields = {"type": "container", "revision": 1, "scheduling_priority": 0, "parameters": {"pin": "42"}}
        return instance(name, arn, key, container_properties=properties, timeout=[], **fields)

    worker = {
        "user_data": encoded(MIME),
        "latest_version": 1,
        "default_version": 1,
        "image_id": "",
        "disable_api_stop": False,
        "block_device_mappings": [
            {"device_name": "/dev/xvda", "ebs": [{"volume_size": 100, "encrypted": "false", "iops": 0}]}
        ],
        "network_interfaces": [{"device_index": 0, "security_groups": ["sg-1"], "ipv4_address_count": 0}],
        "tag_specifications": [{"resource_type": "instance", "tags": {"role": "worker"}}],
        "monitoring": [{"enabled": True}],
    }
    compute = {
        "type": "EC2",
        "allocation_strategy": "BEST_FIT_PROGRESSIVE",
        "max_vcpus": 64,
        "desired_vcpus": 4,
        "instance_type": ["m6i"],
        "instance_role": "ecsInstanceRole",
        "subnets": ["subnet-1"],
        "security_group_ids": ["sg-1"],
        "launch_template": [{"launch_template_id": template, "launch_template_name": "", "version": "1"}],
    }
    main = {
        "priority": 1,
        "state": "ENABLED",
        "scheduling_policy_arn": ARN + "scheduling-policy/fair",
        "compute_environment_order": [{"order": 1, "compute_environment": ARN + "compute-environment/spot"}],
    }
    nightly = {
        "role_arn": ROLE,
        "type": "STANDARD",
        "definition": json.dumps(chain(TASK)),
        "logging_configuration": [{"level": "OFF", "include_execution_data": False, "log_destination": ""}],
        "encryption_configuration": [{"type": "AWS_OWNED_KEY", "kms_data_key_reuse_period_seconds": 0}],
    }
    fair = [
        {"share_decay_seconds": 0, "share_distribution": [{"share_identifier": "A", "weight_factor": 0.5}]}
    ]
    template_arn = f"arn:aws:ec2:us-east-1:123456789012:launch-template/{template}"
    spot = instance("spot", ARN + "compute-environment/spot", 0, type="MANAGED", compute_resources=[compute])
    resources = [
        resource("aws_launch_template", instance("worker", template_arn, **worker)),
        resource("aws_batch_compute_environment", spot, module='module.batch["a.b]"].module.fleet[0]'),
        resource(
            "aws_batch_scheduling_policy",
            instance("fair", ARN + "scheduling-policy/fair", fair_share_policy=fair),
        ),
        resource("aws_batch_job_queue", instance("main", ARN + "job-queue/main", **main)),
        resource(
            "aws_batch_job_definition", job("align", 'it\'s "a"'), job("report", "b"), module="module.jobs"
        ),
        resource("aws_sfn_state_machine", instance("nightly", world.machine_arn(), **nightly)),
        resource("aws_batch_job_definition", job("not-in-the-state", None), mode="data"),
    ]
    return {"version": 4, "terraform_version": "1.11.4", "resources": resources}


def camel(value, key=""):
    if isinstance(value, list):
        items = [camel(item) for item in value]
        return items[0] if items and isinstance(items[0], dict) and key not in PULUMI_LISTS else items
    if not isinstance(value, dict):
        return value
    names = {
        k: PULUMI_NAMES.get(k) or k.split("_")[0] + "".join(map(str.capitalize, k.split("_")[1:]))
        for k in value
    }
    return {names[name]: camel(item, name) for name, item in value.items() if item != []}


def as_export(state):
    resources = [
        {
            "urn": f"urn:pulumi:dev::app::{resource['type']}::{instance['attributes']['name']} $(x)",
            "type": PULUMI_TYPES[resource["type"]],
            "id": instance["attributes"]["id"],
            "external": resource["mode"] == "data",
            "outputs": camel(instance["attributes"]),
        }
        for resource in state["resources"]
        for instance in resource["instances"]
    ]
    return {"version": 3, "deployment": {"resources": resources}}


def source(world, document):
    path = world.file.parent / "source.json"
    path.write_text(json.dumps(document))
    return {"pulumi" if "deployment" in document else "terraform": path}


def align(state):
    return state["resources"][4]["instances"][0]


def mark(instance, *paths):
    instance["sensitive_attributes"] = [
        [{"type": "get_attr", "value": step} for step in path] for path in paths
    ]


@pytest.mark.parametrize("dialect", [dict, as_export])
def test_the_recorded_attributes_give_the_same_stack_as_the_account(world, state, dialect):
    before = len(world.sandbox.calls)
    offline = imported(world, **source(world, dialect(state)), offline=True)
    assert len(world.sandbox.calls) == before
    assert "Written from the recorded attributes" in notes(offline)
    online = imported(world, **source(world, dialect(state)))
    assert online.notes == ()
    assert parsed(offline) == parsed(online)
    assert list(parsed(online)["jobDefinitions"]) == ["align", "report"]
    assert_adopts_with_tags_alone(world, 7)


def test_removed_blocks_have_no_instance_keys(world, state):
    result = imported(world, **source(world, state))
    assert [line.split(" = ")[1] for line in result.handover.splitlines() if "from = " in line] == [
        "aws_launch_template.this",
        "module.batch.module.fleet.aws_batch_compute_environment.this",
        "aws_batch_scheduling_policy.this",
        "aws_batch_job_queue.this",
        "module.jobs.aws_batch_job_definition.this",
        "aws_sfn_state_machine.this",
    ]
    assert result.handover.count("lifecycle { destroy = false }") == 6
    assert "#   from = aws_batch_job_queue.this\n" in result.text


def test_one_instance_of_several_gets_no_block_which_would_forget_them_all(world, state):
    result = imported(world, "aws_sfn_state_machine.this", **source(world, state))
    assert "jobDefinitions.report" not in result.addresses
    assert "from = module.jobs" not in result.handover
    (command,) = [line.partition(": ")[2] for line in result.handover.splitlines() if "state rm" in line]
    assert shlex.split(command)[-1] == 'module.jobs.aws_batch_job_definition.this["it\'s \\"a\\""]'
    assert len(imported(world, "module.jobs", **source(world, state)).addresses) == 2


def test_pulumi_forgets_dependants_first(world, state):
    export = as_export(state)
    commands = [
        shlex.split(line, comments=True)
        for line in imported(world, **source(world, export)).handover.splitlines()
    ]
    urns = [resource["urn"] for resource in export["deployment"]["resources"] if not resource["external"]]
    assert list(filter(None, commands)) == [["pulumi", "state", "delete", "--yes", urn] for urn in urns[::-1]]


def test_aws_is_preferred_and_what_it_lacks_comes_from_the_state(world, state):
    register(world, "align", definition("busybox:2"))
    world.batch.deregister_job_definition(jobDefinition="report:1")
    result = imported(world, **source(world, state))
    assert parsed(result)["jobDefinitions"]["align"]["containerProperties"]["image"] == "busybox:2"
    assert "recorded revision is 1" in notes(result, "jobDefinitions.align")
    assert "not in AWS" in notes(result, "jobDefinitions.report")
    assert world.writes_of(lambda: world.apply(adopt=True)).count("RegisterJobDefinition") == 1


def test_what_cannot_be_read_comes_from_the_state(world, state):
    world.sandbox.deny("ec2:*", caller=ENGINE)
    assert "ec2:DescribeLaunchTemplates was denied" in notes(
        imported(world, **source(world, state)), "launchTemplates.worker"
    )
    world.sandbox.deny("*", caller=ENGINE)
    assert "recorded attributes" in notes(imported(world, **source(world, state)), "")
    world.sandbox.allow_all()
    assert_adopts_with_tags_alone(world, 7)


def test_namesakes_in_another_account_are_not_read_or_adopted(world, state):
    register(world, "align", definition("busybox:2"))
    result = imported(world, **source(world, json.loads(json.dumps(state).replace("123456789012", "9" * 12))))
    assert "these credentials are for account 123456789012" in notes(result)
    assert "busybox:2" not in result.text
    with pytest.raises(BatchwrightError, match="allowedAccounts"):
        world.apply(adopt=True)


def test_a_state_of_two_regions_needs_one_chosen(world, state):
    align(state)["attributes"]["arn"] = ARN.replace("us-east-1", "eu-west-1") + "job-definition/align:1"
    with pytest.raises(BatchwrightError, match="--region"):
        imported(world, **source(world, state))
    result = world.deployment(region="eu-west-1").import_stack("s", **source(world, state), offline=True)
    assert (result.addresses, parsed(result)["region"]) == (("jobDefinitions.align",), "eu-west-1")


def test_an_environment_whose_create_failed_on_plain_user_data_is_repaired_as_the_note_says(world, state):
    make_template(world, "plain", "#!/bin/bash\n")
    make_environment(world, "broken", environment({"launchTemplateName": "plain", "version": "1"}))
    for index, name in enumerate(("plain", "broken")):
        instances = state["resources"][index]["instances"]
        attributes = {**instances[0]["attributes"], "name": name, "arn": None}
        instances.append({"index_key": 1, "status": "tainted", "attributes": attributes})
    result = imported(world, **source(world, state))
    assert "--replace launchTemplates.plain" in notes(result)
    assert "would replace it" in notes(result, "computeEnvironments.broken")
    world.apply(adopt=True, replace=["launchTemplates.plain"], wait=600)
    assert [item["status"] for item in world.environments().values()] == ["VALID", "VALID"]
    world.assert_converged()


def test_a_state_in_s3(world, state):
    world.s3.create_bucket(Bucket="states")
    world.s3.put_object(Bucket="states", Key="batch.tfstate", Body=json.dumps(state).encode())
    assert len(imported(world, terraform="s3://states/batch.tfstate").addresses) == 7


@pytest.mark.parametrize("offline", [False, True])
def test_sensitive_attributes_become_lookups(world, state, offline):
    for instance in state["resources"][4]["instances"]:
        mark(instance, ["container_properties"], ["parameters", "pin"], ["timeout"])
    mark(state["resources"][0]["instances"][0], ["user_data"])
    result = imported(world, **source(world, state), offline=offline)
    for secret in (TOKEN, "42", "echo", encoded(MIME)):
        assert secret not in repr(result)
    values = {"launchTemplates/worker/LaunchTemplateData/UserData": MIME}
    for name in ("align", "report"):
        values[f"jobDefinitions/{name}/containerProperties"] = json.dumps(CONTAINER)
        values[f"jobDefinitions/{name}/parameters/pin"] = "42"
    for name, value in values.items():
        assert f"SecureString parameter /batchwright/moved/{name}," in notes(result)
        world.ssm.put_parameter(Name=f"/batchwright/moved/{name}", Value=value, Type="SecureString")
    assert_adopts_with_tags_alone(world, 7)


def test_a_secret_stays_hidden_when_another_attribute_cannot_be_read(world, state):
    worker = state["resources"][0]["instances"][0]
    mark(worker, ["user_data"])
    worker["attributes"]["instance_initiated_shutdown_behavior"] = "hibernate"
    result = imported(world, **source(world, state))
    assert "launchTemplates.worker" in result.addresses
    assert "echo" not in result.text


def test_a_secret_of_another_resource_is_hidden_wherever_it_is(world, state):
    state["outputs"] = {"token": {"value": TOKEN, "sensitive": True}}
    result = imported(world, **source(world, state))
    assert TOKEN not in repr(result)
    assert "busybox:1" in result.text


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("shown", [False, True])
def test_pulumi_secrets_stay_hidden_even_when_aws_shows_them(world, state, offline, shown):
    export = as_export(state)
    for resource in export["deployment"]["resources"]:
        for key in {"containerProperties", "tagsAll"} & resource["outputs"].keys():
            body = {"plaintext": json.dumps(resource["outputs"][key])} if shown else {"ciphertext": "AAAA"}
            resource["outputs"][key] = {
                "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270",
                **body,
            }
    result = imported(world, **source(world, export), offline=offline)
    assert TOKEN not in repr(result)
    assert "genomics" not in repr(result)
    assert "Correct this" not in notes(result)
    assert len(result.addresses) == 7


def test_unreadable_attributes_leave_that_resource_out(world, state):
    align(state)["attributes"]["container_properties"] = "{broken"
    state["resources"][0]["instances"][0]["attributes"]["new_thing"] = "x"
    result = imported(world, **source(world, state), offline=True)
    assert "cannot be read" in notes(result, "jobDefinitions.align")
    assert "new_thing is not known" in notes(result)
    assert "from = module.jobs" not in result.handover


@pytest.mark.parametrize("junk", [None, 7, True, "x", ["x"], [None], {"a": [1]}, [{"order": "x"}]])
def test_no_damaged_attribute_gives_a_traceback(world, state, junk):
    for resource in state["resources"][:6]:
        attributes = resource["instances"][0]["attributes"]
        for key, value in list(attributes.items()):
            attributes[key] = junk
            try:
                outcome = world.deployment().import_stack("s", **source(world, state), offline=True).addresses
            except BatchwrightError as error:
                outcome = error.problems
            assert outcome
            attributes[key] = value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"planned_values": {}}', "plan, not a state"),
        ('{"version": 4, "resources": []}', "manages no Batch resource"),
    ],
)
def test_a_wrong_file(world, cli, text, message):
    (world.file.parent / "x.json").write_text(text)
    ran = cli("import", "--stack", "s", "--from-terraform", "x.json")
    assert (ran.status, ran.out) == (1, "")
    assert message in ran.err
