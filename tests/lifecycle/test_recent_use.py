"""What was used in the last week stays, whoever used it, and goes once that stops."""

from collections import Counter
from datetime import timedelta

import pytest

from batchwright.sandbox import AwsError
from tests.busy import add_finished_jobs
from tests.world import (
    AT_ONCE,
    DAY,
    ENGINE,
    ROLE,
    WEEK,
    definition,
    environment,
    passing,
    pipeline,
    queue,
    submit_task,
    wait_then,
)

HOUR = 3600
PASSING = {"StartAt": "Only", "States": {"Only": {"Type": "Pass", "End": True}}}


def stack(image=1, queues=("main",), machines=(), **top):
    return {
        "stack": "s",
        "retention": {"keep": 1},
        "computeEnvironments": {"spot": environment()},
        "jobQueues": {name: queue("spot") for name in queues},
        "jobDefinitions": {"align": definition(f"align:v{image}")},
        "stateMachines": {name: {"roleArn": ROLE, "definition": PASSING} for name in machines},
        **top,
    }


def run_a_job(world, job_definition="align:1", job_queue="main"):
    """It has ended by the time this returns, a minute later."""
    world.batch.submit_job(jobName="nightly", jobQueue=job_queue, jobDefinition=job_definition)
    world.advance(60)


def reasons(plan):
    changes = (*plan.changes, *plan.housekeeping)
    return " ".join(text for change in changes for text in (*change.reasons, *change.protects))


def prune_for(world, days):
    for _ in range(days):
        world.advance(DAY)
        world.prune()


def test_a_revision_that_unseen_code_runs_stays_until_a_week_after_its_last_job(world):
    world.apply(stack(1, retention={}))
    for day in range(12):
        for _ in range(4):
            run_a_job(world)
            world.advance(6 * HOUR - 60)
        world.apply(stack(min(day + 2, 7), retention={}))
        world.prune()
    assert world.active() == [1, 3, 4, 5, 6, 7]
    assert "align:1 stays active: last job 6h ago: nightly" in reasons(world.plan())
    prune_for(world, 8)
    assert "align:1 is unused, and goes in 1d (no job in 7 days)" in reasons(world.plan())
    prune_for(world, 2)
    assert world.active() == [3, 4, 5, 6, 7]


def test_a_sweep_keeps_what_a_workflow_engine_goes_on_using(world):
    world.apply(stack())
    for _ in range(3):
        world.batch.register_job_definition(jobDefinitionName="nf", **definition())
    for _ in range(3):
        run_a_job(world, "nf:1")
        world.advance(6 * DAY)
        assert world.deployment().sweep(["nf"], keep=1).ok
    assert world.active("nf") == [1, 3]


def test_a_job_that_ran_for_over_a_week_counts_from_its_end(world):
    world.apply(stack(1))
    world.submit(9 * DAY)
    world.apply(stack(2))
    prune_for(world, 15)
    assert "batchwright:retire" not in world.revisions()[1]["tags"]
    prune_for(world, 5)
    assert world.active() == [2]


def test_a_renamed_queue_stays_open_for_callers_that_keep_its_name(world):
    world.apply(stack(queues=("main", "side")))
    world.apply(stack())
    for _ in range(3):
        world.advance(2 * DAY)
        run_a_job(world, job_queue="side")
        world.advance(540)
        said = [reasons(world.plan()), reasons(world.prune().plan), str(world.deployment().status().draining)]
        assert ["last job 10m ago: nightly" in text for text in said] == [True] * 3
    assert (world.queues()["side"]["state"], world.plan().changes) == ("ENABLED", ())
    prune_for(world, 7)
    assert list(world.queues()) == ["main"]


def test_a_removed_definition_stays_for_callers_by_name(world):
    world.apply(stack())
    run_a_job(world, "align")
    world.apply(stack(jobDefinitions={}))
    prune_for(world, 6)
    run_a_job(world, "align")
    prune_for(world, 10)
    assert world.active() == []


def test_an_old_revision_in_use_keeps_the_queue_that_it_is_told_to_submit_to(world):
    world.apply(stack(queues=("main", "side"), jobDefinitions={"head": passing(QUEUE="side")}))
    world.apply(stack(jobDefinitions={"head": passing(QUEUE="main")}, retention={}))
    for _ in range(3):
        run_a_job(world, "head:1")
        prune_for(world, 3)
    assert world.queues()["side"]["state"] == "ENABLED"
    prune_for(world, 5)
    assert list(world.queues()) == ["main"]


def test_a_renamed_machine_stays_for_a_week_after_an_execution(world):
    world.apply(stack(machines=["old"]))
    world.start("old", name="monday")
    world.apply(stack(machines=["new"]))
    prune_for(world, 6)
    assert "it stays while it is in use: last execution 6d ago: monday" in reasons(world.plan())
    prune_for(world, 2)
    assert list(world.sandbox.machines) == ["new"]


def test_a_renamed_machine_stays_while_an_execution_can_be_redriven(world):
    slow = {"roleArn": ROLE, "definition": wait_then(submit_task("align"))}
    world.apply(stack(stateMachines={"old": slow}))
    execution = world.start("old")
    world.stepfunctions.stop_execution(executionArn=execution)
    world.apply(stack(stateMachines={"new": slow}))
    prune_for(world, 13)
    assert "1 redrivable execution" in reasons(world.plan())
    world.stepfunctions.redrive_execution(executionArn=execution)
    prune_for(world, 9)
    assert (list(world.sandbox.machines), world.sandbox.casualties) == (["new"], [])


def test_a_published_version_stays_while_callers_start_it(world):
    def publishing(comment):
        machine = {"roleArn": ROLE, "definition": PASSING | {"Comment": comment}, "publish": True}
        return stack(stateMachines={"flow": machine})

    world.apply(publishing("one"))
    world.start("flow:1")
    world.apply(publishing("two"))
    prune_for(world, 6)
    assert list(world.sandbox.machines["flow"].versions) == [1, 2]
    prune_for(world, 5)
    assert list(world.sandbox.machines["flow"].versions) == [2]


@pytest.mark.parametrize("how", ["in the file", "as a flag", "destroy", "destroy by force"])
def test_now_still_means_now_and_the_plan_names_the_last_use(world, how):
    world.apply(stack(1, ("main", "side"), ["flow"]))
    world.start("flow", name="monday")
    run_a_job(world, job_queue="side")
    if how.startswith("destroy"):
        result = world.deployment().destroy(force=how != "destroy")
    else:
        in_file = {"retention": AT_ONCE} if how == "in the file" else {}
        result = world.apply(stack(2, **in_file), grace=None if in_file else timedelta())
    said = reasons(result.plan)
    assert (said.count("(last job 1m ago: nightly)"), "(last execution 1m ago: monday)" in said) == (2, True)
    assert "align:1 is deregistered: nothing needs it" not in said
    assert (result.ok, 1 in world.active(), "side" in world.queues()) == (True, False, False)


def test_a_short_job_between_the_two_scans_saves_a_marked_revision(world):
    world.apply(stack(1))
    add_finished_jobs(world, "main", 150, seconds=HOUR, job_definition="other")
    world.apply(stack(2))
    world.advance(3 * DAY)

    def while_it_is_reviewed(plan):
        assert "align:1 is deregistered" in reasons(plan)
        world.sandbox.finish_job(world.submit(job_definition="align:1"))
        add_finished_jobs(world, "main", 150, seconds=1, job_definition="other")
        return True

    world.prune(review=while_it_is_reviewed)
    assert (world.active(), "batchwright:retire" in world.revisions()[1]["tags"]) == ([1, 2], False)


@pytest.mark.parametrize("grace", ["0s", "1h"])
@pytest.mark.parametrize("seconds", [0, 600])
def test_a_job_that_arrives_as_a_queue_is_closed_opens_it_again(world, grace, seconds):
    def arrive(call):
        if call.params.get("state") == "DISABLED" and not jobs:
            jobs.append(world.submit(seconds, "side"))

    world.apply(stack(queues=("main", "side"), retention={"grace": grace}))
    jobs = []
    world.sandbox.before_call.append(arrive)
    world.apply(stack(retention={"grace": grace}))
    if grace != "0s":
        world.advance(2 * HOUR)
        world.prune()
    is_needed = seconds > 0 or grace != "0s"
    assert world.queues().get("side", {}).get("state") == ("ENABLED" if is_needed else None)
    world.advance(WEEK + HOUR)
    world.prune()
    assert (list(world.queues()), world.sandbox.casualties) == (["main"], [])


def test_one_run_closes_a_queue_again_once_the_late_job_has_ended(world):
    world.apply(stack(queues=("main", "side"), retention=AT_ONCE))
    jobs = []
    world.sandbox.before_call.append(
        lambda call: (
            call.params.get("state") == "DISABLED" and not jobs and jobs.append(world.submit(60, "side"))
        )
    )
    world.apply(stack(retention=AT_ONCE), wait=300)
    assert (list(world.queues()), world.job_status(jobs[0])) == (["main"], "SUCCEEDED")


def test_a_removed_queue_that_someone_has_disabled_stays_disabled(world):
    world.apply(stack(queues=("main", "side")))
    run_a_job(world, job_queue="side")
    world.apply(stack())
    world.batch.update_job_queue(jobQueue="side", state="DISABLED")
    prune_for(world, 3)
    assert world.queues()["side"]["state"] == "DISABLED"


@pytest.mark.parametrize("jobs", [150, 3000])
def test_the_cost_is_a_page_of_each_queue_and_a_question_for_each_revision_in_a_busy_one(world, jobs):
    names = [f"q{number}" for number in range(6)]
    for image in range(1, 9):
        world.apply(stack(image, names), prune=False)
    run_a_job(world, "align:2", "q0")
    run_a_job(world, "align:3", "q5")
    for busy in names[:2]:
        add_finished_jobs(world, busy, jobs, job_definition="align:8")
    world.sandbox.calls.clear()
    world.prune()
    asked = Counter(
        call.params["filters"][0]["name"] for call in world.sandbox.calls if "filters" in call.params
    )
    assert asked == {"AFTER_CREATED_AT": 6, "JOB_DEFINITION": 2 * 7}
    assert [n for n, held in world.revisions().items() if "batchwright:retire" not in held["tags"]] == [
        2,
        3,
        8,
    ]


def test_a_deploy_leaves_a_costly_reading_of_use_to_prune(world):
    many = {f"job{number}": definition() for number in range(80)}
    world.apply(stack(jobDefinitions=many))
    add_finished_jobs(world, "main", 150, job_definition="other")
    result = world.apply(stack(jobDefinitions=dict.fromkeys(many, definition("busybox:2"))))
    assert "Left for `batchwright prune`" in str(result.warnings)
    assert not any("JOB_DEFINITION" in str(call.params) for call in world.sandbox.calls)


def test_nothing_goes_where_past_jobs_cannot_be_read(world):
    def refuse(call):
        if call.caller == ENGINE and "filters" in call.params:
            raise AwsError("AccessDeniedException", "not allowed", 403)

    world.apply(stack(1, ("main", "side")))
    world.apply(stack(2))
    world.advance(3 * DAY)
    world.sandbox.before_call.append(refuse)
    assert "batch:ListJobs" in str(world.deployment().prune().failures)
    assert (world.active(), world.queues()["side"]["state"]) == ([1, 2], "ENABLED")


def test_revisions_says_when_each_was_last_used(world, cli):
    world.apply(stack(1))
    run_a_job(world)
    world.apply(stack(2))
    lines = cli("revisions", "align").out.splitlines()
    assert "align:2  ACTIVE, current, no job in 7 days" in lines
    assert "align:1  ACTIVE, last job 1m ago: nightly" in lines
    assert cli("revisions", "align", "--output", "json").json["revisions"][1]["holders"] == [
        "last job 1m ago: nightly"
    ]


def test_a_caller_by_name_never_falls_back_to_an_older_image(world):
    world.apply(stack(1))
    run_a_job(world, "align")
    world.apply(stack(2))
    world.apply(stack(jobDefinitions={}))
    prune_for(world, 4)
    assert "callers by name would get align:1, which is in use" in reasons(world.plan())
    job = world.batch.describe_jobs(jobs=[world.submit(0)])["jobs"][0]
    assert job["container"]["image"] == "align:v2"
    prune_for(world, 11)
    assert world.active() == []


def express(**fields):
    return {"roleArn": ROLE, "type": "EXPRESS", "definition": PASSING, **fields}


def test_an_express_machine_stays_for_as_long_as_it_is_started(world):
    world.apply(stack(stateMachines={"old": express()}))
    world.start("old")
    world.apply(stack(stateMachines={"new": express()}))
    for _ in range(3):
        prune_for(world, 4)
        world.start("old")
    world.advance(HOUR)
    assert "it stays while it is in use: last execution " in reasons(world.plan())
    prune_for(world, 9)
    assert list(world.sandbox.machines) == ["new"]


def test_so_does_the_version_of_it_that_is_started(world):
    for number in (1, 2, 3):
        program = {**PASSING, "Comment": str(number)}
        world.apply(stack(stateMachines={"fast": express(publish=True, definition=program)}))
    world.start("fast:1")
    prune_for(world, 4)
    assert list(world.sandbox.machines["fast"].versions) == [1, 3]


def test_an_express_machine_whose_count_cannot_be_read_stays(world, cli):
    world.apply(stack(stateMachines={"old": express()}))
    world.apply(stack())
    world.sandbox.deny("cloudwatch:*", caller=ENGINE)
    for _ in range(2):
        world.advance(3 * DAY)
        pruned = cli("prune", "--yes")
    assert (pruned.status, list(world.sandbox.machines)) == (1, ["old"])
    assert "Allow cloudwatch:GetMetricStatistics" in pruned.out + pruned.err


def test_a_long_job_s_age_counts_from_its_end(world):
    world.apply(stack(queues=("main", "side")))
    world.submit(6 * DAY, "side")
    world.advance(6 * DAY + 630)
    assert "last job 10m ago" in reasons(world.plan(stack()))


def test_many_idle_queues_leave_in_one_entry_and_a_denial_is_said_once(world, cli):
    world.apply(stack(queues=("main", *(f"q{number}" for number in range(30)))))
    assert "- 30 job queues" in cli("apply", "--yes", stack=stack()).out
    world.advance(3 * DAY)
    world.sandbox.deny("lambda:*", caller=ENGINE)
    pruned = cli("prune", "--yes")
    assert (pruned.status, (pruned.out + pruned.err).count("Allow lambda")) == (1, 1)


def test_a_holder_that_appears_during_a_long_scan_of_use_is_seen(world):
    for image in ("busybox:1", "busybox:2"):
        world.apply(pipeline(image, retention={"keep": 1, "grace": "1h"}))
    world.advance(8 * DAY)
    operations = Counter()

    def in_a_slow_region(call):
        operations[call.operation] += 1
        if call.operation == "ListJobs" and call.params.get("filters"):
            if operations["ListFunctions"] == 2 and not operations["CreateFunction"]:
                world.create_function(JOB_DEFINITION="align:1")
            world.advance(120)

    world.sandbox.after_call.append(in_a_slow_region)
    world.prune()
    assert (operations["CreateFunction"], world.active()) == (1, [1, 2])
    world.sandbox.client("lambda").delete_function(FunctionName="submitter")
    for _ in range(2):
        world.prune()
        world.advance(DAY)
    assert world.active() == [2]
