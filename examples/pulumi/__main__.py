"""Set `subnet`, `securityGroup` and `executionRole` with `pulumi config set`. See docs/pulumi.md."""

import json

import pulumi

import batchwright.pulumi as batch

config = pulumi.Config()
batch.register_auto_tags({"cost-centre": "genomics", "pulumi:Stack": pulumi.get_stack()})

environment = batch.ComputeEnvironment(
    "fargate",
    type="MANAGED",
    compute_resources={
        "type": "FARGATE",
        "max_vcpus": 16,
        "subnets": [config.require("subnet")],
        "security_group_ids": [config.require("securityGroup")],
    },
)

queue = batch.JobQueue(
    "main",
    state="ENABLED",
    priority=1,
    compute_environment_orders=[{"order": 1, "compute_environment": environment.arn}],
)

definition = batch.JobDefinition(
    "align",
    name="align",
    type="container",
    platform_capabilities=["FARGATE"],
    propagate_tags=True,
    parameters={"sample_id": "none"},
    retry_strategy={"attempts": 2},
    tags={"owning_team": "pipelines"},
    container_properties=json.dumps(
        {
            "image": config.get("image") or "busybox:1.36",
            "command": ["echo", "Ref::sample_id"],
            "executionRoleArn": config.require("executionRole"),
            "resourceRequirements": [{"type": "VCPU", "value": "0.25"}, {"type": "MEMORY", "value": "512"}],
        }
    ),
)

pulumi.export("queue", queue.name)
pulumi.export("definition", definition.arn)
pulumi.export("revision", definition.revision)
