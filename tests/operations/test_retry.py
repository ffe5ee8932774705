"""`retry`."""

import os
import subprocess

import pytest

from batchwright import Overrides
from tests.operations.test_iam_policy import assert_allowed
from tests.operations.test_run import failing
from tests.world import DAY, definition, pipeline, queue

SIZES = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "512"}]
MORE = {"command": ["sleep", "Ref::time"], "environment": [{"name": "SAMPLE", "value": "s1"}]}
BIGGER = {"resourceRequirements": [{"type": "MEMORY", "value": "900"}]}
OF_THE_JOB = {
    "parameters": {"time": "50"},
    "tags": {"team": "lab"},
    "propagateTags": True,
    "timeout": {"attemptDurationSeconds": 900},
    "retryStrategy": {"attempts": 1},
}
CONTAINER = {"image": "busybox", "command": ["true"], "resourceRequirements": SIZES}
IN_A_POD = {"name": "main", "image": "busybox", "command": ["sleep"], "args": ["1"]}
FLAVOURS = {
    "plain": (definition(), {"containerOverrides": MORE | BIGGER}),
    "legacy": (
        {"type": "container", "containerProperties": {"image": "busybox", "vcpus": 1, "memory": 512}},
        {"containerOverrides": MORE | {"memory": 900}},
    ),
    "ecs": (
        {
            "type": "container",
            "ecsProperties": {
                "taskProperties": [
                    {
                        "containers": [
                            CONTAINER | {"name": "main"},
                            CONTAINER | {"name": "side", "essential": False},
                        ]
                    }
                ]
            },
        },
        {
            "ecsPropertiesOverride": {
                "taskProperties": [{"containers": [MORE | {"name": "main"}, BIGGER | {"name": "side"}]}]
            }
        },
    ),
    "eks": (
        {
            "type": "container",
            "eksProperties": {
                "podProperties": {
                    "containers": [IN_A_POD | {"resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}]
                }
            },
        },
        {
            "eksPropertiesOverride": {
                "podProperties": {
                    "containers": [
                        {"name": "main", "image": "other", "args": ["50"], "env": MORE["environment"]}
                    ],
                    "metadata": {"labels": {"run": "7"}},
                }
            }
        },
    ),
    "nodes": (
        {
            "type": "multinode",
            "nodeProperties": {
                "numNodes": 2,
                "mainNode": 0,
                "nodeRangeProperties": [{"targetNodes": "0:", "container": CONTAINER}],
            },
        },
        {
            "nodeOverrides": {
                "numNodes": 3,
                "nodePropertyOverrides": [{"targetNodes": "0:", "containerOverrides": MORE | BIGGER}],
            }
        },
    ),
}


@pytest.fixture
def world(make_world, monkeypatch):
    world = make_world()
    world.apply(pipeline())
    world.drop_the_file(monkeypatch)
    return world


def failed(world, name="work", **fields):
    request = {"jobName": name, "jobQueue": "main", "jobDefinition": "align", "containerOverrides": MORE}
    request = {key: value for key, value in (request | OF_THE_JOB | fields).items() if value}
    job = world.batch.submit_job(**request)["jobId"]
    world.advance(3)
    world.sandbox.fail_job(job)
    return job


def failed_array(world, size, indexes, **fields):
    array = world.submit(60, arrayProperties={"size": size}, **fields)
    for index in indexes:
        world.sandbox.fail_job(f"{array}:{index}")
    world.advance(61 * (size // 64 + 1))
    return array


def described(world, job):
    return world.batch.describe_jobs(jobs=[job])["jobs"][0]


def retried(cli, *words):
    ran = cli("retry", "--no-follow", *words)
    assert (ran.status, ran.writes) == (0, ["SubmitJob"]), ran.err
    return ran.out.strip()


def refused(cli, *words):
    ran = cli("retry", "--no-follow", *words)
    assert (ran.status, ran.writes) == (1, [])
    return ran.err


def indexes_run_by(world, job):
    """Runs each child's shell for real, with a program that prints its index in the place of the job's."""
    found = described(world, job)
    container, size = found["container"], found.get("arrayProperties", {}).get("size")
    told = {one["name"]: one["value"] for one in container["environment"]}
    assert container["command"][4:] == ["sleep", "60"]
    command = [*container["command"][:4], "printenv", "AWS_BATCH_JOB_ARRAY_INDEX"]
    each = [{"AWS_BATCH_JOB_ARRAY_INDEX": str(index)} for index in range(size)] if size else [{}]
    return [int(subprocess.check_output(command, env={"PATH": os.defpath, **told, **own})) for own in each]


@pytest.mark.parametrize("as_assumed", [True, False])
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_it_is_given_all_that_the_job_was(world, cli, flavour, as_assumed):
    world.switch(commands_show_parameters=as_assumed, jobs_gain_a_tag=not as_assumed)
    body, overrides = FLAVOURS[flavour]
    world.batch.register_job_definition(jobDefinitionName="theirs", **body)
    job = failed(world, jobDefinition="theirs", **{"containerOverrides": None} | overrides)
    world.batch.register_job_definition(jobDefinitionName="theirs", **body)
    retry = retried(cli, job)
    first, again = world.sandbox.jobs[job], world.sandbox.jobs[retry]
    assert (again.spec, again.tags, again.revision.arn) == (first.spec, first.tags, first.revision.arn)
    assert again.name == f"retry-of-{job[:8]}-1-work"


def test_options_add_to_what_it_was_given_and_it_is_followed(world, cli):
    job = failed(world, containerOverrides=MORE | BIGGER)
    ran = cli("retry", "work", "--memory", "2048", "--env", "DEBUG=1", "--output", "json")
    assert (ran.status, ran.json["status"]) == (0, "SUCCEEDED")
    container = described(world, ran.json["id"])["container"]
    assert {one["name"] for one in container["environment"]} == {"SAMPLE", "DEBUG"}
    assert {"type": "MEMORY", "value": "2048"} in container["resourceRequirements"]
    assert f"has succeeded since, in {ran.json['id']}" in refused(cli, job)
    assert "has succeeded" in refused(cli, ran.json["id"])
    assert described(world, retried(cli, job, "--all"))["jobName"] == f"retry-of-{job[:8]}-2-work"


def test_the_newest_revision_gets_the_overrides_and_keeps_its_own_changes(world, cli):
    world.batch.register_job_definition(
        jobDefinitionName="align", **definition(container={"command": MORE["command"]})
    )
    job = failed(world, containerOverrides={"environment": MORE["environment"], **BIGGER})
    newer = {"image": "busybox:2", "command": ["echo"], "vcpus": 2, "memory": 512}
    world.batch.register_job_definition(
        jobDefinitionName="align", type="container", containerProperties=newer
    )
    world.batch.deregister_job_definition(jobDefinition="align:2")
    assert "With --newest, it runs on align:3" in refused(cli, job)
    container = described(world, retried(cli, job, "--newest"))["container"]
    assert container.items() >= (newer | {"memory": 900, "environment": MORE["environment"]}).items()


def test_overrides_that_the_newest_revision_has_no_place_for_are_refused(world, cli):
    job = failed(world)
    world.batch.register_job_definition(jobDefinitionName="align", **FLAVOURS["ecs"][0])
    assert "has other containers" in refused(cli, job, "--newest")


def test_a_parameter_that_would_not_arrive_is_refused(world, cli):
    assert "no Ref::time" in refused(cli, failed(world), "--parameter", "time=5")


def test_the_share_comes_along_unless_the_queue_has_none(world, cli):
    policy = world.batch.create_scheduling_policy(name="fair")["arn"]
    world.batch.create_job_queue(jobQueueName="fair", schedulingPolicyArn=policy, **queue("spot"))
    world.advance(2)
    jobs = [
        failed(world, jobQueue="fair", shareIdentifier="lab", schedulingPriorityOverride=7) for _ in range(3)
    ]
    words = ((), ("--share", "ops"), ("--queue", "main"))
    again = [described(world, retried(cli, job, *more)) for job, more in zip(jobs, words, strict=True)]
    shares = [(job.get("shareIdentifier"), job.get("schedulingPriority")) for job in again]
    assert shares == [("lab", 7), ("ops", 7), (None, None)]


def test_a_retry_under_way_is_joined_even_in_another_queue(world, cli):
    world.batch.create_job_queue(jobQueueName="other", **queue("spot"))
    job = failed(world)
    again = retried(cli, job, "--queue", "other")
    for more in ((), ("--all",)):
        ran = cli("retry", job, "--no-follow", *more)
        assert (ran.status, ran.writes, ran.out.strip()) == (0, [], again)
    assert "still" in refused(cli, again)


def test_a_lost_reply_does_not_submit_twice(world):
    job = failed(world)
    world.sandbox.after_call.append(failing("SubmitJob"))
    again = world.deployment().retry(job, follow=False)
    assert list(world.sandbox.jobs) == [job, again.id]


def test_only_an_array_s_failed_indexes_run_and_each_until_it_succeeds(world, cli):
    array = failed_array(world, 12, (0, 3, 10, 11))
    first = retried(cli, array)
    assert indexes_run_by(world, first) == [0, 3, 10, 11]
    world.advance(3)
    for child in (1, 3):
        world.sandbox.fail_job(f"{first}:{child}")
    world.advance(100)
    second = retried(cli, first)
    assert indexes_run_by(world, second) == [3, 11]
    world.advance(3)
    world.sandbox.fail_job(f"{second}:1")
    world.advance(100)
    third = retried(cli, array)
    assert indexes_run_by(world, third) == [11]
    world.advance(100)
    for job in (array, first, f"{array}:3", f"{array}:4"):
        assert "has succeeded" in refused(cli, job)
    whole = described(world, retried(cli, array, "--all"))
    assert (whole["arrayProperties"]["size"], whole["container"]["command"]) == (12, ["sleep", "60"])


def test_one_child_can_be_retried_and_is_then_not_owed(world, cli):
    array = failed_array(world, 5, (1, 2, 4))
    assert indexes_run_by(world, retried(cli, f"{array[:8]}:2")) == [2]
    assert indexes_run_by(world, retried(cli, array)) == [1, 4]


def test_more_failed_indexes_than_fit_take_two_retries(world, cli):
    array = world.submit(60, arrayProperties={"size": 1100})
    world.batch.cancel_job(jobId=array, reason="stop")
    world.advance(100)
    ran = cli("retry", array, "--no-follow")
    assert ran.status == 1 and "does not cover: 36" in ran.err
    assert indexes_run_by(world, retried(cli, array)) == list(range(1064, 1100))


@pytest.mark.parametrize("command", [[], ["--input", "x"]])
def test_a_part_of_an_array_is_refused_where_the_program_is_the_image_s(world, cli, command):
    world.batch.register_job_definition(
        jobDefinitionName="theirs", **definition(container={"command": command})
    )
    request = {"jobName": "a", "jobQueue": "main", "jobDefinition": "theirs", "arrayProperties": {"size": 3}}
    array = world.batch.submit_job(**request)["jobId"]
    world.advance(0.3)
    world.sandbox.fail_job(f"{array}:1")
    world.advance(10)
    assert "its image's own" in refused(cli, array)


def test_it_waits_for_what_the_job_depended_on(world, cli):
    first = failed(world, "first")
    second = world.submit(dependsOn=[{"jobId": first}])
    assert f"batchwright retry {first}" in refused(cli, second)
    retried(cli, first)
    assert "has not succeeded yet" in refused(cli, second)
    world.advance(100)
    assert described(world, retried(cli, second))["dependsOn"] == []


def test_a_name_is_not_guessed_at(world, cli):
    failed(world)
    failed(world)
    assert "Several jobs are named work" in refused(cli, "work")


def test_it_stays_within_its_policy(world):
    job = failed(world)
    assert_allowed(world, lambda: world.deployment().retry(job, Overrides(memory=600), on_log=print), "retry")


def test_a_second_job_is_not_taken_for_the_command(world, cli):
    first, second = failed(world), failed(world)
    for more in ((), ("--", "true")):
        assert "Give one job" in refused(cli, first, second, *more)
    assert described(world, retried(cli, first, "--", "echo", "--x"))["container"]["command"] == [
        "echo",
        "--x",
    ]


def test_a_retry_that_is_stuck_is_found_by_the_job_s_name(world, cli):
    failed(world, "big")
    stuck = retried(cli, "big", "--memory", "9999999")
    world.advance(3)
    assert f"batchwright cancel {stuck}" in refused(cli, "big", "--memory", "600")
    assert cli("why", "big", "--output", "json").json["jobId"] == stuck
    assert (cli("cancel", "big", "--yes").status, world.job_status(stuck)) == (0, "FAILED")
    assert cli("retry", "big", "--memory", "600").status == 0


def test_a_sequential_array_keeps_its_order(world, cli):
    array = world.submit(60, arrayProperties={"size": 4}, dependsOn=[{"type": "SEQUENTIAL"}])
    world.advance(62)
    world.sandbox.fail_job(f"{array}:1")
    assert "which has failed" in refused(cli, f"{array}:3")
    first = retried(cli, f"{array}:1")
    assert cli("retry", array, "--no-follow").writes == []
    world.advance(100)
    rest = retried(cli, array)
    assert (indexes_run_by(world, first), indexes_run_by(world, rest)) == ([1], [2, 3])
    assert described(world, rest)["dependsOn"] == [{"type": "SEQUENTIAL"}]


def test_an_index_depends_only_on_its_own_in_an_n_to_n_array(world, cli):
    first = failed_array(world, 3, [1])
    second = failed_array(world, 3, [2], dependsOn=[{"jobId": first, "type": "N_TO_N"}])
    assert f"batchwright retry {first}" in refused(cli, f"{second}:1")
    assert indexes_run_by(world, retried(cli, f"{second}:2")) == [2]


def test_it_does_not_succeed_while_another_retry_s_index_has_not(world, cli):
    array = failed_array(world, 4, (1, 2))
    other, _ = retried(cli, f"{array}:1"), retried(cli, f"{array}:2")
    world.during("GetLogEvents", lambda: world.sandbox.fail_job(other))
    ran = cli("retry", array)
    assert (ran.status, ran.writes) == (1, []) and "does not cover: 1" in ran.err


def test_a_failure_that_is_older_than_aws_s_memory_is_not_repeated_unasked(world, cli):
    array = world.submit(5 * DAY, arrayProperties={"size": 2})
    world.sandbox.fail_job(f"{array}:1")
    assert cli("retry", array, "--", "true").status == 0
    world.advance(8 * DAY)
    assert f"retry {array}:1 --all" in refused(cli, array)
