import pytest

from batchwright.sandbox import CasualtyCause
from tests.sandbox.support import EC2, container, refused
from tests.world import DAY, pipeline


def test_a_job_goes_through_its_statuses(aws):
    aws.stack()
    job = aws.submit(settle=0)
    seen = []
    for seconds in (0, 0.25, 0.25, 0.5, 3599, 1):
        aws.advance(seconds)
        seen.append(aws.status(job))
    assert seen == ["SUBMITTED", "RUNNABLE", "STARTING", "RUNNING", "RUNNING", "SUCCEEDED"]


@pytest.mark.parametrize(
    ("command", "seconds", "exit_code"),
    [
        (["echo", "sleep", "5"], 0, 0),
        (["sh", "-c", "sleep 7"], 7, 0),
        (["sleep", "Ref::time"], 9, 0),
        (["false"], 0, 1),
        (["/bin/bash", "-c", "sleep 2; exit 3"], 2, 3),
        (["sh", "-c", "if [ -f x ]; then exit 1; fi; sleep 2"], 2, 0),
        (["bash", "-c", "while [ $i -le 5 ]; do sleep 9; done && true || exit 1; sleep 1 && exit 4"], 1, 4),
        (
            [
                "sh",
                "-c",
                "[ -f x ] && exit 1; f() { exit 2; }; (exit 3); case $a in b) exit 5;; esac; sleep 3",
            ],
            3,
            0,
        ),
        (["sh", "-c", "echo 'done; exit 1' \"; exit 2\" # ; exit 3\nsleep 1"], 1, 0),
        (["sh", "-c", 'x=1; exec "$@"', "sh", "sleep", "4"], 4, 0),
    ],
)
def test_the_command_decides_the_outcome(aws, command, seconds, exit_code):
    aws.stack()
    job = aws.job(aws.submit(containerOverrides={"command": command}, parameters={"time": "9"}, settle=60))
    assert (job["stoppedAt"] - job["startedAt"], job["container"]["exitCode"]) == (seconds * 1000, exit_code)
    assert job["status"] == ("FAILED" if exit_code else "SUCCEEDED")


def test_jobs_fill_the_environments_in_order_then_wait(aws, sandbox):
    aws.stack(EC2 | {"maxvCpus": 1})
    aws.create_environment("spare", EC2 | {"maxvCpus": 1})
    aws.update_queue("pool", "spare")
    first, second, third = aws.submit(), aws.submit(), aws.submit()
    assert [sandbox.jobs[job].environment.name for job in (first, second)] == ["pool", "spare"]
    assert aws.status(third) == "RUNNABLE"
    sandbox.finish_job(second)
    aws.advance(1)
    assert (aws.status(second), sandbox.jobs[third].environment.name) == ("SUCCEEDED", "spare")


@pytest.mark.parametrize(("rules", "attempts"), [([], 3), ([{"onExitCode": "4*", "action": "EXIT"}], 1)])
def test_retries_follow_the_strategy(aws, rules, attempts):
    aws.stack()
    aws.register("job", "exit", "42", retryStrategy={"attempts": 3, "evaluateOnExit": rules})
    job = aws.job(aws.submit(settle=60))
    assert (job["status"], len(job["attempts"])) == ("FAILED", attempts)


def test_a_timeout_is_not_retried(aws):
    aws.stack()
    job = aws.job(
        aws.submit(timeout={"attemptDurationSeconds": 60}, retryStrategy={"attempts": 2}, settle=99)
    )
    assert (job["status"], len(job["attempts"])) == ("FAILED", 1)


def test_dependants_wait_and_fail_with_their_dependency(aws, sandbox):
    aws.stack()
    first = aws.submit()
    second = aws.submit(dependsOn=[{"jobId": first}])
    assert aws.status(second) == "PENDING"
    sandbox.fail_job(first)
    assert aws.job(second)["statusReason"] == "Dependent Job failed"


def test_an_array_parent_is_pending_while_its_children_run(aws, switch):
    aws.restart(queue_lists_array_children=switch)
    aws.stack()
    parent = aws.submit(arrayProperties={"size": 2})
    children = [f"{parent}:1", f"{parent}:0"]
    assert aws.listed(jobQueue="main", jobStatus="PENDING") == [parent]
    assert aws.listed(jobQueue="main") == (children if switch else [])
    assert aws.listed(arrayJobId=parent) == children
    assert aws.job(parent)["arrayProperties"]["statusSummary"]["RUNNING"] == 2
    aws.advance(3600)
    assert aws.status(parent) == "SUCCEEDED"


def test_a_failure_runs_down_a_long_sequential_array(aws, sandbox):
    aws.stack()
    parent = aws.submit(arrayProperties={"size": 2000}, dependsOn=[{"type": "SEQUENTIAL"}])
    assert aws.listed(arrayJobId=parent) == [f"{parent}:0"]
    sandbox.fail_job(f"{parent}:0")
    assert aws.job(parent)["arrayProperties"]["statusSummary"]["FAILED"] == 2000
    assert aws.status(parent) == "FAILED"


@pytest.mark.parametrize("waiting", ["retry", "array child", "held"])
def test_deregistration_may_kill_what_has_yet_to_start(aws, sandbox, waiting, switch):
    aws.restart(deregistration_kills_waiting_jobs=switch)
    aws.stack(EC2 | {"maxvCpus": 1})
    if waiting == "retry":
        job = aws.submit(retryStrategy={"attempts": 2})
        sandbox.fail_job(job)
    elif waiting == "array child":
        job = aws.submit(arrayProperties={"size": 2})
    else:
        job = aws.submit(dependsOn=[{"jobId": aws.submit()}])
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    aws.advance(86400)
    assert aws.status(job) == ("FAILED" if switch else "SUCCEEDED")
    assert aws.causes() == [("job", CasualtyCause.DEREGISTERED)] * switch


def test_cancel_spares_a_running_job_and_terminate_does_not(aws):
    aws.stack()
    running, queued = aws.submit(), aws.submit(settle=0)
    for job in (running, queued):
        aws.batch.cancel_job(jobId=job, reason="no")
    assert (aws.status(running), aws.status(queued)) == ("RUNNING", "FAILED")
    aws.batch.terminate_job(jobId=running, reason="now")
    aws.advance(7200)
    assert (aws.status(running), aws.job(running)["statusReason"], aws.causes()) == ("FAILED", "now", [])


def test_listing_quirks(aws):
    aws.stack()
    arn = aws.register("quick")
    finished, running = aws.submit("quick"), aws.submit()
    summaries = aws.batch.list_jobs(jobQueue="main")["jobSummaryList"]
    assert [summary["jobId"] for summary in summaries] == [running]
    assert "jobDefinition" not in summaries[0]
    assert aws.listed(jobQueue="unknown") == []
    for value in ("quick", "qu*", arn):
        filters = [{"name": "JOB_DEFINITION", "values": [value]}]
        assert aws.listed(jobQueue="main", jobStatus="RUNNING", filters=filters) == [finished]
    with refused("Only one filter key-value pair can be specified."):
        aws.listed(jobQueue="main", filters=filters * 2)
    with refused("Exactly one of"):
        aws.listed()


def test_a_job_is_traced_to_its_environment_only_through_ecs(aws, sandbox, switch):
    aws.restart(jobs_have_task_arns=switch)
    aws.stack()
    job = aws.job(aws.submit())
    cluster = aws.environment()["ecsClusterArn"]
    tasks = sandbox.client("ecs").list_tasks(cluster=cluster)["taskArns"]
    assert [task.split("/")[1] for task in tasks] == [cluster.split("/")[1]]
    found = sandbox.client("ecs").describe_tasks(cluster=cluster, tasks=[*tasks, "0" * 32])
    assert [(task["taskArn"], task["lastStatus"]) for task in found["tasks"]] == [(tasks[0], "RUNNING")]
    assert [failure["reason"] for failure in found["failures"]] == ["MISSING"]
    assert job["container"].get("taskArn") == (tasks[0] if switch else None)
    assert (
        sandbox.client("ecs").describe_clusters(clusters=[cluster])["clusters"][0]["runningTasksCount"] == 1
    )


def test_ecs_eks_and_multinode_jobs(aws):
    aws.stack()
    busy = container("sleep", "60")
    aws.register("ecs", ecsProperties={"taskProperties": [{"containers": [busy]}]})
    assert "taskArn" in aws.job(aws.submit("ecs"))["ecsProperties"]["taskProperties"][0]
    pod = {"containers": [{"image": "i", "command": ["sleep"], "args": ["60"]}]}
    aws.register("eks", eksProperties={"podProperties": pod})
    cluster = {"eksClusterArn": "arn:aws:eks:us-east-1:123456789012:cluster/k", "kubernetesNamespace": "n"}
    aws.create_environment("pods", eksConfiguration=cluster)
    aws.create_queue("pods", name="pods")
    on_eks = aws.job(aws.submit("eks", jobQueue="pods"))
    assert on_eks["status"] == "RUNNING" and "taskArn" not in str(on_eks)
    spans = [{"targetNodes": "0:", "container": busy}]
    aws.register("mpi", nodeProperties={"numNodes": 2, "mainNode": 0, "nodeRangeProperties": spans})
    parent = aws.submit("mpi", nodeOverrides={"numNodes": 3})
    assert "container" not in aws.job(parent)
    assert aws.listed(multiNodeJobId=parent) == [f"{parent}#{node}" for node in range(3)]
    assert "taskArn" in aws.job(f"{parent}#2")["container"]


def test_too_many_propagated_tags_fail_the_job(aws):
    aws.stack()
    aws.register(tags={str(n): "" for n in range(50)}, propagateTags=True)
    assert [aws.status(aws.submit()), aws.status(aws.submit(tags={"more": ""}))] == ["SUCCEEDED", "FAILED"]


def test_the_log_says_that_nothing_ran(aws, sandbox):
    aws.stack()
    stream = {
        "logGroupName": "/aws/batch/job",
        "logStreamName": aws.job(aws.submit())["container"]["logStreamName"],
    }
    first = sandbox.client("logs").get_log_events(**stream, startFromHead=True)
    assert "runs no command" in first["events"][0]["message"]
    rest = sandbox.client("logs").get_log_events(**stream, nextToken=first["nextForwardToken"])
    assert (rest["events"], rest["nextForwardToken"]) == ([], first["nextForwardToken"])


def test_a_finished_job_is_forgotten_after_a_week(world):
    world.apply(pipeline())
    short, long = world.submit(0), world.submit(9 * DAY)

    def shown():
        filters = [{"name": "AFTER_CREATED_AT", "values": ["1"]}]
        listings = ({"filters": filters}, {"jobStatus": "SUCCEEDED"})
        listed = [world.batch.list_jobs(jobQueue="main", **query)["jobSummaryList"] for query in listings]
        described = world.batch.describe_jobs(jobs=[long, short])["jobs"]
        return [[job["jobId"] for job in found] for found in (described, *listed)]

    world.advance(6 * DAY)
    assert shown() == [[long, short], [long, short], [short]]
    world.advance(2 * DAY)
    assert shown() == [[long], [long], []]
