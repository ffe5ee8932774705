from contextlib import nullcontext

import pytest

from batchwright.sandbox import CasualtyCause
from tests.sandbox.support import EC2, FARGATE, managed_instances, refused

NOT_VALID = "It must be valid before attaching it to the job queue"


def policy(aws, name="fair", **fields):
    return aws.batch.create_scheduling_policy(name=name, fairsharePolicy=fields)["arn"]


def fair_share(aws, arn):
    return aws.batch.describe_scheduling_policies(arns=[arn])["schedulingPolicies"][0]["fairsharePolicy"]


def test_a_queue_reads_back_as_aws_records_show(aws):
    aws.stack()
    prefix = "arn:aws:batch:us-east-1:123456789012"
    assert aws.batch.describe_job_queues(jobQueues=["main", "unknown"])["jobQueues"] == [
        {
            "jobQueueName": "main",
            "jobQueueArn": f"{prefix}:job-queue/main",
            "state": "ENABLED",
            "status": "VALID",
            "statusReason": "JobQueue Healthy",
            "priority": 1,
            "computeEnvironmentOrder": [
                {"order": 1, "computeEnvironment": f"{prefix}:compute-environment/pool"}
            ],
            "tags": {},
            "jobStateTimeLimitActions": [],
        }
    ]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "at least one"),
        (["a", "b", "c", "d"], "at most 3"),
        (["missing"], "must be created and valid"),
        (["a", "creating"], NOT_VALID),
        (["a", "fargate"], "cannot mix"),
        (["a", "arm"], "one architecture"),
    ],
)
def test_what_a_queue_cannot_be_given(aws, members, message):
    for name in "abcd":
        aws.create_environment(name)
    aws.create_environment("fargate", FARGATE)
    aws.create_environment("arm", EC2 | {"instanceTypes": ["m7g"]})
    aws.create_queue("a")
    aws.create_environment("creating", settle=0)
    with refused(message):
        aws.create_queue(*members, name="other")
    with refused(message):
        aws.update_queue(*members, computeEnvironmentOrder=[])


@pytest.mark.parametrize("condition", ["invalid", "updating", "disabled"])
def test_a_member_may_block_an_update_of_the_list_but_can_always_be_dropped(aws, sandbox, condition, switch):
    aws.restart(**{f"{condition}_member_blocks_queue_update": switch}, settle_seconds=0.25)
    aws.stack()
    aws.create_environment("next")
    if condition == "invalid":
        sandbox.invalidate_environment("pool")
    elif condition == "updating":
        aws.update_environment(computeResources={"maxvCpus": 2}, settle=0)
    else:
        aws.update_environment(state="DISABLED")
    with refused(NOT_VALID) if switch else nullcontext():
        aws.update_queue("next", "pool")
    aws.update_queue("next")


def test_a_queue_may_be_bound_to_its_family(aws, switch):
    aws.restart(queue_family_is_fixed=switch)
    aws.stack()
    aws.create_environment("fargate", FARGATE)
    with refused("takes only EC2") if switch else nullcontext():
        aws.update_queue("fargate")


def test_detaching_may_kill_only_that_queues_jobs(aws, switch):
    aws.restart(detach_kills_jobs=switch)
    aws.stack()
    aws.create_queue("pool", name="other")
    aws.create_environment("next")
    ours, theirs = aws.submit(), aws.submit(jobQueue="other")
    aws.update_queue("next")
    assert (aws.status(ours), aws.status(theirs)) == ("FAILED" if switch else "RUNNING", "RUNNING")
    assert aws.causes() == [("job", CasualtyCause.DETACHED)] * switch


def test_the_relationship_lingers_after_a_detach(aws):
    aws.restart(relationship_lingers_seconds=30)
    aws.stack()
    aws.create_environment("next")
    aws.update_environment(state="DISABLED")
    aws.update_queue("next", settle=29)
    with refused("found existing JobQueue relationship"):
        aws.batch.delete_compute_environment(computeEnvironment="pool")
    aws.advance(1)
    aws.batch.delete_compute_environment(computeEnvironment="pool")


def test_a_queue_is_deleted_once_disabled_and_settled(aws, sandbox):
    aws.stack()
    aws.update_environment(state="DISABLED")
    with refused("Cannot delete an enabled job queue"):
        aws.batch.delete_job_queue(jobQueue="main")
    aws.update_queue(state="DISABLED", settle=0)
    with refused("is being modified"):
        aws.batch.delete_job_queue(jobQueue="main")
    aws.advance(1)
    aws.batch.delete_job_queue(jobQueue="main")
    with refused("found existing JobQueue relationship"):
        aws.batch.delete_compute_environment(computeEnvironment="pool")
    aws.advance(1)
    assert sandbox.queues == {}
    with refused("job-queue/main does not exist"):
        aws.update_queue(priority=2)


def test_a_disabled_queue_takes_no_job_but_finishes_its_own(aws):
    aws.stack()
    job = aws.submit(settle=0)
    aws.update_queue(state="DISABLED")
    with refused("not ENABLED."):
        aws.submit()
    assert aws.status(job) == "RUNNING"


def test_a_policy_can_be_swapped_but_not_added(aws):
    aws.stack()
    first, second = policy(aws), policy(aws, "fairer")
    with refused("Only fairshare queue can have scheduling policy"):
        aws.update_queue(schedulingPolicyArn=first)
    aws.create_queue("pool", name="shared", schedulingPolicyArn=first)
    with refused("shareIdentifier is required"):
        aws.submit(jobQueue="shared")
    with refused("FIFO"):
        aws.submit(shareIdentifier="a")
    with refused("found existing JobQueue relationship"):
        aws.batch.delete_scheduling_policy(arn=first)
    aws.batch.update_job_queue(jobQueue="shared", schedulingPolicyArn=second)
    aws.batch.delete_scheduling_policy(arn=first)
    assert aws.batch.list_scheduling_policies()["schedulingPolicies"] == [{"arn": second}]


def test_a_policy_update_may_merge(aws, switch):
    aws.restart(policy_update_merges=switch)
    arn = policy(aws, shareDecaySeconds=600)
    aws.batch.update_scheduling_policy(arn=arn, fairsharePolicy={"computeReservation": 5})
    assert fair_share(aws, arn)["shareDecaySeconds"] == (600 if switch else 0)


def test_unset_policy_fields_may_read_as_zero(aws, switch):
    aws.restart(unset_policy_fields_read_as_zero=switch)
    described = fair_share(aws, policy(aws, shareDistribution=[{"shareIdentifier": "a"}]))
    assert described.pop("shareDistribution") == [{"shareIdentifier": "a", "weightFactor": 1.0}]
    assert described == ({"shareDecaySeconds": 0, "computeReservation": 0} if switch else {})


def test_share_identifiers_must_not_overlap(aws):
    with refused("overlap"):
        policy(aws, shareDistribution=[{"shareIdentifier": "team*"}, {"shareIdentifier": "teamA"}])


def test_spot_managed_instances_go_after_on_demand_ones(aws):
    aws.create_environment("spot", managed_instances("SPOT"))
    aws.create_environment("steady", managed_instances())
    with refused("cannot be ordered before On-Demand"):
        aws.create_queue("spot", "steady")
    aws.create_queue("steady", "spot")
    with refused("cannot be ordered before On-Demand"):
        aws.update_queue("spot", "steady")
    by_number = [{"order": 2, "computeEnvironment": "spot"}, {"order": 1, "computeEnvironment": "steady"}]
    aws.update_queue(computeEnvironmentOrder=by_number)


def test_spot_instances_of_ec2_may_go_first(aws):
    aws.create_environment("spot", EC2 | {"type": "SPOT"})
    aws.create_environment("steady")
    aws.create_queue("spot", "steady")


@pytest.mark.parametrize("quota", [3, 6])
def test_the_quota_of_environments_on_a_queue_can_be_raised(aws, quota):
    aws.restart(max_environments_per_queue=quota)
    names = [f"pool{number}" for number in range(quota + 1)]
    for name in names:
        aws.create_environment(name)
    aws.create_queue(*names[:quota])
    with refused(f"at most {quota} compute environments"):
        aws.update_queue(*names)


def test_a_fair_share_queue_demands_a_priority(aws):
    aws.stack()
    aws.create_queue("pool", name="shared", schedulingPolicyArn=policy(aws))
    shared = {"jobQueue": "shared", "shareIdentifier": "a"}
    with refused("Either schedulingPriority in job definition or schedulingPriorityOverride"):
        aws.submit(**shared)
    with refused("between 0 and 9999"):
        aws.submit(**shared, schedulingPriorityOverride=10_000)
    assert aws.job(aws.submit(**shared, schedulingPriorityOverride=0))["schedulingPriority"] == 0
    aws.register(schedulingPriority=0)
    assert aws.job(aws.submit(**shared))["schedulingPriority"] == 0
