"""New capacity is proved by a job before any queue is given it."""

import itertools

import pytest

from tests.world import DAY, ENGINE, definition, environment, queue, template

GOOD, DEAD = "ami-0123456789abcdef0", "ami-dead0000000000001"


class Killed(BaseException):
    pass


def stack(image=None, command=("sleep", "30"), canary="smoke", **resources):
    resources |= {"imageId": image} if image else {}
    return {
        "stack": "s",
        "computeEnvironments": {"spot": environment(resources=resources, lifecycle={"canary": canary})},
        "jobQueues": {"main": queue("spot")},
        "jobDefinitions": {"align": definition(), "smoke": definition(container={"command": list(command)})},
    }


@pytest.fixture
def world(make_world):
    world = make_world()
    world.apply(stack())
    return world


def canaries(world):
    return [job for job in world.sandbox.jobs.values() if job.name.startswith("canary-")]


def writes_to(world, name, since):
    return [w.operation for w in world.sandbox.writes(ENGINE)[since:] if f"/{name}'" in str(w.params)]


def kill_after(world, number):
    """The process dies after that many more writes."""
    left = itertools.count(number - 1, -1)

    def hook(call):
        if call.caller == ENGINE and call.is_write and next(left) == 0:
            world.sandbox.after_call.remove(hook)
            raise Killed

    world.sandbox.after_call.append(hook)
    return lambda: hook in world.sandbox.after_call and world.sandbox.after_call.remove(hook)


def assert_only(world, name):
    assert (list(world.environments()), list(world.queues()), world.members()) == ([name], ["main"], [name])
    assert world.sandbox.casualties == []


def test_a_first_environment_is_proved_too(world):
    assert [job.status for job in canaries(world)] == ["SUCCEEDED"]
    assert_only(world, "spot")
    world.assert_converged()


def test_no_queue_moves_before_the_canary_has_succeeded(world):
    (change,) = [one for one in world.plan(stack(GOOD)).changes if one.address.startswith("compute")]
    assert change.action == "replace"  # though it is idle
    assert "run smoke:1 on it through a temporary queue" in change.steps[1]
    seen = []
    world.sandbox.before_call.append(
        lambda call: (
            str(call.params.get("jobQueue")).endswith("/main")
            and call.is_write
            and seen.append(canaries(world)[-1].status)
        )
    )
    world.apply(wait=60)
    (new,) = world.members()
    assert (set(seen), canaries(world)[-1].environment.name) == ({"SUCCEEDED"}, new)
    assert_only(world, new)
    assert any("the canary" in event.message and event.kind == "waiting" for event in world.events)
    world.assert_converged()


def test_scaling_needs_no_canary(world):
    assert world.writes_of(lambda: world.apply(stack(maxvCpus=128))) == ["UpdateComputeEnvironment"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (stack(DEAD), ["was still RUNNABLE after 20m", "do not join its cluster", DEAD]),
        (stack(GOOD, ["false"]), ["FAILED", "exit code 1", "Its last log lines", "false"]),
        (stack(GOOD, ["sleep", "999"], {"jobDefinition": "smoke", "timeout": "5m"}), ["RUNNING after 5m"]),
    ],
)
def test_a_failure_leaves_the_old_environment_untouched(world, cli, edit, words):
    job, since = world.submit(DAY), len(world.sandbox.writes(ENGINE))
    ran = cli("apply", "--yes", "--wait", "0s", stack=edit)
    assert ran.status == 1
    said = " ".join((ran.out + ran.err).split())
    assert [one for one in [*words, "spot stays in service"] if one not in said] == []
    assert writes_to(world, "spot", since) == writes_to(world, "main", since) == []
    assert_only(world, "spot")
    assert world.job_status(job) == "RUNNING"
    assert all(one.finished for one in canaries(world))


def test_a_bad_ami_in_a_launch_template(make_world):
    def with_template(image):
        worker = template()
        worker["launchTemplateData"]["imageId"] = image
        return {
            **stack(launchTemplate={"launchTemplateName": "worker"}),
            "launchTemplates": {"worker": worker},
        }

    world = make_world()
    world.apply(with_template(GOOD))
    assert not world.try_apply(with_template(DEAD)).ok
    assert_only(world, "spot")
    assert world.job_status(world.submit()) == "RUNNING"
    world.apply(with_template(GOOD))
    assert world.job_status(world.submit()) == "RUNNING"


def test_a_first_environment_that_fails_gets_no_queue(make_world):
    world = make_world()
    assert not world.try_apply(stack(DEAD)).ok
    assert (world.environments(), world.queues()) == ({}, {})
    world.apply(stack(GOOD))
    assert_only(world, "spot")


@pytest.mark.parametrize("then", ["again", "reverted", "pruned"])
@pytest.mark.parametrize("image", [GOOD, DEAD])
def test_a_kill_after_any_write(world, image, then):
    edit = stack(image, canary={"jobDefinition": "smoke", "timeout": "2m"})
    for number in itertools.count(1):
        world.sandbox.reset(clock=world.clock)
        world.apply(stack())
        disarm = kill_after(world, number)
        try:
            world.try_apply(edit, wait=60)
        except Killed:
            world.advance(6)
        else:
            disarm()
            break
        assert not any(world.sandbox.environments[name].is_dead for name in world.members())
        if then == "again":
            assert world.try_apply(wait=60).ok == (image == GOOD)
        elif then == "reverted":
            world.apply(stack(), wait=60)
        else:
            world.advance(DAY)
            world.prune()
            if image == GOOD:  # once it is proved, only an apply knows whether it is still wanted
                world.apply(wait=60)
        (name,) = world.members()
        assert_only(world, name)
        wanted = GOOD if image == GOOD and then != "reverted" else None
        assert world.environments()[name]["computeResources"].get("imageId") == wanted
    assert number > 7


def test_a_plan_after_a_kill_writes_nothing_and_says_what_is_left(world):
    kill_after(world, 3)
    with pytest.raises(Killed):
        world.apply(stack(DEAD))
    world.advance(3000)
    assert world.writes_of(world.plan) == []
    assert "yet to be proved" in str(world.plan().changes)


@pytest.mark.parametrize("action", ["CreateJobQueue", "SubmitJob", "ListJobs"])
def test_a_canary_that_cannot_be_run_proves_nothing(world, action):
    world.sandbox.deny(f"batch:{action}", caller=ENGINE)
    result = world.try_apply(stack(GOOD))
    assert f"batch:{action}" in str(result.failures)
    assert_only(world, "spot")


def test_destroy_takes_a_temporary_queue_too(world):
    kill_after(world, 3)
    with pytest.raises(Killed):
        world.apply(stack(DEAD))
    assert world.deployment().destroy().ok
    assert (world.environments(), world.queues()) == ({}, {})


def test_with_no_proof_the_plan_says_once_that_capacity_is_unproved(world, cli):
    assert cli("plan", stack=stack(GOOD, canary=False)).out.count("new capacity is unproved") == 1
    assert "unproved" not in cli("plan", stack=stack(canary=False, maxvCpus=99)).out
    assert "unproved" not in cli("plan", stack=stack(GOOD)).out


@pytest.mark.parametrize(
    ("canary", "words"),
    [
        ("smok", "smoke"),
        (["smoke"], "canary cannot be a list"),
        ({"jobDefinition": "smoke", "timeout": "0s"}, "nothing can succeed in 0s"),
        ({"jobDefinition": "smoke", "timout": "1m"}, "timeout"),
    ],
)
def test_a_mistake_in_the_setting(cli, canary, words):
    ran = cli("validate", stack=stack(canary=canary))
    assert (ran.status, words in ran.err, ran.err.count("batchwright.yaml:")) == (1, True, 1), ran.err


def test_the_old_environment_is_not_disabled_before_its_queue_has_the_new(world):
    def blue_green(image):
        file = stack()
        file["computeEnvironments"]["green"] = stack(image)["computeEnvironments"]["spot"]
        file["computeEnvironments"]["spot"]["state"] = "DISABLED"
        return {**file, "jobQueues": {"main": queue("spot", "green")}}

    assert not world.try_apply(blue_green(DEAD)).ok
    assert world.job_status(world.submit()) == "RUNNING"
    world.apply(blue_green(GOOD))
    assert [one["state"] for one in world.environments().values()].count("DISABLED") == 1
    world.assert_converged()


def test_a_first_canary_that_fails_and_is_killed_does_not_stand_in_the_way(make_world):
    world, bad = make_world(), stack(command=["false"])
    for number in itertools.count(1):
        world.sandbox.reset(clock=world.clock)
        disarm = kill_after(world, number)
        try:
            world.try_apply(bad)
        except Killed:
            world.advance(6)
        else:
            disarm()
            break
        world.apply(stack())
        assert_only(world, "spot")
    assert number > 7


def test_a_successor_that_a_run_without_a_canary_has_left_is_proved_too(world):
    world.submit(DAY)
    kill_after(world, 1)
    with pytest.raises(Killed):
        world.apply(stack(DEAD, canary=False))
    world.advance(5)
    assert "new capacity is unproved" in str(world.plan().changes)
    assert not world.try_apply(stack(DEAD)).ok
    assert_only(world, "spot")


def test_an_earlier_try_goes_with_the_one_that_failed(make_world):
    world = make_world()
    kill_after(world, 4)
    with pytest.raises(Killed):
        world.apply(stack(DEAD))
    assert not world.try_apply(stack("ami-dead2")).ok
    assert (world.environments(), world.queues()) == ({}, {})


def test_a_stale_read_does_not_take_back_a_success(world):
    world.sandbox.stale_reads(0.5)
    for number in range(12):
        world.apply(stack(f"ami-{number}"), wait=60)
        world.advance(5)
    assert len(canaries(world)) == 13
