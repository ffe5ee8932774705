"""`why`: the cause, the evidence and the fix."""

import pytest

from batchwright import BatchwrightError
from tests.operations.neighbours import make_instance_role, make_network
from tests.sandbox.support import Aws, sizes
from tests.world import ENGINE, ROLE, definition, environment, queue

CLUSTER = "arn:aws:eks:us-east-1:123456789012:cluster/k"
DEAD = {"imageId": "ami-dead0000000000001"}
HUGE = {"command": ["true"], "resourceRequirements": sizes("1", "8192")}
SMALL = {"instanceTypes": ["m6i.large"], "maxvCpus": 2}


def deploy(world, resources=None, pool=None):
    pool = pool or environment(resources=resources)
    stack = {"stack": "s", "computeEnvironments": {"pool": pool}, "jobQueues": {"main": queue("pool")}}
    world.apply({**stack, "jobDefinitions": {"align": definition()}})


def why(world, job, after=0):
    world.advance(after)
    found = []
    assert world.writes_of(lambda: found.append(world.deployment().why(job))) == []
    return found[0]


def test_it_needs_no_file_and_takes_a_queue_s_name(world, cli):
    deploy(world, SMALL)
    head = world.submit(containerOverrides=HUGE)
    world.file.unlink()
    world.advance(200)
    ran = cli("why", "main")
    first, second = ran.out.splitlines()[:2]
    assert (ran.status, ran.writes) == (0, [])
    assert "leaves a job about 7,953 MiB; it asks for 8,192" in first and second.startswith("Fix:")
    assert head in ran.out and "(confirmed)" in ran.out
    assert cli("why", head, "--output", "json").json["code"] == "does-not-fit"


def test_a_job_behind_a_blocked_one(world):
    deploy(world, SMALL)
    head = world.submit(containerOverrides=HUGE)
    found = why(world, world.submit())
    assert (found.code, found.blocked, head in found.cause) == ("behind-a-blocked-job", True, True)


def test_plain_waiting_is_not_blocked_whatever_aws_says(world):
    deploy(world, SMALL)
    *_, first, second = [world.submit() for _ in range(4)]
    world.sandbox.give_reason(first, "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT \u2013 too large")
    found = why(world, first)
    assert (found.code, found.blocked, found.cause) == ("waiting", False, "pool is full")
    assert "not confirmed" in found.evidence[-1]
    assert why(world, second).cause == "It waits behind other work. pool is full"


@pytest.mark.parametrize(
    ("actions", "way_out", "fix"),
    [
        ([], "nat", "Attach AmazonEC2ContainerServiceforEC2Role"),
        (["ecs:*"], None, "add a NAT gateway"),
        (["ecs:*"], "nat", "Look at the AMI ami-dead"),
    ],
)
def test_instances_that_do_not_join(world, actions, way_out, fix):
    make_instance_role(world, inline=actions)
    deploy(world, {**DEAD, **make_network(world, way_out)})
    job = world.submit()
    assert not why(world, job, after=120).blocked  # an instance may still be booting
    for after in (600, 7200):  # while it is VALID, and once AWS has given up
        found = why(world, job, after)
        assert (found.code, found.blocked, found.unchecked) == ("instances-do-not-join", True, ())
        assert fix in found.fix


@pytest.mark.parametrize(
    ("message", "fix"),
    [
        ("You have requested more vCPU capacity than your current vCPU limit of 0 allows", "vCPU quota"),
        ("There are not enough free addresses in subnet 'subnet-1'", "free addresses"),
        ("We currently do not have sufficient m6i.large capacity", "other zones"),
    ],
)
def test_launches_that_fail(world, message, fix):
    deploy(world)
    world.sandbox.fail_launches("pool", message)
    found = why(world, world.submit(), after=200)
    assert (found.code, fix in found.fix, message in str(found.evidence)) == ("launches-fail", True, True)


def test_environments_that_take_no_job(world):
    deploy(world)
    world.batch.update_compute_environment(computeEnvironment="pool", state="DISABLED")
    job = world.submit()
    assert "pool is DISABLED" in why(world, job).cause
    world.sandbox.invalidate_environment("pool")
    assert "pool is INVALID" in why(world, job, after=5).cause


def test_an_unmanaged_environment_without_instances(world):
    deploy(world, pool={"type": "UNMANAGED", "serviceRole": ROLE})
    job = world.submit()
    assert why(world, job).code == "no-instances"
    world.sandbox.join_instances("pool")
    assert why(world, job, after=5).code == "not-stuck"


def test_a_consumable_resource(world):
    deploy(world)
    world.batch.create_consumable_resource(consumableResourceName="licence", totalQuantity=1)

    def needing(quantity):
        entry = {"consumableResource": "licence", "quantity": quantity}
        return world.submit(consumableResourcePropertiesOverride={"consumableResourceList": [entry]})

    found = [why(world, job) for job in (needing(1), needing(1), needing(2))]
    assert [(one.code, one.blocked) for one in found] == [
        ("not-stuck", False),
        ("consumable", False),
        ("consumable", True),
    ]


def test_dependencies_are_followed(world):
    deploy(world, SMALL)
    running = world.submit()
    waits = world.submit(dependsOn=[{"jobId": running}])
    found = why(world, waits)
    assert (found.code, found.blocked, running in found.evidence[0]) == ("dependency", False, True)
    world.sandbox.fail_job(running)
    assert running in why(world, waits, after=5).fix
    found = why(world, world.submit(dependsOn=[{"jobId": world.submit(containerOverrides=HUGE)}]))
    assert found.blocked and "8,192" in found.cause


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("CannotPullContainerError: write /var/lib/docker: no space left on device", "disk-full"),
        ("DockerTimeoutError: Could not transition to created; timed out", "docker-timeout"),
        ("CannotPullContainerError: pull image manifest has been retried 5 times", "cannot-pull"),
        ("ResourceInitializationError: unable to retrieve secret from asm", "cannot-initialise"),
        ("CannotStartContainerError: failed to initialize logging driver: AccessDenied", "cannot-log"),
        ("OutOfMemoryError: Container killed due to memory usage", "out-of-memory"),
        ('CannotStartContainerError: exec: "logistic.py": executable file not found', "cannot-start"),
        (None, "exited"),
    ],
)
def test_a_failed_job_has_its_container_s_reason(world, reason, code):
    deploy(world)
    job = world.submit()
    world.sandbox.fail_job(job, reason=reason)
    found = why(world, job)
    assert (found.code, (reason or "exit code 1") in found.evidence[0]) == (code, True)
    assert found.last_lines[-1] == "sleep 3600"


def test_a_log_that_begins_with_an_empty_page_still_gives_its_last_lines(world):
    world.switch(log_pages_may_be_empty=True)
    deploy(world)
    job = world.submit(containerOverrides={"command": ["false"]})
    assert why(world, job, after=60).last_lines[-1] == "false"


@pytest.mark.parametrize("shown", [True, False])
def test_an_eks_job_s_exit_code_is_found_in_its_attempts(world, shown):
    world.switch(pods_show_exit_codes=shown)
    world.file.write_text("stack: s")
    aws = Aws(world.sandbox)
    aws.create_environment(eksConfiguration={"eksClusterArn": CLUSTER, "kubernetesNamespace": "n"})
    aws.create_queue("pool")
    limits = {"limits": {"cpu": "1", "memory": "512Mi"}}
    container = {"image": "busybox", "command": ["sh", "-c", "exit 3"], "resources": limits}
    aws.register(eksProperties={"podProperties": {"containers": [container]}})
    found = why(world, aws.submit(), after=60)
    assert found.code == "exited" and "exit code 3" in found.evidence[0]


def test_an_image_of_another_architecture(world):
    deploy(world)
    world.batch.register_job_definition(jobDefinitionName="arm", **definition("tool:arm64"))
    assert why(world, world.submit(job_definition="arm")).code == "wrong-architecture"


def test_what_is_denied_is_said_and_not_guessed(world):
    deploy(world, DEAD)
    job = world.submit()
    world.sandbox.deny("ecs:*", "autoscaling:*", caller=ENGINE)
    found = why(world, job, after=1200)
    assert (found.code, found.blocked) == ("unknown", False)
    assert "ecs:ListContainerInstances" in found.unchecked[0]


def test_what_is_not_there(world):
    deploy(world)
    assert why(world, "main").cause == "No job is RUNNABLE in main"
    with pytest.raises(BatchwrightError, match=r"no job or queue mian.*main"):
        world.deployment().why("mian")


def test_run_says_why_its_job_waits_once(world, cli):
    deploy(world, DEAD)

    def cancel_after_an_hour(call):
        for job in world.sandbox.jobs.values():
            if world.clock.now().timestamp() > job.created_at + 3600 and not job.finished:
                world.sandbox.fail_job(job.id)

    world.sandbox.after_call.append(cancel_after_an_hour)
    ran = cli("run", "align", "--queue", "main")
    assert (ran.out + ran.err).count("start, but do not join its cluster") == 1


def test_status_leads_with_a_blocked_queue_and_sums_up_the_rest(world, cli):
    deploy(world, SMALL)
    world.submit()
    assert cli("status").out.splitlines()[2:] == [
        "Fine: computeEnvironments 1, jobQueues 1, jobDefinitions 1.",
        "Work: 1 running job on 1 vCPU, 0 waiting.",
        "No drift: AWS matches the stack file.",
    ]
    head = world.submit(containerOverrides=HUGE)
    lines = cli("status").out.splitlines()
    assert "unhealthy" in lines[2] and "blocked at its head" in lines[2]
    assert f"  For the evidence: batchwright why {head}" in lines
    assert cli("status", "--output", "json").json["blocked"][0]["code"] == "does-not-fit"


def test_time_spent_on_a_dependency_is_not_held_against_the_environment(world):
    deploy(world)
    first = world.submit(5)
    waits = world.submit(dependsOn=[{"jobId": world.submit(1800)}, {"jobId": first}])
    while world.job_status(waits) != "RUNNABLE":
        world.advance(
            0.1 if world.clock.now().timestamp() > world.sandbox.jobs[waits].created_at + 1795 else 2
        )
    assert not why(world, waits).blocked
