"""Settles the open questions of docs/internals/aws-facts.md on a scratch account. It costs money.

Never run by default: that page says how. Each test prints what AWS did, and fails where that
differs from the sandbox's default switch, which should then be corrected.
"""

import json
import os
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import botocore.session
import pytest
from botocore.exceptions import ClientError

from batchwright import Deployment
from batchwright.sandbox import Switches

pytestmark = pytest.mark.real_aws

ASSUMED = Switches()
IMAGE = "public.ecr.aws/docker/library/busybox:1.36"
SETTINGS = ("ACCOUNT", "SUBNET", "SECURITY_GROUP", "INSTANCE_PROFILE")


def until(condition, minutes=30):
    deadline = time.monotonic() + minutes * 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "AWS did not get there in time"
        time.sleep(float(os.environ.get("BATCHWRIGHT_SCRATCH_POLL", "5")))
    return found


def settled(question, found, assumed):
    print(f"\n{question}: {found} (assumed: {assumed})")
    assert found == assumed


class Scratch:
    """Two environments behind one queue, deployed and at the end destroyed by Batchwright."""

    def __init__(self, file, settings):
        self.name = f"bw-{uuid.uuid4().hex[:8]}"
        self.batch = botocore.session.get_session().create_client("batch")
        self.old, self.new = f"{self.name}-old", f"{self.name}-new"
        self.job_seconds = os.environ.get("BATCHWRIGHT_SCRATCH_JOB_SECONDS", "900")
        resources = {
            "type": "EC2",
            "allocationStrategy": "BEST_FIT_PROGRESSIVE",
            "maxvCpus": 2,
            "instanceTypes": ["c6i.large"],
            "instanceRole": settings["INSTANCE_PROFILE"],
            "subnets": [settings["SUBNET"]],
            "securityGroupIds": [settings["SECURITY_GROUP"]],
        }
        sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "512"}]
        self.container = {
            "image": IMAGE,
            "command": ["sleep", self.job_seconds],
            "resourceRequirements": sizes,
        }
        self.stack = {
            "stack": self.name,
            "allowedAccounts": [settings["ACCOUNT"]],
            "computeEnvironments": {
                name: {"computeResources": dict(resources)} for name in (self.old, self.new)
            },
            "jobQueues": {
                self.name: {"priority": 1, "computeEnvironmentOrder": self.order(self.old, self.new)}
            },
            "jobDefinitions": {self.name: {"containerProperties": self.container}},
        }
        self.file = file
        self.deployment = Deployment(file)

    def apply(self):
        self.file.write_text(json.dumps(self.stack))
        result = self.deployment.apply()
        assert result.ok, result.failures

    def order(self, *names):
        return [{"order": number, "computeEnvironment": name} for number, name in enumerate(names, 1)]

    def environment(self, name):
        return self.batch.describe_compute_environments(computeEnvironments=[name])["computeEnvironments"][0]

    def submit(self, **fields):
        return self.batch.submit_job(jobName="probe", jobQueue=self.name, jobDefinition=self.name, **fields)[
            "jobId"
        ]

    def job_in(self, job, *statuses):
        return until(
            lambda: next(
                (j for j in self.batch.describe_jobs(jobs=[job])["jobs"] if j["status"] in statuses), None
            )
        )

    def list_update_is_refused(self):
        try:
            self.batch.update_job_queue(
                jobQueue=self.name, computeEnvironmentOrder=self.order(self.new, self.old)
            )
        except ClientError:
            return True
        return False


@pytest.fixture
def scratch(tmp_path):
    settings = {name: os.environ.get(f"BATCHWRIGHT_SCRATCH_{name}") for name in SETTINGS}
    if not all(settings.values()):
        pytest.skip(f"set BATCHWRIGHT_SCRATCH_ and each of {', '.join(SETTINGS)}")
    scratch = Scratch(tmp_path / "batchwright.json", settings)
    try:
        scratch.apply()
        yield scratch
    finally:
        assert scratch.deployment.destroy(force=True).ok, f"remove {scratch.name} by hand"


def test_1_retries_children_and_held_jobs_after_deregistration(scratch):
    first = scratch.submit(arrayProperties={"size": 3}, containerOverrides={"command": ["sleep", "5"]})
    held = scratch.submit(
        dependsOn=[{"jobId": first}], retryStrategy={"attempts": 2}, containerOverrides={"command": ["false"]}
    )
    scratch.batch.deregister_job_definition(jobDefinition=f"{scratch.name}:1")
    survived = scratch.job_in(first, "SUCCEEDED", "FAILED")["status"] == "SUCCEEDED"
    survived = survived and len(scratch.job_in(held, "FAILED")["attempts"]) == 2
    settled("JD8: deregistration kills waiting jobs", not survived, ASSUMED.deregistration_kills_waiting_jobs)


def test_2_a_running_job_s_cluster_and_its_fate_after_a_detach(scratch):
    job = scratch.submit()
    task = scratch.job_in(job, "RUNNING")["container"].get("taskArn", "")
    cluster = scratch.environment(scratch.old)["ecsClusterArn"].rpartition("/")[2]
    settled("JQ18: the task's ARN names the cluster", f"/{cluster}/" in task, ASSUMED.jobs_have_task_arns)
    scratch.batch.update_job_queue(jobQueue=scratch.name, computeEnvironmentOrder=scratch.order(scratch.new))
    killed = scratch.job_in(job, "SUCCEEDED", "FAILED")["status"] == "FAILED"
    settled("CE26: a detach kills running jobs", killed, ASSUMED.detach_kills_jobs)


@pytest.mark.parametrize(
    ("member", "update", "status"),
    [
        ("updating", {"computeResources": {"instanceTypes": ["m6i.large"]}}, "UPDATING"),
        ("disabled", {"state": "DISABLED"}, "VALID"),
        (
            "invalid",
            {"computeResources": {"launchTemplate": {"launchTemplateName": "no-such-template"}}},
            "INVALID",
        ),
    ],
)
def test_3_updating_a_queue_s_list_around_a_member(scratch, member, update, status):
    scratch.batch.update_compute_environment(computeEnvironment=scratch.old, **update)
    until(lambda: scratch.environment(scratch.old)["status"] == status, minutes=10)
    assumed = getattr(ASSUMED, f"{member}_member_blocks_queue_update")
    settled(f"JQ3: a member that is {member} blocks it", scratch.list_update_is_refused(), assumed)


@pytest.mark.parametrize("instances", ["c6i.large", "m6i.large"], ids=["resent", "changed"])
def test_4_an_infrastructure_update_under_a_job(scratch, instances):
    job = scratch.submit()
    scratch.job_in(job, "RUNNING")
    policy = {"terminateJobsOnUpdate": instances == "c6i.large", "jobExecutionTimeoutMinutes": 60}
    scratch.batch.update_compute_environment(
        computeEnvironment=scratch.old, computeResources={"instanceTypes": [instances]}, updatePolicy=policy
    )
    environment = until(
        lambda: (found := scratch.environment(scratch.old))["status"] == "VALID" and found, minutes=90
    )
    outlived = scratch.batch.describe_jobs(jobs=[job])["jobs"][0]["status"] == "RUNNING"
    settled(
        "CE17: updatePolicy persists",
        environment.get("updatePolicy") == policy,
        ASSUMED.update_policy_persists,
    )
    if instances == "c6i.large":
        killed = scratch.job_in(job, "SUCCEEDED", "FAILED")["status"] == "FAILED"
        settled("CE21: a resent field replaces instances", killed, ASSUMED.resent_field_replaces_instances)
    else:
        settled("CE16: it is UPDATING until its jobs end", not outlived, ASSUMED.updating_until_jobs_end)


def test_5_read_back_of_ecs_eks_and_multi_node_definitions_and_of_policies(scratch):
    pod = {
        "containers": [
            {"name": "main", "image": IMAGE, "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}
        ]
    }
    ranges = [{"targetNodes": "0:", "container": scratch.container}]
    scratch.stack["schedulingPolicies"] = {
        scratch.name: {"fairsharePolicy": {"shareDistribution": [{"shareIdentifier": "a"}]}}
    }
    scratch.stack["jobDefinitions"] |= {
        f"{scratch.name}-ecs": {
            "ecsProperties": {"taskProperties": [{"containers": [{"name": "main", **scratch.container}]}]}
        },
        f"{scratch.name}-eks": {"eksProperties": {"podProperties": pod}},
        f"{scratch.name}-nodes": {
            "nodeProperties": {"numNodes": 2, "mainNode": 0, "nodeRangeProperties": ranges}
        },
    }
    scratch.apply()
    found = [difference for change in scratch.deployment.plan().changes for difference in change.differences]
    settled("RB9-RB11, JQ8: unexpected read-back", found, [])


def test_6_clearing_fields(scratch):
    limit = {
        "reason": "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY",
        "state": "RUNNABLE",
        "maxTimeSeconds": 600,
        "action": "CANCEL",
    }
    scratch.batch.update_job_queue(jobQueue=scratch.name, jobStateTimeLimitActions=[limit])
    until(
        lambda: (
            scratch.batch.describe_job_queues(jobQueues=[scratch.name])["jobQueues"][0]["status"] == "VALID"
        )
    )
    updates = [
        {"ec2Configuration": [{"imageType": "ECS_AL2023_NVIDIA"}]},
        {"ec2Configuration": [{"imageType": "ECS_AL2023"}]},
    ]
    for update in [*updates, {"placementGroup": ""}]:
        scratch.batch.update_compute_environment(computeEnvironment=scratch.old, computeResources=update)
        until(lambda: scratch.environment(scratch.old)["status"] != "UPDATING")
    scratch.apply()
    resources = scratch.environment(scratch.old)["computeResources"]
    settled(
        "CE21: the image type after clearing", resources["ec2Configuration"][0]["imageType"], "ECS_AL2023"
    )
    settled("CE21, JQ9: what would not clear", scratch.deployment.plan().changes, ())


def test_7_lag_rates_and_reuse_of_a_name(scratch):
    tags, lags, throttled = {"batchwright:stack": scratch.name}, [], 0
    for _ in range(10):
        request = {
            "jobDefinitionName": scratch.name,
            "type": "container",
            "containerProperties": scratch.container,
        }
        arn, started = (
            scratch.batch.register_job_definition(tags=tags, **request)["jobDefinitionArn"],
            time.monotonic(),
        )
        while arn not in json.dumps(
            scratch.batch.describe_job_definitions(jobDefinitionName=scratch.name)["jobDefinitions"]
        ):
            assert time.monotonic() - started < 60
        lags.append(time.monotonic() - started)
    started = time.monotonic()
    for _ in range(200):
        throttled += scratch.batch.describe_job_queues(jobQueues=[scratch.name])["ResponseMetadata"][
            "RetryAttempts"
        ]
    print(f"\nQL2: 200 reads in {time.monotonic() - started:.0f} s were retried {throttled} times")

    def comes_back():
        with suppress(ClientError):
            order = scratch.order(scratch.old)
            return scratch.batch.create_job_queue(
                jobQueueName=scratch.name, priority=1, computeEnvironmentOrder=order, tags=tags
            )

    scratch.batch.update_job_queue(jobQueue=scratch.name, state="DISABLED")
    until(
        lambda: (
            scratch.batch.describe_job_queues(jobQueues=[scratch.name])["jobQueues"][0]["status"] == "VALID"
        )
    )
    scratch.batch.delete_job_queue(jobQueue=scratch.name)
    started = time.monotonic()
    until(comes_back)
    print(f"A deleted queue's name was free after {time.monotonic() - started:.0f} s")
    settled(f"QL4: reads lag by under 5 s (the longest was {max(lags):.1f} s)", max(lags) < 5, True)


def test_8_a_filtered_listing_gives_a_finished_job_s_revision(scratch):
    job = scratch.job_in(scratch.submit(containerOverrides={"command": ["true"]}), "SUCCEEDED")
    for name, value in (("AFTER_CREATED_AT", "1"), ("JOB_DEFINITION", job["jobDefinition"])):
        listed = scratch.batch.list_jobs(jobQueue=scratch.name, filters=[{"name": name, "values": [value]}])
        found = [(one.get("jobDefinition"), "stoppedAt" in one) for one in listed["jobSummaryList"]]
        settled(f"JQ14: what {name} gives", found, [(job["jobDefinition"], True)])


def given(name, what):
    return os.environ.get(f"BATCHWRIGHT_SCRATCH_{name}") or pytest.skip(
        f"set BATCHWRIGHT_SCRATCH_{name} to {what}"
    )


def test_9_how_a_bus_s_key_is_refused(scratch):
    bus = given("LOCKED_BUS", "a bus that has a rule, and a key that these credentials may not use")
    with pytest.raises(ClientError) as refusal:
        botocore.session.get_session().create_client("events").list_rules(EventBusName=bus)
    settled("EB9: the refusal names KMS", "kms" in str(refusal.value).lower(), ASSUMED.bus_denial_names_kms)


def test_9_whether_a_subscriber_can_submit_a_job(scratch):
    bus, role = (
        given("V2_BUS", "the ARN of an EventBridge v2 bus"),
        given("EVENTS_ROLE", "a role for EventBridge"),
    )
    events = botocore.session.get_session().create_client("eventbridgev2")
    job = json.dumps({"JobName": "probe", "JobQueue": scratch.name, "JobDefinition": scratch.name})
    invoking = {"RoleArn": role, "TargetArn": "arn:aws:events:::aws-sdk:batch:submitJob"}
    try:
        made = events.create_subscriber(
            Name=scratch.name,
            EventBusArn=bus,
            State="STOPPED",
            InvokeConfiguration={**invoking, "UniversalTargetParameters": {"Input": job}},
        )
    except events.exceptions.InvalidInputException:
        made = None
    else:
        events.delete_subscriber(SubscriberArn=made["SubscriberArn"])
    settled("EB10: a subscriber can call Batch", made is not None, ASSUMED.subscribers_can_call_batch)


def test_10_how_cloudwatch_counts_an_express_execution(scratch):
    role = given("STATES_ROLE", "a role for Step Functions")
    definition = {"StartAt": "Only", "States": {"Only": {"Type": "Succeed"}}}
    machine = {"type": "EXPRESS", "roleArn": role, "publish": True, "definition": definition}
    scratch.stack["stateMachines"] = {scratch.name: machine}
    scratch.apply()
    session = botocore.session.get_session()
    states, cloudwatch = session.create_client("stepfunctions"), session.create_client("cloudwatch")
    listed = states.get_paginator("list_state_machines").paginate().build_full_result()["stateMachines"]
    arn = next(one["stateMachineArn"] for one in listed if one["name"] == scratch.name)
    began = states.start_execution(stateMachineArn=f"{arn}:1")["startDate"]

    def points(**dimensions):
        return cloudwatch.get_metric_statistics(
            Namespace="AWS/States",
            MetricName="ExecutionsStarted",
            Dimensions=[{"Name": name, "Value": value} for name, value in dimensions.items()],
            StartTime=began - timedelta(hours=1),
            EndTime=began + timedelta(hours=1),
            Period=600,
            Statistics=["Sum"],
        )["Datapoints"]

    started = time.monotonic()
    until(lambda: points(StateMachineArn=arn))
    print(f"It was counted after {time.monotonic() - started:.0f} s (assumed: {ASSUMED.metric_lag_seconds})")
    settled("SF19: a version is counted by its number", bool(points(StateMachineArn=arn, Version="1")), True)


def test_11_how_a_job_shows_that_it_had_a_host(scratch):
    scratch.container["image"] = "batchwright.invalid/probe"
    scratch.apply()
    job = scratch.job_in(scratch.submit(), "FAILED")
    listed = scratch.batch.list_jobs(jobQueue=scratch.name, jobStatus="FAILED")["jobSummaryList"]
    settled("OP31: a failed pull leaves an attempt", bool(job["attempts"]), True)
    settled("OP31: its summary says so", "CannotPull" in str(listed), ASSUMED.pull_failure_is_summarised)
    assert scratch.deployment.apply(replace=[f"computeEnvironments.{scratch.old}"]).ok


def test_11_how_a_queue_over_the_quota_is_refused(scratch):
    order = [{"order": 1, "computeEnvironment": scratch.old}]
    queues = {f"{scratch.name}-{n}": {"priority": 1, "computeEnvironmentOrder": order} for n in range(50)}
    scratch.file.write_text(json.dumps({**scratch.stack, "jobQueues": scratch.stack["jobQueues"] | queues}))
    failures = scratch.deployment.apply().failures
    print(*failures, sep="\n")
    settled("QL7: the refusal is recognised", "quota of 50 is used up" in str(failures), True)


def test_12_whether_a_deregistered_revision_keeps_its_tags(scratch):
    request = {"jobDefinitionName": f"{scratch.name}-gone", "type": "container", "tags": {"kept": "yes"}}
    arn = scratch.batch.register_job_definition(**request, containerProperties=scratch.container)[
        "jobDefinitionArn"
    ]
    scratch.batch.deregister_job_definition(jobDefinition=arn)

    def inactive():
        found = scratch.batch.describe_job_definitions(jobDefinitions=[arn])["jobDefinitions"]
        return [one for one in found if one["status"] == "INACTIVE"]

    settled(
        "JD4: it keeps its tags", bool(until(inactive)[0].get("tags")), ASSUMED.inactive_revisions_keep_tags
    )


@pytest.fixture
def schedule(scratch):
    """Writes a schedule that submits a short job, and lists those jobs."""
    scheduler = botocore.session.get_session().create_client("scheduler")
    job = {"JobName": "fired", "JobQueue": scratch.name, "JobDefinition": scratch.name}
    target = {
        "Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob",
        "RoleArn": given("SCHEDULER_ROLE", "a role with which Scheduler can submit a job"),
        "Input": json.dumps({**job, "ContainerOverrides": {"Command": ["true"]}}),
    }

    def write(verb, **fields):
        request = {"FlexibleTimeWindow": {"Mode": "OFF"}, "Target": target, **fields} if fields else {}
        getattr(scheduler, f"{verb}_schedule")(Name=scratch.name, **request)

    def jobs():
        named = [{"name": "JOB_NAME", "values": ["fired"]}]
        return scratch.batch.list_jobs(jobQueue=scratch.name, filters=named)["jobSummaryList"]

    yield write, jobs
    with suppress(ClientError):
        write("delete")


def test_13_whether_every_update_starts_a_rate_anew(schedule):
    write, jobs = schedule
    write("create", ScheduleExpression="rate(1 day)")
    until(jobs)
    write("update", ScheduleExpression="rate(1 day)", Description="only this is new")
    time.sleep(90)
    settled("EB8: it fires again", len(jobs()) == 2, ASSUMED.every_update_starts_anew)


def test_13_whether_a_firing_outlives_its_schedule(schedule):
    write, jobs = schedule
    due = (datetime.now(UTC) + timedelta(minutes=1)).replace(microsecond=0)
    write("create", ScheduleExpression=f"at({due:%Y-%m-%dT%H:%M:%S})")
    time.sleep((due - datetime.now(UTC)).total_seconds() + 1)
    write("delete")
    time.sleep(90)
    settled("EB13: the firing is dropped", not jobs(), ASSUMED.stopping_drops_due_firing)


def test_14_whether_a_burstable_type_is_refused(scratch):
    try:
        scratch.batch.update_compute_environment(
            computeEnvironment=scratch.old, computeResources={"instanceTypes": ["t3"]}
        )
    except ClientError as error:
        is_refused = "instance type" in str(error).lower()
    else:
        is_refused = False
    settled("CE33: t3 is refused", is_refused, ASSUMED.burstable_types_refused)


def test_14_whether_a_rule_can_aim_at_a_queue_in_another_region(scratch):
    role = given("EVENTS_ROLE", "a role for EventBridge")
    events = botocore.session.get_session().create_client("events")
    here = events.meta.region_name
    arn = scratch.batch.describe_job_queues(jobQueues=[scratch.name])["jobQueues"][0]["jobQueueArn"]
    target = {
        "Id": "far",
        "Arn": arn.replace(here, "us-west-2" if here != "us-west-2" else "us-east-1"),
        "RoleArn": role,
        "BatchParameters": {"JobDefinition": scratch.name, "JobName": "probe"},
    }
    events.put_rule(Name=scratch.name, ScheduleExpression="rate(1 day)", State="DISABLED")
    try:
        is_refused = bool(events.put_targets(Rule=scratch.name, Targets=[target])["FailedEntryCount"])
    except ClientError as error:
        print(error)
        is_refused = True
    finally:
        events.remove_targets(Rule=scratch.name, Ids=["far"])
        events.delete_rule(Name=scratch.name)
    settled("EB15: the target is refused", is_refused, ASSUMED.rule_refuses_queue_elsewhere)


def test_14_where_an_eks_job_shows_its_exit_code(scratch):
    queue = given("EKS_QUEUE", "a queue of an EKS environment")
    container = {
        "image": IMAGE,
        "command": ["false"],
        "resources": {"limits": {"cpu": "1", "memory": "512Mi"}},
    }
    name = f"{scratch.name}-eks"
    scratch.stack["jobDefinitions"][name] = {"eksProperties": {"podProperties": {"containers": [container]}}}
    scratch.apply()
    job = scratch.job_in(
        scratch.batch.submit_job(jobName="probe", jobQueue=queue, jobDefinition=name)["jobId"], "FAILED"
    )
    is_shown = "exitCode" in job["eksProperties"]["podProperties"]["containers"][0]
    settled("JQ22: the pod's container shows it", is_shown, ASSUMED.pods_show_exit_codes)


def test_15_how_a_job_is_described(scratch):
    overrides = {"command": ["echo", "Ref::word"]}
    job = scratch.job_in(scratch.submit(containerOverrides=overrides, parameters={"word": "x"}), "SUCCEEDED")
    found = (job["container"]["command"] == ["echo", "x"], "resourceArn" in job.get("tags", {}))
    settled("JQ25: filled in, and tagged", found, (ASSUMED.commands_show_parameters, ASSUMED.jobs_gain_a_tag))
