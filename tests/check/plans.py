"""Small Terraform plans, in the form that `terraform show -json` gives them."""

import json
import re

from tests.world import submit_task, wait_then

BATCH = "arn:aws:batch:us-east-1:123456789012"
UNKNOWN = object()
REPLACE = ["delete", "create"]
CREATE_FIRST = ["create", "delete"]

DEFINITION = "aws_batch_job_definition.align"
ENVIRONMENT = "aws_batch_compute_environment.spot"
QUEUE = "aws_batch_job_queue.main"
MACHINE = "aws_sfn_state_machine.nightly"
TEMPLATE = "aws_launch_template.worker"


def pin(revision=1, name="align"):
    return f"{BATCH}:job-definition/{name}:{revision}"


def definition(name="align", revision=1, image="busybox:1", **fields):
    return {
        "name": name,
        "type": "container",
        "arn": pin(revision, name),
        "id": pin(revision, name),
        "revision": revision,
        "container_properties": json.dumps({"image": image}),
        "deregister_on_new_revision": True,
        "retry_strategy": [],
        "timeout": [],
        **fields,
    }


def machine(job_definition=None, name="nightly", **fields):
    return {
        "name": name,
        "arn": f"arn:aws:states:us-east-1:123456789012:stateMachine:{name}",
        "type": "STANDARD",
        "definition": json.dumps(wait_then(submit_task(job_definition or pin()))),
        **fields,
    }


def environment(name="spot", version="1", resources=None, **fields):
    compute = {
        "type": "EC2",
        "allocation_strategy": "BEST_FIT_PROGRESSIVE",
        "max_vcpus": 16,
        "desired_vcpus": 0,
        "bid_percentage": 0,
        "instance_type": ["m6i"],
        "subnets": ["subnet-1"],
        "launch_template": [{"launch_template_id": "lt-1", "launch_template_name": "", "version": version}],
        **(resources or {}),
    }
    return {
        "name": name,
        "arn": f"{BATCH}:compute-environment/{name}",
        "type": "MANAGED",
        "state": "ENABLED",
        "service_role": "arn:aws:iam::123456789012:role/aws-service-role/batch.amazonaws.com/ForBatch",
        "compute_resources": [compute],
        "update_policy": [],
        **fields,
    }


def queue(member="spot", name="main", **fields):
    arn = member if member is UNKNOWN else f"{BATCH}:compute-environment/{member}"
    return {
        "name": name,
        "arn": f"{BATCH}:job-queue/{name}",
        "state": "ENABLED",
        "priority": 1,
        "compute_environment_order": [{"order": 1, "compute_environment": arn}],
        **fields,
    }


def template(**fields):
    arn = "arn:aws:ec2:us-east-1:123456789012:launch-template/lt-1"
    numbers = {"latest_version": 1, "default_version": 1}
    return {"name": "worker", "id": "lt-1", "arn": arn, "user_data": "b25l", **numbers, **fields}


def _split(value):
    """The known part of a value, and its mirror in `after_unknown`."""
    if value is UNKNOWN:
        return None, True
    if isinstance(value, dict):
        parts = {key: _split(item) for key, item in value.items()}
        known = {key: part for key, (part, flag) in parts.items() if flag is not True}
        return known, {key: flag for key, (_, flag) in parts.items() if flag is not False}
    if isinstance(value, list):
        parts = [_split(item) for item in value]
        return [part for part, _ in parts], [flag for _, flag in parts]
    return value, False


def change(address, actions, before, after, sensitive=None, **entry):
    known, unknown = _split(after)
    module, kind = re.match(r"((?:module\.\w+(?:\[.*?\])?\.)*)(?:data\.)?(\w+)", address).groups()
    flags = {"before_sensitive": sensitive or False, "after_sensitive": sensitive or False}
    return {
        "address": address,
        **({"module_address": module.rstrip(".")} if module else {}),
        "mode": "managed",
        "type": kind,
        "change": {"actions": actions, "before": before, "after": known, "after_unknown": unknown, **flags},
        **entry,
    }


def same(address, values, **entry):
    return change(address, ["no-op"], values, values, **entry)


def create(address, values):
    return change(address, ["create"], None, {**values, "arn": UNKNOWN, "id": UNKNOWN})


def update(address, values, **edits):
    return change(address, ["update"], values, {**values, **edits})


def delete(address, values, **entry):
    return change(address, ["delete"], values, None, **entry)


def replace(address, values, actions=REPLACE, **edits):
    return change(address, actions, values, {**values, "arn": UNKNOWN, "id": UNKNOWN, **edits})


def new_image(address=DEFINITION, values=None, **edits):
    container = json.dumps({"image": "busybox:2"})
    edits = {"container_properties": container, "arn": UNKNOWN, "revision": UNKNOWN, **edits}
    return update(address, values or definition(), **edits)


def repointed(values=None):
    return update(MACHINE, values or machine(), definition=UNKNOWN)


def new_user_data(**edits):
    return update(TEMPLATE, template(), user_data="dHdv", latest_version=UNKNOWN, **edits)


def rebuilt(version="1", **fields):
    after = environment(version=version, resources={"instance_type": ["c6i"]}, **fields)
    return change(ENVIRONMENT, ["update"], environment(version=version), after)


def update_policy(minutes, terminate=False):
    return [{"job_execution_timeout_minutes": minutes, "terminate_jobs_on_update": terminate}]


def refers(*references):
    return {"references": list(references)}


def declared(address, **expressions):
    return {"address": address, "provider_config_key": "aws", "expressions": expressions}


def plan(*changes, root=None, state=(), **top):
    return {
        "format_version": "1.2",
        "terraform_version": "1.11.4",
        "planned_values": {},
        "resource_changes": list(changes),
        "prior_state": {"values": {"root_module": {"resources": list(state)}}},
        "configuration": {"root_module": root or {}},
        **top,
    }
