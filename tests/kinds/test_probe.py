"""With no canary in the file, a built-in probe proves new capacity, and proofs gate the whole deploy."""

import itertools

import pytest

from batchwright import BatchwrightError
from tests.kinds.test_canary import DEAD, GOOD, Killed, kill_after
from tests.world import DAY, ENGINE, definition, environment, fargate, passing, pipeline, queue, schedule

WORKER = {"launchTemplateName": "worker"}
QUICK = {"canary": {"timeout": "10s"}}
FIVE = ["a", "b", "c", "d", "e"]


def stack(image=None, name="spot", strategy="BEST_FIT_PROGRESSIVE", lifecycle=None, **resources):
    resources |= {"imageId": image} if image else {}
    return {
        "stack": "s",
        "computeEnvironments": {name: environment(None, strategy, resources, lifecycle=lifecycle or {})},
        "jobQueues": {"main": queue(name)},
        "jobDefinitions": {"align": definition()},
    }


def release(ami=GOOD, image="busybox:1", **overrides):
    """Five environments on one template, and every kind of thing that a caller can see."""
    file = pipeline(image)
    file["launchTemplates"]["worker"]["launchTemplateData"]["imageId"] = ami
    strategies = itertools.cycle(["BEST_FIT", "BEST_FIT_PROGRESSIVE"])
    file["computeEnvironments"] = {
        name: environment(WORKER, next(strategies), overrides.get(name), lifecycle=QUICK) for name in FIVE
    }
    file["jobQueues"] = {"main": queue("a", "b"), "rest": queue("c", "d"), "last": queue("e")}
    return {**file, "schedules": {"nightly": schedule()}}


@pytest.fixture
def world(make_world):
    world = make_world()
    world.apply(stack())
    return world


def probes(world):
    return [job for job in world.sandbox.jobs.values() if job.name == "canary-probe"]


def what_callers_see(world):
    box = world.sandbox
    return {
        "environments": {
            name: (one.image, one.state, one.resources) for name, one in box.environments.items()
        },
        "queues": {name: (one.environment_names, one.priority, one.tags) for name, one in box.queues.items()},
        "revisions": [one.arn for one in box.revisions.values() if one.status == "ACTIVE"],
        "defaults": [
            t["DefaultVersionNumber"] for t in world.ec2.describe_launch_templates()["LaunchTemplates"]
        ],
        "machines": {name: one.current.definition for name, one in box.machines.items()},
        "triggers": {arn: str(one.body) for arn, one in box.triggers.items()},
    }


def assert_nothing_is_left(world, name="spot"):
    seen = what_callers_see(world)
    assert (list(seen["environments"]), list(seen["queues"]), world.members()) == ([name], ["main"], [name])
    assert [arn for arn in seen["revisions"] if "align" not in arn] == []
    assert all(job.finished for job in probes(world))


def test_a_stack_s_first_environments_are_not_probed(make_world):
    world = make_world()
    assert "probe" not in str(world.plan(release()).changes)
    world.apply()
    assert probes(world) == []


@pytest.mark.parametrize("is_summarised", [True, False])
def test_an_update_in_place_follows_the_proof_and_keeps_the_name(world, is_summarised):
    world.switch(pull_failure_is_summarised=is_summarised)
    (change,) = world.plan(stack(GOOD, minvCpus=16)).changes
    assert (change.action, "starts one instance" in str(change.reasons)) == ("update", True)
    writes = world.writes_of(world.apply)
    assert writes.index("SubmitJob") < writes.index("UpdateComputeEnvironment")
    ((trial, image),) = [(job.environment, job.environment.image.id) for job in probes(world)]
    assert (trial.name != "spot", image, trial.resources["minvCpus"]) == (True, GOOD, 0)
    assert world.sandbox.environments["spot"].image.id == GOOD
    assert_nothing_is_left(world)
    world.assert_converged()


def test_the_trial_takes_over_if_a_job_arrives_during_the_proof(world):
    def file(image):
        told = {"environment": [{"name": "POOL", "value": "${{ computeEnvironments.spot.name }}"}]}
        return stack(image, minvCpus=2) | {"jobDefinitions": {"align": definition(container=told)}}

    world.apply(file(None))
    jobs = []
    world.during("CreateJobQueue", lambda: jobs.append(world.submit(DAY)))
    world.apply(file(GOOD))
    new, old = world.members()
    assert (old, world.job_status(jobs[0]), len(probes(world))) == ("spot", "RUNNING", 1)
    assert world.environments()[new]["computeResources"]["minvCpus"] == 2
    assert new in str(world.revisions()[3])
    assert world.plan().changes == ()


@pytest.mark.parametrize(
    "edit",
    [
        stack(DEAD),
        stack(DEAD, strategy="BEST_FIT"),
        stack(DEAD, "renamed"),
        stack(DEAD, lifecycle={"rollout": "in-place"}),
    ],
)
def test_an_ami_that_never_joins_takes_nothing_away(world, edit):
    before = what_callers_see(world)
    (failure,) = world.try_apply(edit).failures
    assert "do not join its cluster" in failure.cause
    assert what_callers_see(world) == before
    assert world.job_status(world.submit()) == "RUNNING"


def test_user_data_that_would_make_an_update_invalid_takes_nothing_away(make_world):
    world = make_world()
    world.apply(pipeline())
    before = what_callers_see(world)
    broken = pipeline("busybox:2")
    broken["launchTemplates"]["worker"]["launchTemplateData"]["userData"] = (
        "Content-Type: multipart/mixed\n\nx"
    )
    (failure,) = world.try_apply(broken).failures
    assert "became INVALID" in failure.cause
    assert what_callers_see(world) == before


@pytest.mark.parametrize(
    ("edit", "number"),
    [
        ({"instanceRole": "other"}, 1),
        ({"subnets": ["subnet-2"]}, 1),
        ({"securityGroupIds": ["sg-2"]}, 1),
        ({"maxvCpus": 8}, 0),
        ({"instanceTypes": ["c6i"]}, 0),
    ],
)
def test_what_is_probed(world, edit, number):
    world.apply(stack(**edit))
    assert len(probes(world)) == number
    assert_nothing_is_left(world)


@pytest.mark.parametrize("off", [False, "false"])
def test_it_can_be_turned_off(world, off):
    edit = stack(GOOD, lifecycle={"canary": off})
    assert "unproved: its canary is turned off" in str(world.plan(edit).changes)
    assert world.writes_of(world.apply) == ["UpdateComputeEnvironment"]


def test_it_takes_a_timeout(world):
    result = world.try_apply(stack(DEAD, lifecycle={"canary": {"timeout": "3m"}}))
    assert "The probe" in str(result.failures) and "after 3m" in str(result.failures)


def test_where_no_probe_is_possible_the_plan_says_so(make_world):
    world = make_world()
    world.apply(stack() | {"computeEnvironments": {"spot": fargate()}})
    edit = stack() | {"computeEnvironments": {"spot": fargate(subnets=["subnet-2"])}}
    assert "no probe is possible on Fargate" in str(world.plan(edit).changes)
    assert world.writes_of(world.apply) == ["UpdateComputeEnvironment"]


@pytest.mark.parametrize("bad", [{"ami": DEAD}, {"ami": "ami-2", "d": {"imageId": DEAD}}])
def test_a_failed_proof_changes_nothing_and_is_said_once(make_world, cli, bad):
    world = make_world()
    world.apply(release())
    world.advance(5)
    before = what_callers_see(world)
    edit = release(image="busybox:2", **bad)
    edit["jobQueues"]["new"] = edit["jobQueues"].pop("last")
    edit["jobQueues"]["main"]["priority"] = 9
    edit["schedules"] = {}
    result = world.try_apply(edit)
    assert (len(result.failures), len(result.pending)) == (1, 0)
    assert {"jobDefinitions.align", "launchTemplates.worker", "schedules.nightly"} <= set(result.held_back)
    assert [event.kind for event in world.events].count("failed") == 1
    assert what_callers_see(world) == before

    assert [change.address for change in world.plan(release()).changes] == ["launchTemplates.worker"]
    assert world.writes_of(world.apply) == ["CreateLaunchTemplateVersion", "ModifyLaunchTemplate"]
    assert world.plan().changes == ()


def test_after_a_failed_proof_the_advice_is_not_to_try_again(world, cli):
    edit = stack(DEAD) | {"jobDefinitions": {"align": definition("busybox:2")}}
    ran = cli("apply", "--yes", stack=edit)
    assert ran.status == 1
    assert "failed before it changed anything that callers use. It held back 1 other change." in ran.out
    assert "carry on" not in ran.out


def mentioning(attribute, ami, image):
    file = pipeline(image, "${{ jobDefinitions.align." + attribute + " }}")
    file["launchTemplates"]["worker"]["launchTemplateData"]["imageId"] = ami
    file["computeEnvironments"]["spot"]["lifecycle"] = QUICK
    return file


def test_what_a_proof_only_mentions_is_held_back_too(make_world):
    world = make_world()
    world.apply(mentioning("name", GOOD, "busybox:1"))
    before = what_callers_see(world)
    assert "The probe" in str(world.try_apply(mentioning("name", DEAD, "busybox:2")).failures)
    assert what_callers_see(world) == before


def test_a_proof_that_needs_a_new_revision_is_refused_with_a_remedy_that_works(make_world):
    world = make_world()
    world.apply(mentioning("arn", GOOD, "busybox:1"))
    with pytest.raises(BatchwrightError, match=r"before the proof.*--target jobDefinitions\.align"):
        world.plan(mentioning("arn", GOOD, "busybox:2"))
    world.apply(targets=["jobDefinitions.align"])
    world.apply()
    assert world.plan().changes == ()


def test_a_canary_that_mentions_a_queue_lets_no_other_environment_through(make_world):
    def file(good, other, text):
        both = stack(good)
        both["computeEnvironments"]["c"] = environment(
            resources={"imageId": other}, lifecycle={"canary": {"jobDefinition": "smoke", "timeout": "10s"}}
        )
        both["jobDefinitions"]["smoke"] = passing(QUEUE="${{ jobQueues.main.arn }}", TEXT=text)
        return both

    world = make_world()
    world.apply(file("ami-1", "ami-1", "one"))
    assert not world.try_apply(file("ami-2", DEAD, "two")).ok
    assert ({one.image.id for one in world.sandbox.environments.values()}, world.active("smoke")) == (
        {"ami-1"},
        [1, 2],
    )


def test_the_summary_names_a_canary_s_own_revision(world, cli):
    edit = stack(DEAD, lifecycle={"canary": {"jobDefinition": "align", "timeout": "10s"}})
    ran = cli("apply", "--yes", stack=edit | {"jobDefinitions": {"align": definition("busybox:2")}})
    said = " ".join(ran.out.split())
    assert (
        "needed it jobDefinitions.align register align:2 Apply failed before it changed anything else" in said
    )


def test_a_template_alone_does_not_move_its_default(make_world):
    world = make_world()
    world.apply(pipeline())
    result = world.apply(pipeline(user_data="two"), targets=["launchTemplates.worker"])
    assert ("does not become the default" in str(result.warnings), what_callers_see(world)["defaults"]) == (
        True,
        [1],
    )
    world.apply()
    assert what_callers_see(world)["defaults"] == [2]


@pytest.mark.parametrize("strategy", ["BEST_FIT", "BEST_FIT_PROGRESSIVE"])
def test_an_environment_that_is_scaled_to_nothing_is_probed_too(make_world, strategy):
    world = make_world()
    world.apply(stack(strategy=strategy, maxvCpus=0))
    assert not world.try_apply(stack(DEAD, strategy=strategy, lifecycle=QUICK, maxvCpus=0)).ok
    world.apply(stack(GOOD, strategy=strategy, maxvCpus=0), wait=60)
    assert [(e.image.id, e.resources["maxvCpus"]) for e in world.sandbox.environments.values()] == [(GOOD, 0)]


def test_the_plan_says_when_one_instance_cannot_prove_every_ami(world):
    images = [{"imageType": "ECS_AL2023"}, {"imageType": "ECS_AL2023_NVIDIA", "imageIdOverride": GOOD}]
    assert "stay unproved" in str(
        world.plan(stack(instanceTypes=["m6i", "g5"], ec2Configuration=images)).changes
    )


def test_an_unproved_environment_is_not_given_up_to_nobody(world):
    kill_after(world, 4)
    with pytest.raises(Killed):
        world.apply(stack(DEAD, "renamed"))
    with pytest.raises(BatchwrightError, match="no stack could finish that"):
        world.deployment().release(everything=True)


def test_an_interrupted_proof_says_what_is_left(world):
    deployment = world.deployment(stack(GOOD))
    world.during("SubmitJob", deployment.stop)
    assert "A proof was under way" in str(deployment.apply().warnings)


def test_a_hot_fix_during_the_proof_is_not_undone(world):
    def hot_fix():
        fix = stack() | {"jobDefinitions": {"align": definition("busybox:fix")}}
        world.apply(fix, targets=["jobDefinitions.align"])

    world.during("SubmitJob", hot_fix)
    result = world.try_apply(stack(GOOD) | {"jobDefinitions": {"align": definition("busybox:2")}})
    assert [problem.cause[:27] for problem in result.failures] == ["Someone else has changed it"]
    assert (world.active(), world.sandbox.environments["spot"].image.id == GOOD) == ([1, 2], False)
    assert_nothing_is_left(world)


def test_a_good_release_goes_out_after_the_last_proof(make_world):
    world = make_world()
    world.apply(release())
    since = len(world.sandbox.writes(ENGINE))
    world.apply(release("ami-2", "busybox:2"), wait=60)
    writes = world.sandbox.writes(ENGINE)[since:]
    last_proof = max(number for number, call in enumerate(writes) if "passed=" in str(call.params))
    early = [call for call in writes[:last_proof] if "batchwright-canary-" not in str(call.params)]
    assert {call.operation for call in early} <= {
        *("CreateLaunchTemplateVersion", "CreateComputeEnvironment", "TagResource", "TerminateJob")
    }
    assert {one.image.id for one in world.sandbox.environments.values()} == {"ami-2"}
    assert ({"b", "d"} < world.environments().keys(), len(world.environments())) == (True, 5)
    world.assert_converged()


def test_a_template_version_that_is_asked_for_still_reaches_its_environments(make_world):
    world = make_world()
    world.apply(pipeline())
    world.apply(replace=["launchTemplates.worker"])
    assert world.sandbox.environments["spot"].template_version == 2


def test_an_environment_s_ami_beside_its_template_s_is_never_changed_in_place(make_world):
    """An update would boot the template's, and the trial the environment's."""
    world = make_world()
    world.apply(release())
    world.apply(release(DEAD, **{name: {"imageId": GOOD} for name in FIVE}), wait=60)
    assert {one.image.id for one in world.sandbox.environments.values()} == {GOOD}


@pytest.mark.slow
@pytest.mark.parametrize("then", ["again", "reverted", "pruned"])
@pytest.mark.parametrize("image", [GOOD, DEAD])
def test_a_kill_after_any_write(world, image, then):
    edit = stack(image, lifecycle=QUICK)
    for number in itertools.count(1):
        world.sandbox.reset(clock=world.clock)
        world.apply(stack())
        disarm = kill_after(world, number)
        try:
            world.try_apply(edit)
        except Killed:
            world.advance(6)
        else:
            disarm()
            break
        assert not world.sandbox.environments["spot"].is_dead
        if then == "again":
            assert world.try_apply().ok == (image == GOOD)
        elif then == "reverted":
            world.apply(stack())
        else:
            world.advance(DAY)
            world.prune()
        assert_nothing_is_left(world)
    assert number > 9


def test_a_probe_whose_queue_was_deleted_by_hand_is_cleared_away(world):
    kill_after(world, 3)
    with pytest.raises(Killed):
        world.apply(stack(DEAD))
    (temporary,) = world.queues().keys() - {"main"}
    world.batch.update_job_queue(jobQueue=temporary, state="DISABLED")
    world.advance(5)
    world.batch.delete_job_queue(jobQueue=temporary)
    world.advance(DAY)
    world.prune()
    assert_nothing_is_left(world)


def test_amazon_linux_2_is_not_left_until_the_file_says_which_image(make_world):
    world = make_world(amazon_linux_2_is_default=True, amazon_linux_2_blocked=False)
    world.apply(stack())
    world.switch(amazon_linux_2_is_default=False, amazon_linux_2_blocked=True)
    for edit in (stack(instanceTypes=["c6i"]), stack(subnets=["subnet-2"]), stack(name="renamed")):
        with pytest.raises(BatchwrightError, match=r"runs Amazon Linux 2.*ECS_AL2023, or to ECS_AL2 to stay"):
            world.plan(edit)
    world.apply(stack(maxvCpus=8))
    for image_type, lifecycle in (("ECS_AL2", {"canary": False}), ("ECS_AL2023", {})):
        world.apply(
            stack(lifecycle=lifecycle, subnets=["subnet-2"], ec2Configuration=[{"imageType": image_type}])
        )
        assert world.sandbox.environments["spot"].image.image_type == image_type


@pytest.mark.parametrize(("types", "then"), [(["m6i", "g5"], "ECS_AL2023"), (["g5"], "ECS_AL2023_NVIDIA")])
def test_removing_an_image_type_is_a_change_unless_aws_would_choose_it(make_world, types, then):
    world = make_world()
    world.apply(stack(instanceTypes=types, ec2Configuration=[{"imageType": "ECS_AL2023_NVIDIA"}]))
    world.apply(stack(instanceTypes=types))
    assert [one.image.image_type for one in world.sandbox.environments.values()] == [then]
    world.assert_converged()
