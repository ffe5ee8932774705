"""A launch template change reaches the environment, and no running job is killed (P3)."""

import pytest

from batchwright import BatchwrightError
from batchwright.sandbox import AwsError
from tests.world import CUSTOM_SERVICE_ROLE, ENGINE, definition, environment, fargate, queue, template

WORKER = {"launchTemplateName": "worker"}


def stack(user_data="one", environments=None, queues=None):
    return {
        "stack": "s",
        "launchTemplates": {"worker": template(user_data)},
        "computeEnvironments": environments or {"spot": environment(WORKER)},
        "jobQueues": queues or {"main": queue("spot")},
        "jobDefinitions": {"align": definition()},
    }


def versions(world, name="main"):
    """The template version that each environment of the queue really runs."""
    return [world.sandbox.environments[member].template_version for member in world.members(name)]


def change_of(plan, address="computeEnvironments.spot"):
    return next(change for change in plan.changes if change.address == address)


@pytest.fixture(params=[False, True], ids=["detach spares jobs", "detach kills jobs"])
def world(make_world, request):
    """Fails the test if work is lost, or if a queue cannot take a job after any write."""
    world = make_world(detach_kills_jobs=request.param)
    world.must_serve = True

    def check(call):
        box = world.sandbox
        queues = (one for one in box.queues.values() if "batchwright:canary" not in one.tags)
        for one in queues if call.is_write and call.caller == ENGINE and world.must_serve else ():
            assert one.state == "ENABLED"
            assert any(box.environments[name].usable for name in one.environment_names), call

    world.sandbox.after_call.append(check)
    yield world
    assert world.sandbox.casualties == []


@pytest.mark.parametrize("version", [None, "$Latest", "$Default"])
class TestNewUserData:
    def test_reaches_an_eligible_idle_environment_in_place(self, world, version):
        environments = {"spot": environment({**WORKER, "version": version})}
        world.apply(stack("one", environments))
        assert change_of(world.plan(stack("two", environments))).action == "update"
        world.apply()
        assert world.members() == ["spot"]
        assert versions(world) == [2]
        (update,) = [
            call.params
            for call in world.sandbox.writes(ENGINE)
            if call.operation == "UpdateComputeEnvironment" and "state" not in call.params
        ]
        assert update["computeResources"] == {
            "launchTemplate": {"launchTemplateId": world.sandbox.templates["worker"].id, "version": "2"}
        }
        assert update["updatePolicy"] == {"terminateJobsOnUpdate": False, "jobExecutionTimeoutMinutes": 7200}
        world.assert_converged()

    @pytest.mark.parametrize(
        ("fields", "reason"),
        [
            ({"strategy": "BEST_FIT"}, "replaced: BEST_FIT environments cannot change their launch template"),
            ({"serviceRole": CUSTOM_SERVICE_ROLE}, "custom service role"),
            ({}, "1 running job"),
        ],
    )
    def test_replaces_any_other_and_the_old_one_outlives_its_job(self, world, version, fields, reason):
        environments = {"spot": environment({**WORKER, "version": version}, **fields)}
        world.apply(stack("one", environments))
        job = world.submit(8 * 86400)
        change = change_of(world.plan(stack("two", environments)))
        assert change.action == "replace"
        assert reason in change.reasons[0]
        assert "1 running job" in change.protects[0]

        result = world.apply(wait=60)
        assert [note.message for note in result.pending] == ["spot is on its way out: 1 running job on spot"]
        assert versions(world) == [2, 1]
        later = world.submit(60)
        assert world.sandbox.jobs[later].environment.template_version == 2
        assert world.plan().changes == ()
        world.advance(8 * 86400)
        assert world.job_status(job) == "SUCCEEDED"
        world.prune()
        assert versions(world) == [2]
        assert list(world.environments()) == world.members()
        world.assert_converged()


def test_apply_sees_a_drain_through_when_it_ends_within_the_wait(world):
    world.apply(stack())
    job = world.submit(120)
    assert world.apply(stack("two"), wait=600).pending == ()
    assert world.job_status(job) == "SUCCEEDED"
    assert len(world.environments()) == 1


def test_a_job_that_arrives_after_the_plan_turns_the_update_into_a_replacement(world):
    world.apply(stack())
    world.sandbox.after_call.append(
        lambda call: call.operation == "CreateLaunchTemplateVersion" and world.submit()
    )
    assert change_of(world.apply(stack("two")).plan).action == "update"
    assert versions(world) == [2, 1]


def test_a_scaling_change_is_made_in_place_under_running_jobs(world):
    world.apply(stack())
    world.submit()
    bigger = stack(environments={"spot": environment(WORKER, resources={"maxvCpus": 512})})
    assert world.writes_of(lambda: world.apply(bigger)) == ["UpdateComputeEnvironment"]


@pytest.mark.parametrize(
    ("rollout", "busy", "members"), [("in-place", True, 1), ("replace", False, 1), ("replace", True, 2)]
)
def test_rollout_forces_the_choice(world, rollout, busy, members):
    environments = {"spot": environment(WORKER, lifecycle={"rollout": rollout})}
    world.apply(stack("one", environments))
    if busy:
        world.submit()
    result = world.apply(stack("two", environments))
    assert (world.members()[0] == "spot") == (rollout == "in-place")
    assert len(world.members()) == members
    assert any("5 more days" in warning.cause for warning in result.warnings) == (rollout == "in-place")


def test_in_place_is_refused_where_aws_would_refuse_it(world):
    environments = {"spot": environment(WORKER, "BEST_FIT", lifecycle={"rollout": "in-place"})}
    world.apply(stack("one", environments))
    with pytest.raises(BatchwrightError, match="cannot be updated in place: BEST_FIT"):
        world.plan(stack("two", environments))


def test_replace_makes_one_sibling_of_an_unchanged_environment(world):
    world.apply(stack())
    writes = world.writes_of(lambda: world.apply(replace=["computeEnvironments.spot"]))
    assert writes.count("CreateComputeEnvironment") == 1
    assert list(world.environments()) == world.members() != ["spot"]
    world.assert_converged()


def test_every_queue_of_a_shared_environment_moves_and_keeps_its_order(world):
    environments = {"spot": environment(WORKER), "other": environment()}
    queues = {"main": queue("spot", "other"), "low": queue("other", "spot")}
    world.apply(stack("one", environments, queues))
    world.submit(100)
    world.apply(stack("two", environments, queues), wait=600)
    assert (versions(world), versions(world, "low")) == ([2, None], [None, 2])
    world.assert_converged()


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("blocks", [False, True])
def test_all_environments_of_a_queue_change_at_once_and_prune_finishes(make_world, count, blocks):
    world = make_world(detach_kills_jobs=True, disabled_member_blocks_queue_update=blocks)
    environments = {name: environment(WORKER, "BEST_FIT") for name in "abc"[:count]}
    queues = {"main": queue(*environments)}
    world.apply(stack("one", environments, queues))
    job = world.submit()
    result = world.apply(stack("two", environments, queues))
    assert any("no spare slot" in warning.cause for warning in result.warnings) == (count == 3)
    assert world.job_status(world.submit(60)) == "RUNNING"
    assert world.plan().changes == ()
    world.advance(3600)
    world.prune()
    assert versions(world) == [2] * count
    assert len(world.environments()) == count
    assert world.job_status(job) == "SUCCEEDED"
    world.assert_converged()


def test_a_queue_that_is_not_ours_blocks_by_name_until_it_may_be_moved(world):
    world.apply(stack(environments={"spot": environment(WORKER, "BEST_FIT")}))
    world.batch.create_job_queue(jobQueueName="theirs", state="ENABLED", **queue("spot"))
    world.advance(2)
    with pytest.raises(BatchwrightError, match=r"the queue theirs .* lifecycle.moveForeignQueues"):
        world.try_apply(stack("two", {"spot": environment(WORKER, "BEST_FIT")}))
    assert len(world.sandbox.templates["worker"].versions) == 1
    world.submit(job_queue="theirs")
    world.apply(
        stack("two", {"spot": environment(WORKER, "BEST_FIT", lifecycle={"moveForeignQueues": True})})
    )
    world.advance(3600)
    world.prune()
    assert versions(world, "theirs") == [2]
    assert world.queues()["theirs"]["tags"] == {}


def test_a_removed_environment_stays_in_service_for_a_queue_that_is_not_ours(world):
    world.apply({"stack": "s", "computeEnvironments": {"spot": environment()}})
    world.batch.create_job_queue(jobQueueName="theirs", state="ENABLED", **queue("spot"))
    result = world.apply({"stack": "s"})
    assert "the queue theirs still uses it" in result.pending[0].message
    assert world.environments()["spot"]["state"] == "ENABLED"


def test_a_sibling_that_turns_invalid_is_removed_and_the_old_one_serves_on(world):
    world.apply(stack())
    world.submit()
    world.sandbox.invalidate_next_environment("CLIENT_ERROR - no such profile")
    result = world.try_apply(stack("two"))
    (failure,) = result.failures
    assert "CLIENT_ERROR - no such profile" in failure.cause
    assert "spot stays in service" in failure.remedy
    assert list(world.environments()) == world.members() == ["spot"]
    world.apply()
    assert versions(world) == [2, 1]


def test_a_new_environment_that_turns_invalid_stops_only_its_dependants(world):
    world.sandbox.invalidate_next_environment("CLIENT_ERROR - bad role")
    result = world.try_apply(stack())
    assert [failure.place.rpartition(" ")[2] for failure in result.failures] == ["computeEnvironments.spot"]
    assert [note.address for note in result.pending] == ["jobQueues.main"]
    assert (world.active(), world.environments(), world.queues()) == ([1], {}, {})
    world.apply()
    assert world.members() == ["spot"]


@pytest.mark.parametrize("blocks", [False, True])
def test_an_invalid_environment_is_replaced_without_losing_its_job(make_world, blocks):
    world = make_world(detach_kills_jobs=True, invalid_member_blocks_queue_update=blocks)
    world.apply(stack())
    job = world.submit(600)
    world.sandbox.invalidate_environment("spot", "CLIENT_ERROR - subnet gone")
    assert "INVALID (CLIENT_ERROR - subnet gone)" in change_of(world.plan()).reasons[0]
    assert world.apply().pending
    world.apply(wait=3600)
    assert world.job_status(job) == "SUCCEEDED"
    assert list(world.environments()) == world.members() != ["spot"]


def test_an_invalid_environment_is_repaired_in_place_by_a_new_service_role(world):
    world.must_serve = False
    world.apply(stack(environments={"spot": environment(serviceRole=CUSTOM_SERVICE_ROLE)}))
    world.sandbox.invalidate_environment("spot", undeletable=True)
    mended = stack(environments={"spot": environment(serviceRole=CUSTOM_SERVICE_ROLE + "2")})
    world.apply(mended)
    assert [(name, one["status"]) for name, one in world.environments().items()] == [("spot", "VALID")]


@pytest.mark.parametrize("role_is_gone", [False, True])
def test_an_invalid_environment_is_deleted_or_the_way_out_is_named(world, role_is_gone):
    world.apply({"stack": "s", "computeEnvironments": {"spot": environment(serviceRole=CUSTOM_SERVICE_ROLE)}})
    world.sandbox.invalidate_environment("spot", undeletable=role_is_gone)
    result = world.deployment().destroy()
    assert bool(world.environments()) == role_is_gone
    assert ["restore the role" in failure.remedy for failure in result.failures] == [True] * role_is_gone


def test_reverting_during_a_drain_puts_the_old_environment_back(world):
    def sized(instance):
        return stack(environments={"spot": environment(resources={"instanceTypes": [instance]})})

    world.apply(sized("m6i"))
    world.submit()
    world.apply(sized("c6i"))
    second = world.submit(100)
    assert "CreateComputeEnvironment" not in world.writes_of(lambda: world.apply(sized("m6i"), wait=600))
    assert list(world.environments()) == world.members() == ["spot"]
    assert world.environments()["spot"]["tags"] == {"batchwright:stack": "s"}
    assert world.job_status(second) == "SUCCEEDED"
    world.assert_converged()


def test_changing_again_and_again_during_a_drain(world):
    world.must_serve = False  # the fourth finds the queue full
    jobs = []
    for user_data in ("one", "two", "three", "four"):
        world.apply(stack(user_data))
        jobs.append(world.submit(1000))
    world.advance(1000)
    world.prune()
    assert versions(world) == [4]
    assert [world.job_status(job) for job in jobs] == ["SUCCEEDED"] * 4


def test_the_relationship_error_that_lingers_after_a_detach_is_waited_out(make_world):
    world = make_world(relationship_lingers_seconds=90)
    world.apply(stack())
    world.apply(replace=["computeEnvironments.spot"])
    attempts = [
        call.error for call in world.sandbox.writes(ENGINE) if call.operation == "DeleteComputeEnvironment"
    ]
    assert attempts[0] == "ClientException"
    assert attempts[-1] is None
    assert "spot" not in world.environments()


def fill_account(world, count):
    for number in range(count):
        world.batch.create_compute_environment(computeEnvironmentName=f"theirs{number}", **fargate())


def test_replacements_with_no_proof_take_turns_for_the_last_place_under_the_quota(world):
    environments = {name: environment(WORKER, "BEST_FIT", lifecycle={"canary": False}) for name in "ab"}
    world.apply(stack("one", environments, {"main": queue("a", "b")}))
    fill_account(world, 47)
    world.apply(stack("two", environments, {"main": queue("a", "b")}))
    assert versions(world) == [2, 2]
    refused = [c for c in world.sandbox.writes(ENGINE) if c.error and c.operation.startswith("Create")]
    assert len(refused) == 1  # which is how it knows that the quota has not been raised


@pytest.mark.parametrize(
    "switches", [{"jobs_have_task_arns": False}, {"queue_lists_array_children": True}, {}]
)
@pytest.mark.parametrize("fields", [{}, {"arrayProperties": {"size": 2}}])
def test_array_children_and_jobs_that_cannot_be_placed_keep_the_old_environment(make_world, switches, fields):
    world = make_world(**switches)
    world.apply(stack())
    world.submit(1000, **fields)
    world.apply(stack("two"), wait=400)
    assert versions(world) == [2, 1]
    world.submit(9000)  # too late to be on the old one
    world.advance(1000)
    world.prune()
    assert versions(world) == [2]
    assert world.sandbox.casualties == []


def test_an_environment_stays_when_jobs_cannot_be_listed(world):
    unproved = {"spot": environment(WORKER, lifecycle={"canary": False})}
    world.apply(stack("one", unproved))
    world.sandbox.deny("batch:ListJobs", caller=ENGINE)
    result = world.apply(stack("two", unproved), wait=600)
    assert versions(world) == [2, 1]
    assert "batch:ListJobs" in result.pending[0].message


def test_an_environment_taken_off_a_queue_stays_last_until_that_queue_s_jobs_end(world):
    environments = {"a": environment(), "b": environment()}
    world.apply(stack(environments=environments, queues={"main": queue("a")}))
    world.submit(600)
    world.apply(stack(environments=environments, queues={"main": queue("b")}))
    assert world.members() == ["b", "a"]
    world.apply(wait=3600)
    assert world.members() == ["b"]
    assert world.environments()["a"]["state"] == "ENABLED"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"computeEnvironments": {"spot": fargate()}}, "cannot move from EC2 to Fargate"),
        ({"computeEnvironments": {"f": fargate()}, "jobQueues": {"main": queue("f")}}, "from EC2 to Fargate"),
        (
            {"computeEnvironments": {"spot": environment(None, "BEST_FIT", {"instanceTypes": ["m7g"]})}},
            "to arm64",
        ),
        (
            {
                "schedulingPolicies": {"p": {"fairsharePolicy": {}}},
                "jobQueues": {"main": queue("spot", schedulingPolicyArn="p")},
            },
            "cannot gain a scheduling policy",
        ),
    ],
)
def test_what_a_queue_cannot_take_is_explained_at_plan_time(world, edit, cause):
    world.apply(stack())
    with pytest.raises(BatchwrightError, match=cause) as refusal:
        world.plan(stack() | edit)
    assert "under" in refusal.value.problems[0].remedy
    assert "new name" in refusal.value.problems[0].remedy


def test_a_template_outside_the_stack_is_followed_by_number(world):
    data = world.deployment(stack()).render()["launchTemplates"]["worker"]["LaunchTemplateData"]
    world.ec2.create_launch_template(LaunchTemplateName="shared", LaunchTemplateData=data)
    world.apply(
        stack(environments={"spot": environment({"launchTemplateName": "shared", "version": "$Latest"})})
    )
    world.ec2.create_launch_template_version(LaunchTemplateName="shared", LaunchTemplateData=data)
    world.apply()
    assert (world.members(), versions(world)) == (["spot"], [2])


def test_a_job_that_cannot_be_placed_keeps_an_environment_that_was_detached_by_hand(make_world):
    world = make_world(jobs_have_task_arns=False)
    world.apply(stack(environments={"spot": environment(), "other": environment()}))
    job = world.submit()
    world.batch.update_job_queue(jobQueue="main", **queue("other"))
    world.advance(5)
    world.apply(stack(environments={"other": environment()}, queues={"main": queue("other")}), wait=60)
    assert world.job_status(job) == "RUNNING"


def test_a_drain_is_timed_from_when_the_environment_was_really_disabled(make_world):
    world = make_world(jobs_have_task_arns=False)
    environments = {name: environment() for name in "abc"}
    world.apply(stack(environments=environments, queues={"main": queue(*environments)}))
    jobs = []

    def dawdle(call):
        if call.params.get("state") == "DISABLED" and not jobs:
            world.advance(600)
            jobs.append(world.submit())

    world.sandbox.before_call.append(dawdle)
    world.apply(replace=["computeEnvironments.a"], wait=900)
    assert world.job_status(jobs[0]) == "RUNNING"


def test_the_last_environment_that_takes_jobs_is_not_detached(world):
    for name in ("off", "on"):
        world.batch.create_compute_environment(computeEnvironmentName=name, **environment())
    world.advance(1)
    world.batch.update_compute_environment(computeEnvironment="off", state="DISABLED")
    world.apply({"stack": "s", "jobQueues": {"main": queue("on")}})
    result = world.apply({"stack": "s", "jobQueues": {"main": queue("off")}})
    assert "no environment ahead of on takes the jobs of main" in result.pending[0].message
    assert world.members() == ["off", "on"]


def test_an_environment_that_returns_changed_is_not_taken_for_removed(world):
    others = {"other": environment()}
    world.apply(stack(environments={"spot": environment(), **others}))
    world.submit(600)
    without = stack(environments=others, queues={"main": queue("other")})
    world.apply(without)
    changed = environment(resources={"instanceTypes": ["c6i"]})
    world.apply(stack(environments={"spot": changed, **others}, queues={"main": queue("other")}))
    world.advance(600)
    world.deployment(without)
    world.prune()
    assert [one["state"] for one in world.environments().values()] == ["ENABLED"] * 2


def test_what_names_an_environment_follows_an_update_that_becomes_a_replacement(world):
    def naming(user_data):
        variables = [{"name": "WHERE", "value": "${{ computeEnvironments.spot.name }}"}]
        return stack(user_data) | {
            "jobDefinitions": {"align": definition(container={"environment": variables})}
        }

    world.apply(naming("one"))
    world.sandbox.after_call.append(
        lambda call: call.operation == "CreateLaunchTemplateVersion" and world.submit()
    )
    world.apply(naming("two"))
    assert world.revisions()[2]["containerProperties"]["environment"][0]["value"] == world.members()[0]


def test_an_update_that_lasts_as_long_as_its_jobs_is_bounded_by_the_wait(make_world):
    world = make_world(updating_until_jobs_end=True)
    environments = {"spot": environment(WORKER, lifecycle={"rollout": "in-place"})}
    world.apply(stack("one", environments))
    world.submit(86400)
    assert "UPDATING, and has 1 running job" in world.apply(stack("two", environments)).pending[0].message


@pytest.mark.parametrize("seed", range(8))
def test_a_stale_list_never_detaches_what_was_just_attached(make_world, seed):
    world = make_world(detach_kills_jobs=True)
    world.sandbox.reset(seed=seed)
    environments = {name: environment() for name in "abc"}
    world.apply(stack(environments=environments, queues={"main": queue("a")}))
    world.advance(10)
    world.sandbox.stale_reads(0.8)
    world.batch.update_job_queue(jobQueue="main", **queue("b", "a"))
    world.advance(0.5)
    world.batch.submit_job(
        jobName="x", jobQueue="main", jobDefinition="align", containerOverrides={"command": ["sleep", "99"]}
    )
    world.advance(1.1)
    world.apply(stack(environments=environments, queues={"main": queue("c", "a")}))
    assert world.sandbox.casualties == []
    assert world.sandbox.queues["main"].environment_names == ["c", "a", "b"]


def test_an_environment_is_not_detached_as_closed_in_the_pass_that_enables_it(make_world):
    world = make_world(detach_kills_jobs=True)
    environments = {"a": environment(), "b": environment()}
    world.apply(stack(environments=environments, queues={"main": queue("a", "b")}))
    world.batch.update_compute_environment(computeEnvironment="a", state="DISABLED")
    world.advance(5)
    faults = [AwsError("ServerException", "oops", 500)]

    def fail_first_then_take_a_job(call):
        if call.params.get("state") == "ENABLED" and faults:
            raise faults.pop()
        if call.operation == "UpdateJobQueue":
            world.advance(1)
            world.submit(60)

    world.sandbox.before_call.append(fail_first_then_take_a_job)
    world.apply(stack(environments=environments, queues={"main": queue("b")}), wait=600)
    assert world.members() == ["b"]
    assert world.sandbox.casualties == []


@pytest.mark.parametrize("array", [{}, {"arrayProperties": {"size": 2}}], ids=["job", "array"])
def test_a_job_that_lands_on_a_shared_environment_during_the_scan_keeps_it_listed(make_world, array):
    world = make_world(detach_kills_jobs=True)
    environments = {"small": environment(resources={"instanceTypes": ["m6i.large"]}), "large": environment()}
    world.apply(stack(environments=environments, queues={"a": queue("small", "large"), "b": queue("large")}))
    size = [{"type": "VCPU", "value": "8"}]
    scans = []

    def land_in_the_second_look(call):
        # The scan has finished with the queue `a` by the time that it comes to `b`.
        is_on_b = call.params.get("jobQueue", "").endswith("/b") and call.params.get("jobStatus") == "RUNNING"
        if call.operation == "ListJobs" and is_on_b:
            scans.append(call.time)
            if (call.time - scans[0]).total_seconds() >= 5 and not world.sandbox.jobs:
                overrides = {"command": ["sleep", "600"], "resourceRequirements": size}
                world.batch.submit_job(
                    jobName="x", jobQueue="a", jobDefinition="align", containerOverrides=overrides, **array
                )
                world.advance(2)

    world.sandbox.after_call.append(land_in_the_second_look)
    result = world.apply(stack(environments=environments, queues={"a": queue("small"), "b": queue("large")}))
    assert "has started since the scan" in result.pending[0].message
    assert world.members("a") == ["small", "large"]
    assert world.sandbox.casualties == []


def test_an_environment_that_someone_attaches_during_the_scan_keeps_its_job(make_world):
    world = make_world(detach_kills_jobs=True)
    environments = {"old": environment(), "new": environment(), "theirs": environment()}
    world.apply(stack(environments=environments, queues={"main": queue("new", "old")}))
    scans, jobs = [], []

    def attach_in_the_second_look(call):
        if call.operation == "ListJobs" and not jobs:
            scans.append(call.time)
            if (call.time - scans[0]).total_seconds() >= 5:
                world.batch.update_job_queue(jobQueue="main", **queue("theirs", "new", "old"))
                world.advance(10)
                jobs.append(world.submit())

    world.sandbox.after_call.append(attach_in_the_second_look)
    world.apply(stack(environments=environments, queues={"main": queue("new")}))
    assert "theirs" in world.members()
    assert world.job_status(jobs[0]) == "RUNNING"


def test_a_refused_list_is_not_doubted_anew(make_world):
    """Two queues would take turns at making sure, and so keep a run going past its wait."""
    world = make_world(disabled_member_blocks_queue_update=True)
    environments = {name: environment() for name in "ab"}
    world.apply(stack(environments=environments, queues={"main": queue("a", "b")}))
    world.submit(86400)
    world.batch.update_compute_environment(computeEnvironment="a", state="DISABLED")
    world.advance(5)
    result = world.apply(stack(environments={"b": environment()}, queues={"main": queue("b")}), wait=60)
    assert "will try again to point main at b, a" in result.pending[0].message
    waits = [event.message for event in world.events if event.kind == "waiting"]
    assert waits.count("making sure that main lists a, b") == 1


def test_a_list_that_is_refused_for_a_member_that_stays_disabled_fails_with_the_remedy(make_world):
    world = make_world(disabled_member_blocks_queue_update=True)
    environments = {name: environment() for name in "abc"}
    world.apply(stack(environments=environments, queues={"main": queue("a", "b")}))
    environments["b"] = environment(state="DISABLED")
    world.apply(stack(environments=environments, queues={"main": queue("a", "b")}))
    began = world.clock.now()
    changed = stack(environments=environments, queues={"main": queue("c", "a", "b")})
    (failure,) = world.try_apply(changed, wait=3600).failures
    assert failure.remedy == "Enable or repair b, or take it off main, and apply again."
    assert (world.clock.now() - began).total_seconds() < 60


def test_an_outdated_mark_of_draining_does_not_stop_a_replacement_half_way(make_world):
    world = make_world()
    environments = {name: environment(WORKER, "BEST_FIT") for name in "abc"}
    world.apply(stack("one", environments, {"main": queue(*"abc")}))
    arn = world.environments()["c"]["computeEnvironmentArn"]
    world.batch.tag_resource(resourceArn=arn, tags={"batchwright:retire": "2027-01-01T00:00:00Z"})
    world.submit(600)
    world.apply(stack("two", environments, {"main": queue(*"abc")}))
    world.apply(wait=3600)
    assert (versions(world), len(world.environments())) == ([2] * 3, 3)


def test_a_replacement_that_an_invalid_neighbour_holds_up_fails_with_the_remedy(world):
    world.batch.create_compute_environment(computeEnvironmentName="theirs", **environment())
    world.advance(2)
    queues = {"main": queue("spot", "theirs")}
    world.apply(stack(queues=queues))
    world.sandbox.invalidate_environment("theirs")
    (failure,) = world.try_apply(
        stack(queues=queues), replace=["computeEnvironments.spot"], wait=300
    ).failures
    assert failure.remedy == "Enable or repair theirs, or take it off main, and apply again."


def test_the_last_look_before_a_detach_ends_with_the_arrays(world):
    environments = {"a": environment(), "shared": environment()}
    queues = {"main": queue("a", "shared"), "other": queue("shared")}
    world.apply(stack(environments=environments, queues=queues))
    held = {"dependsOn": [{"jobId": world.submit()}]}
    for _ in range(101):
        world.submit(**held)
    world.submit(arrayProperties={"size": 2}, **held)
    world.apply(stack(environments=environments, queues=queues | {"main": queue("a")}))
    operations = [call.operation for call in world.sandbox.calls]
    assert "arrayJobId" in world.sandbox.calls[operations.index("UpdateJobQueue") - 1].params


def test_a_queue_that_drops_an_environment_does_not_get_its_successor(world):
    environments = {"small": environment(resources={"maxvCpus": 1}), "spot": environment()}
    queues = {"main": queue("small", "spot"), "other": queue("spot")}
    world.apply(stack(environments=environments, queues=queues))
    world.during("CreateComputeEnvironment", lambda: [world.submit(), world.submit()])
    dropped = stack(environments=environments, queues=queues | {"main": queue("small")})
    world.apply(dropped, replace=["computeEnvironments.spot"])
    world.prune()
    assert world.members() == ["small", "spot"] and len(world.members("other")) == 2
