"""Warnings of jobs that can never start, or be submitted."""

import json

import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from batchwright.kinds.compute_environment.fit import size_by_name
from batchwright.stackfile.load import load_stack_text
from tests.sandbox.support import sizes
from tests.world import ROLE, definition, environment, fargate, queue, submit_task, wait_then

ALIGN = "${{ jobDefinitions.align.arn }}"
SMALL = environment(resources={"instanceTypes": ["m6i.large"]})


def asking(vcpus="1", memory="512", *more):
    return definition(container={"resourceRequirements": [*sizes(vcpus, memory), *more]})


def warnings(tmp_path, job=None, pool=SMALL, task=None, **sections):
    stack = {
        "stack": "s",
        "computeEnvironments": {"pool": pool, "roomy": environment()},
        "jobQueues": {"main": queue("pool")},
        "jobDefinitions": {"align": job or asking()},
        **sections,
    }
    if task:
        stack["stateMachines"] = {"flow": {"roleArn": ROLE, "definition": wait_then(task)}}
    loaded = load_stack_text(json.dumps(stack), tmp_path, {}, environ={}, connect=None, file="s.yaml")
    return [str(warning) for warning in loaded.warnings]


def task_with(job=ALIGN, retry=("States.ALL",), **parameters):
    task = submit_task(job, Retry=[{"ErrorEquals": list(retry)}])
    task["Parameters"] |= parameters
    return task


@pytest.mark.parametrize(
    ("job", "pool", "words"),
    [
        (asking(memory="8192"), SMALL, "leaves a job about 7,953 MiB; it asks for 8,192"),
        (asking("4"), SMALL, "too small for 4 vCPUs"),
        (asking("16"), environment(resources={"maxvCpus": 8}), "has maxvCpus 8, and the job needs 16"),
        (asking("1", "512", {"type": "GPU", "value": "1"}), environment(), "without NVIDIA GPUs"),
        (asking(), fargate(), "is Fargate, and the job is for EC2"),
    ],
)
def test_a_job_that_fits_no_queue_is_warned_of_once(tmp_path, job, pool, words):
    (warning,) = warnings(tmp_path, job, pool, task_with())
    assert "jobDefinitions.align" in warning and words in warning


@pytest.mark.parametrize(
    "options",
    [
        {"job": asking(memory="7900")},
        {"job": asking(memory="900000"), "pool": environment(resources={"instanceTypes": ["x2idn.large"]})},
        {"job": asking("64"), "jobQueues": {"main": queue("pool", "someone-elses")}},
        {"job": asking("64"), "jobQueues": {}},
        {"task": task_with("align")},
        {"job": asking("64"), "task": task_with(JobQueue="someone-elses")},
        {"task": task_with(ContainerOverrides={"ResourceRequirements": [{"Type": ["a"], "Value": "1"}]})},
        {"task": task_with(retry=["Batch.AWSBatchException"])},
    ],
)
def test_what_may_run_is_not_warned_of(tmp_path, options):
    assert warnings(tmp_path, **options) == []


def test_a_task_is_judged_by_its_own_queue_and_its_overrides(tmp_path):
    queues = {"main": queue("pool"), "other": queue("roomy")}
    (warning,) = warnings(tmp_path, asking("4"), task=task_with(), jobQueues=queues)
    assert "task 'Second' submits a job that can never start in main" in warning

    def resized(**entry):
        return task_with(ContainerOverrides={"ResourceRequirements": [{"Type": "VCPU", **entry}]})

    assert warnings(tmp_path, asking("4"), task=resized(Value="2"), jobQueues=queues) == []
    assert warnings(tmp_path, asking("4"), task=resized(**{"Value.$": "$.n"}), jobQueues=queues) == []
    assert len(warnings(tmp_path, task=resized(Value="8"))) == 1


def test_a_literal_revision_is_offered_the_expression(tmp_path):
    (warning,) = warnings(tmp_path, task=task_with("align:7"))
    assert "revision 7 of align" in warning and ALIGN in warning


def test_a_fair_share_queue_needs_a_share_and_a_priority(tmp_path):
    fair = {
        "schedulingPolicies": {"fair": {"fairsharePolicy": {}}},
        "jobQueues": {"main": queue("pool", schedulingPolicyArn="fair")},
    }
    assert len(warnings(tmp_path, task=task_with(), **fair)) == 2
    (warning,) = warnings(tmp_path, task=task_with(ShareIdentifier="a"), **fair)
    assert "needs a scheduling priority" in warning
    assert warnings(tmp_path, task=task_with(ShareIdentifier="a", SchedulingPriorityOverride=1), **fair) == []
    assert "not a fair-share queue" in warnings(tmp_path, task=task_with(ShareIdentifier="a"))[0]


def test_a_retry_that_misses_throttling(tmp_path):
    (warning,) = warnings(tmp_path, task=task_with(retry=["States.Timeout"]))
    assert "no Retry for Batch.AWSBatchException" in warning


def test_no_instance_type_is_larger_than_its_name_is_taken_to_say():
    for name, described in INSTANCE_TYPES.items():
        size = size_by_name(name)
        gpus = [
            gpu for gpu in described.get("GpuInfo", {}).get("Gpus", ()) if gpu["Manufacturer"] == "NVIDIA"
        ]
        assert size.vcpus >= described["VCpuInfo"]["DefaultVCpus"], name
        assert size.memory >= described["MemoryInfo"]["SizeInMiB"], name
        assert size.gpus or not gpus, name
