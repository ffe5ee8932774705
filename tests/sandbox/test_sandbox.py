"""The call log, faults, determinism and moto."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError

from batchwright.sandbox import AwsError, LostReply, ManualClock, Sandbox
from tests.sandbox.support import EC2, chain, refused, task, wait


def raising(error):
    def callback(_call):
        raise error

    return callback


def test_importing_loads_neither_botocore_nor_moto():
    script = "import sys, batchwright.sandbox as s; s.Sandbox(); "
    script += "assert not {'botocore', 'moto'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_without_moto_the_error_says_what_to_install():
    script = (
        "import sys; sys.modules['moto'] = None; from batchwright.sandbox import Sandbox; s = Sandbox(); "
        "s.call('batch', 'DescribeJobQueues'); s.call('s3', 'ListBuckets')"
    )
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "pip install 'batchwright[sandbox]'" in stderr.splitlines()[-1]


def test_every_call_is_logged(aws, sandbox):
    aws.register()
    sandbox.session("engine").create_client("batch").describe_job_queues()
    with refused("must be name:revision"):
        sandbox.call("batch", "DeregisterJobDefinition", {"jobDefinition": "job"}, caller="engine")
    with refused("ParameterNotFound"):
        sandbox.call("ssm", "GetParameter", {"Name": "missing"})
    assert [(c.service, c.caller, c.is_write, c.error, c.performed) for c in sandbox.calls] == [
        ("batch", "test", True, None, True),
        ("batch", "engine", False, None, True),
        ("batch", "engine", True, "ClientException", False),
        ("ssm", "test", False, "ParameterNotFound", False),
    ]
    assert [call.params for call in sandbox.writes("engine")] == [{"jobDefinition": "job"}]


def test_neither_requests_nor_replies_share_memory_with_the_model(aws):
    tags = {"a": "1"}
    arn = aws.register(tags=tags)
    tags["b"] = "2"
    aws.definition(arn)["tags"]["c"] = "3"
    assert aws.definition(arn)["tags"] == {"a": "1"}


@pytest.mark.parametrize(("when", "revisions"), [("before_call", 0), ("after_call", 1)])
@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (AwsError("ServerException", "oops", 500), "ServerException"),
        (LostReply(), ConnectionClosedError.__name__),
        (KeyboardInterrupt(), "KeyboardInterrupt"),
    ],
)
def test_a_fault_strikes_before_or_after_the_write(aws, sandbox, when, revisions, fault, seen):
    getattr(sandbox, when).append(raising(fault))
    with pytest.raises(BaseException) as caught:
        aws.register()
    assert (caught.typename, len(sandbox.revisions)) == (seen, revisions)
    assert sandbox.calls[0].error and sandbox.calls[0].performed == bool(revisions)


@pytest.mark.parametrize(
    ("action", "service", "operation", "denied", "throttled"),
    [
        (
            "batch:Describe*",
            "batch",
            "DescribeJobQueues",
            "AccessDeniedException",
            "TooManyRequestsException",
        ),
        (
            "states:ListStateMachines",
            "stepfunctions",
            "ListStateMachines",
            "AccessDeniedException",
            "ThrottlingException",
        ),
        ("ec2:*", "ec2", "DescribeLaunchTemplates", "UnauthorizedOperation", "RequestLimitExceeded"),
        (
            "tag:GetResources",
            "resourcegroupstaggingapi",
            "GetResources",
            "AccessDeniedException",
            "ThrottledException",
        ),
        ("s3:*", "s3", "ListBuckets", "AccessDenied", "SlowDown"),
    ],
)
def test_each_service_denies_and_throttles_with_its_own_code(
    sandbox, action, service, operation, denied, throttled
):
    sandbox.deny(action)
    with refused("is not authorized", denied):
        sandbox.call(service, operation)
    sandbox.allow_all()
    sandbox.limit_rate(2)
    sandbox.call(service, operation)
    sandbox.call(service, operation)
    with refused("", throttled):
        sandbox.call(service, operation)
    sandbox.advance(0.5)
    sandbox.call(service, operation)


def test_stale_reads_show_recent_states_and_leave_the_model_alone(aws, sandbox):
    def seen():
        revisions = aws.batch.describe_job_definitions()["jobDefinitions"]
        return tuple((one["status"], len(one["tags"])) for one in revisions)

    sandbox.stale_reads(0.9, seconds=3)
    arn = aws.register(tags={"a": "1"})
    aws.advance(1)
    aws.batch.tag_resource(resourceArn=arn, tags={"b": "2"})
    aws.advance(1)
    aws.batch.deregister_job_definition(jobDefinition=arn)
    assert {seen() for _ in range(60)} == {(), (("ACTIVE", 1),), (("ACTIVE", 2),), (("INACTIVE", 2),)}
    aws.advance(3)
    assert {seen() for _ in range(20)} == {(("INACTIVE", 2),)}
    aws.register()
    sandbox.stale_reads(0)
    assert {len(seen()) for _ in range(20)} == {2}


def history(aws, seed, steps, stale=0):
    aws.restart(seed)
    aws.sandbox.stale_reads(stale)
    aws.create_template()
    aws.stack(EC2 | {"maxvCpus": 2})
    aws.submit(arrayProperties={"size": 5})
    execution = aws.start(aws.create_machine(chain(wait(4000), task("job"), task("job"))))
    aws.update_environment(computeResources={"instanceTypes": ["c6i"]})
    for _ in range(steps):
        aws.advance(3 * 86400 / steps)
        aws.batch.describe_jobs(jobs=list(aws.sandbox.jobs))
    aws.sandbox.stale_reads(0)
    jobs = [aws.job(job_id) for job_id in aws.sandbox.jobs]
    return (
        jobs,
        aws.execution(execution),
        aws.sandbox.casualties,
        [call.params for call in aws.sandbox.writes()],
    )


def test_the_outcome_depends_on_the_seed_alone(aws):
    assert history(aws, 1, steps=1) == history(aws, 1, steps=144) == history(aws, 1, steps=144, stale=1)
    assert history(aws, 1, steps=1) != history(aws, 2, steps=1)


def test_concurrent_registrations_serialise(aws):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: aws.register(), range(200)))) == 200


def test_regions_are_separate(aws, sandbox):
    aws.register()
    ireland = sandbox.session().create_client("batch", region_name="eu-west-1")
    assert ireland.describe_job_definitions()["jobDefinitions"] == []
    arn = ireland.create_scheduling_policy(name="p")["arn"]
    assert arn.startswith("arn:aws:batch:eu-west-1:") and list(sandbox.state("eu-west-1").policies) == ["p"]


def test_an_unmodelled_operation_says_so(aws):
    with refused("The sandbox does not model batch DescribeServiceEnvironments"):
        aws.batch.describe_service_environments()


def test_moto_serves_the_rest_and_keeps_sandboxes_apart(sandbox):
    s3, lock = sandbox.client("s3"), {"Bucket": "locks", "Key": "stack"}
    s3.create_bucket(Bucket="locks")
    s3.put_object(**lock, Body=b"mine", IfNoneMatch="*")
    with refused("PreconditionFailed"):
        s3.put_object(**lock, Body=b"yours", IfNoneMatch="*")
    other = Sandbox(ManualClock(), account="999999999999")
    other.call("s3", "CreateBucket", {"Bucket": "locks"})
    assert other.call("s3", "ListObjectsV2", {"Bucket": "locks"})["KeyCount"] == 0
    assert ":999999999999:" in other.call("iam", "CreateUser", {"UserName": "u"})["User"]["Arn"]
    assert s3.get_object(**lock)["Body"].read() == b"mine"
    sandbox.reset()
    assert s3.list_buckets()["Buckets"] == []


def test_the_policies_that_aws_manages_exist():
    iam, arn = Sandbox().client("iam"), "arn:aws:iam::aws:policy/service-role/AWSBatchServiceRole"
    iam.create_role(RoleName="service", AssumeRolePolicyDocument="{}")
    iam.attach_role_policy(RoleName="service", PolicyArn=arn)
    (attached,) = iam.list_attached_role_policies(RoleName="service")["AttachedPolicies"]
    assert attached["PolicyArn"] == arn


def test_remembered_instance_types_are_still_logged_filtered_and_denied():
    sandbox = Sandbox()

    def names(name):
        found = sandbox.client("ec2").describe_instance_types(InstanceTypes=[name])["InstanceTypes"]
        return [one["InstanceType"] for one in found]

    asked = ["m6i.large", "c6i.large", "m6i.large"]
    assert [names(name) for name in asked] == [[name] for name in asked]
    assert len(sandbox.calls) == 3
    sandbox.deny("ec2:DescribeInstanceTypes")
    with pytest.raises(ClientError):
        names("m6i.large")
