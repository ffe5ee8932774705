"""An account made with plain clients, and the steps of adopting it."""

import base64
import json

import yaml

from tests.world import ROLE, definition, environment, fargate, queue, submit_task

ARN = "arn:aws:batch:us-east-1:123456789012:"
TEAM = {"team": "genomics"}
TAGGING = {"TagResource", "CreateTags"}
MIME = (
    'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\n'
    "Content-Type: text/x-shellscript\n\n#!/bin/bash\nif true; then \n\techo ${HOME} ${{ x }}\nfi\n--B--\n"
)
SIZES = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "2048"}]
POD = {
    "containers": [
        {
            "name": "main",
            "image": "busybox:1",
            "command": ["sh", "-c"],
            "args": ["true"],
            "env": [{"name": "Z", "value": "1"}, {"name": "A", "value": "$(Z)"}],
            "resources": {"limits": {"cpu": "1", "memory": "512Mi"}},
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        }
    ],
    "volumes": [{"name": "scratch", "emptyDir": {}}],
}
FLAVOURS = {
    "align": definition(
        container={
            "environment": [{"name": "MODE", "value": "no"}, {"name": "ID", "value": "012345678909"}],
            "volumes": [{"name": "tmp", "host": {}}],
        },
        parameters={"attempts": "1", "release": "1.10"},
        retryStrategy={"attempts": 1, "evaluateOnExit": [{"onExitCode": "137", "action": "RETRY"}]},
    ),
    "legacy": {"type": "container", "containerProperties": {"image": "busybox:1", "vcpus": 1, "memory": 128}},
    "serverless": definition(
        container={"executionRoleArn": ROLE, "resourceRequirements": SIZES}, platformCapabilities=["FARGATE"]
    ),
    "sidecar": {
        "type": "container",
        "ecsProperties": {
            "taskProperties": [
                {
                    "containers": [
                        {"name": "work", "image": "busybox:1", "resourceRequirements": SIZES},
                        {
                            "name": "agent",
                            "image": "agent:1",
                            "essential": False,
                            "resourceRequirements": SIZES,
                        },
                    ]
                }
            ]
        },
    },
    "pod": {"type": "container", "eksProperties": {"podProperties": POD}},
    "mpi": {
        "type": "multinode",
        "nodeProperties": {
            "numNodes": 2,
            "mainNode": 0,
            "nodeRangeProperties": [{"targetNodes": "0:", "container": definition()["containerProperties"]}],
        },
    },
}
CLUSTER = {"eksClusterArn": "arn:aws:eks:us-east-1:123456789012:cluster/k8s", "kubernetesNamespace": "batch"}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def make_template(world, name="worker", text=MIME, tags=TEAM, **data):
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    return world.ec2.create_launch_template(
        LaunchTemplateName=name,
        LaunchTemplateData={"UserData": encoded(text), **data},
        TagSpecifications=[{"ResourceType": "launch-template", "Tags": pairs}],
    )["LaunchTemplate"]["LaunchTemplateId"]


def add_version(world, name="worker"):
    data = {"UserData": encoded(MIME.replace("true", "false"))}
    world.ec2.create_launch_template_version(LaunchTemplateName=name, LaunchTemplateData=data)


def make_environment(world, name, request):
    world.batch.create_compute_environment(computeEnvironmentName=name, tags=TEAM, **request)
    world.advance(2)


def make_queue(world, name, *environments, **fields):
    world.batch.create_job_queue(
        jobQueueName=name, state="ENABLED", tags=TEAM, **queue(*environments, **fields)
    )
    world.advance(2)


def register(world, name, request=None, tags=TEAM):
    world.batch.register_job_definition(jobDefinitionName=name, tags=tags, **(request or definition()))


def chain(*states):
    named = {f"S{index}": {**state, "Next": f"S{index + 1}"} for index, state in enumerate(states)}
    return {"StartAt": "S0", "States": {**named, f"S{len(states)}": {"Type": "Succeed"}}}


def make_machine(world, name, *states, **fields):
    tags = [{"key": key, "value": value} for key, value in TEAM.items()]
    document = json.dumps(chain(*states))
    world.stepfunctions.create_state_machine(
        name=name, roleArn=ROLE, definition=document, tags=tags, **fields
    )


def make_everything(world):
    disk = {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 100, "Encrypted": False}}
    worker = make_template(world, BlockDeviceMappings=[disk], MetadataOptions={"HttpTokens": "required"})
    make_template(world, "big", MIME.replace("\n", "\r\n"))
    override = {"launchTemplateName": "big", "version": "1", "targetInstanceTypes": ["m6i"]}
    use = {"launchTemplateId": worker, "version": "1", "overrides": [override]}
    make_environment(world, "ec2", environment(use))
    spot = {"type": "SPOT", "bidPercentage": 60, "spotIamFleetRole": ROLE}
    make_environment(world, "spot", environment({"launchTemplateName": "worker"}, "BEST_FIT", spot))
    make_environment(world, "fargate", fargate())
    make_environment(world, "eks", environment(eksConfiguration=CLUSTER))
    make_environment(world, "own", {"type": "UNMANAGED", "unmanagedvCpus": 8, "serviceRole": ROLE})
    shares = {"shareDecaySeconds": 3600, "shareDistribution": [{"shareIdentifier": "A", "weightFactor": 0.5}]}
    world.batch.create_scheduling_policy(name="fair", fairsharePolicy=shares, tags=TEAM)
    world.batch.create_scheduling_policy(name="even", fairsharePolicy={}, tags=TEAM)
    make_queue(world, "main", "spot", ARN + "compute-environment/ec2")
    make_queue(world, "shared", "fargate", schedulingPolicyArn=ARN + "scheduling-policy/fair")
    make_queue(world, "pods", "eks")
    register(world, "align")
    for name, request in FLAVOURS.items():
        register(world, name, request, {**TEAM, "flavour": name})
    make_machine(world, "nightly", submit_task(ARN + "job-definition/align:2", ARN + "job-queue/main"))
    make_machine(
        world, "quick", {"Type": "Pass", "Result": {"on": "yes", "n": 1e3, "z": None}}, type="EXPRESS"
    )
    world.advance(5)


def imported(world, *names, stack="moved", **options):
    """Imports, which writes nothing, and saves the file."""
    found = []
    assert (
        world.writes_of(lambda: found.append(world.deployment().import_stack(stack, names, **options))) == []
    )
    world.file.write_text(found[0].text, encoding="utf-8")
    return found[0]


def parsed(result):
    return yaml.safe_load(result.text)


def notes(result, address=None):
    return " ".join(str(note) for note in result.notes if address in (None, note.place))


def assert_adopts_with_tags_alone(world, count):
    writes = world.writes_of(lambda: world.apply(adopt=True))
    assert set(writes) <= TAGGING
    assert len(writes) == count
    world.assert_converged()
