"""Each hazard that Batchwright guards against bites when the change is made naively."""

import json

import pytest

from batchwright.sandbox import CasualtyCause, LostReply
from tests.sandbox.support import EC2, FARGATE, ROLE, chain, container, refused, sizes, task, wait


def test_registering_the_same_body_again_makes_a_duplicate(aws):
    assert [aws.register()[-2:], aws.register()[-2:]] == [":1", ":2"]


def test_retrying_after_a_lost_reply_makes_a_duplicate(aws, sandbox):
    def lose_once(_call):
        sandbox.after_call.clear()
        raise LostReply

    sandbox.after_call.append(lose_once)
    with pytest.raises(Exception, match="Connection was closed"):
        aws.register()
    aws.register()
    assert list(sandbox.revisions) == ["job:1", "job:2"]


def test_a_state_machine_stays_on_the_old_revision(aws, sandbox):
    aws.stack()
    machine = aws.create_machine(chain(task("job:1")))
    aws.register("job", "new")
    execution = aws.start(machine)
    aws.advance(1)
    assert sandbox.executions[execution].jobs[0].revision.number == 1


def test_tags_stay_behind_on_the_old_revision(aws):
    old = aws.register(tags={"team": "a"})
    new = aws.register()
    aws.batch.tag_resource(resourceArn=old, tags={"cost": "b"})
    assert aws.definition(new)["tags"] == {}
    assert aws.definition(old)["tags"] == {"team": "a", "cost": "b"}


@pytest.mark.parametrize("version", [{}, {"version": "$Latest"}, {"version": "$Default"}])
def test_a_new_template_version_does_not_reach_the_environment(aws, sandbox, version):
    aws.create_template()
    aws.create_environment(resources=EC2 | {"launchTemplate": {"launchTemplateName": "worker", **version}})
    aws.ec2.modify_launch_template(LaunchTemplateName="worker", DefaultVersion=str(aws.add_version()))
    aws.update_environment(computeResources={"maxvCpus": 16}, settle=86400)
    assert sandbox.environments["pool"].template_version == 1


@pytest.mark.parametrize(
    "created_with", [{"resources": EC2 | {"allocationStrategy": "BEST_FIT"}}, {"serviceRole": ROLE}]
)
def test_some_environments_refuse_a_template_change(aws, created_with):
    aws.create_template()
    aws.create_environment(**created_with)
    with refused("can be updated only for"):
        aws.update_environment(computeResources={"launchTemplate": {"launchTemplateName": "worker"}})


def test_updating_a_busy_environment_kills_its_job_after_half_an_hour(aws):
    aws.stack()
    job = aws.submit()
    aws.update_environment(computeResources={"instanceTypes": ["c6i"]}, settle=1799)
    assert aws.status(job) == "RUNNING"
    aws.advance(1)
    assert aws.status(job) == "FAILED"
    assert aws.causes() == [("job", CasualtyCause.INFRASTRUCTURE_UPDATE)]


def test_deleting_an_attached_environment_fails_and_leaves_the_queue_stuck(aws):
    aws.stack()
    aws.update_environment(state="DISABLED")
    with refused("Cannot delete, found existing JobQueue relationship"):
        aws.batch.delete_compute_environment(computeEnvironment="pool")
    assert aws.status(aws.submit(settle=600)) == "RUNNABLE"


@pytest.mark.parametrize(("resources", "afterwards"), [(EC2, None), (FARGATE, "INVALID")])
def test_replacing_without_draining_kills_the_running_job(aws, resources, afterwards):
    aws.stack(resources)
    job = aws.submit()
    aws.create_environment("next", resources)
    aws.update_queue("next")
    aws.update_environment(state="DISABLED")
    aws.batch.delete_compute_environment(computeEnvironment="pool")
    aws.advance(1)
    assert aws.status(job) == "FAILED"
    assert aws.causes() == [("job", CasualtyCause.ENVIRONMENT_DELETED)]
    assert (aws.environment() or {}).get("status") == afterwards


def test_deregistering_at_once_fails_the_execution_later(aws):
    aws.stack()
    machine = aws.create_machine(chain(wait(600), task("job:1")))
    execution = aws.start(machine)
    aws.register("job", "new")
    aws.update_machine(machine, chain(wait(600), task("job:2")))
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    aws.advance(601)
    described = aws.execution(execution)
    assert (described["status"], described["error"]) == ("FAILED", "Batch.ClientException")
    assert described["cause"].endswith("job-definition/job:1 is not in ACTIVE status")
    assert aws.causes() == [("execution", CasualtyCause.DEREGISTERED)]


def test_what_reads_back_is_not_what_was_sent(aws):
    variables = [{"name": name, "value": "x"} for name in "ABCDEFGH"]
    sent = container(
        environment=[*variables, {"name": "EMPTY", "value": ""}],
        executionRoleArn=ROLE,
        resourceRequirements=sizes("0.25", "512"),
    )
    arn = aws.register(containerProperties=sent, platformCapabilities=["FARGATE"], retryStrategy={})
    described = aws.definition(arn)
    environment = described["containerProperties"]["environment"]
    assert environment != variables
    assert sorted(environment, key=json.dumps) == variables
    assert described["containerProperties"]["fargatePlatformConfiguration"] == {"platformVersion": "LATEST"}
    assert described["retryStrategy"] == {"evaluateOnExit": []}


def test_resending_desired_vcpus_fails_once_aws_has_moved_it(aws):
    aws.stack(EC2 | {"desiredvCpus": 0})
    aws.submit()
    assert aws.environment()["computeResources"]["desiredvCpus"] == 1
    with refused("Manually scaling down compute environment is not supported"):
        aws.update_environment(computeResources={"desiredvCpus": 0})


def test_deleting_a_queue_kills_its_jobs_and_breaks_its_workflows(aws):
    aws.stack()
    job = aws.submit()
    aws.start(aws.create_machine(chain(wait(0.5), task("job"))))
    aws.start(aws.create_machine(chain(wait(60), task("job")), name="later"))
    aws.update_queue(state="DISABLED")
    aws.batch.delete_job_queue(jobQueue="main")
    aws.advance(60)
    assert aws.status(job) == "FAILED"
    assert aws.causes() == [
        ("execution", CasualtyCause.QUEUE_DISABLED),
        ("job", CasualtyCause.QUEUE_DELETED),
        ("execution", CasualtyCause.QUEUE_MISSING),
    ]


def test_deleting_a_state_machine_ends_its_executions(aws):
    machine = aws.create_machine(chain(wait(60), wait(60)))
    execution = aws.start(machine)
    aws.advance(1)
    aws.states.delete_state_machine(stateMachineArn=machine)
    aws.advance(30)
    assert aws.states.describe_state_machine(stateMachineArn=machine)["status"] == "DELETING"
    with refused("StateMachineDeleting"):
        aws.create_machine(chain(wait(1)))
    aws.advance(31)
    assert aws.execution(execution)["status"] == "ABORTED"
    assert aws.causes() == [("execution", CasualtyCause.MACHINE_DELETED)]
    assert aws.states.list_state_machines()["stateMachines"] == []


def test_a_name_that_is_somebody_elses_is_taken_over_silently(aws):
    aws.stack()
    aws.register("job", "ours")
    assert aws.job(aws.submit("job"))["container"]["command"] == ["ours"]
    machine = aws.create_machine(chain(wait(1)), tags=[{"key": "owner", "value": "them"}])
    assert aws.create_machine(chain(wait(1)), tags=[{"key": "owner", "value": "us"}]) == machine
    assert aws.states.list_tags_for_resource(resourceArn=machine)["tags"][0]["value"] == "them"
