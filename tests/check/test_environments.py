import pytest

from tests.check.plans import (
    BATCH,
    CREATE_FIRST,
    DEFINITION,
    ENVIRONMENT,
    MACHINE,
    QUEUE,
    TEMPLATE,
    UNKNOWN,
    change,
    create,
    declared,
    definition,
    delete,
    environment,
    machine,
    new_user_data,
    plan,
    queue,
    rebuilt,
    refers,
    replace,
    same,
    template,
    update,
    update_policy,
)

NOT_APPLIED = ("template-not-applied", ENVIRONMENT)
UNDER_QUEUE = ("environment-under-queue", ENVIRONMENT)
UNDER_JOBS = ("environment-under-jobs", ENVIRONMENT)
ENDS_JOBS = ("update-ends-jobs", ENVIRONMENT)
PATIENT = {"update_policy": update_policy(360)}


def moved_to(member):
    return change(QUEUE, ["update"], queue(), queue(member))


def follows_template(**fields):
    return change(ENVIRONMENT, ["update"], environment(**fields), environment(version=UNKNOWN, **fields))


def configured(**version):
    block = {"launch_template_id": refers(f"{TEMPLATE}.id", TEMPLATE), **version}
    return {"resources": [declared(ENVIRONMENT, compute_resources=[{"launch_template": [block]}])]}


@pytest.mark.parametrize("version", ["", None, "$Latest", "$Default"])
def test_a_floating_version_is_not_resolved_again(offline, version):
    outcome = offline(plan(new_user_data(), same(ENVIRONMENT, environment(version=version))))
    assert outcome.hazards == [NOT_APPLIED]
    assert f"`version = {TEMPLATE}.latest_version`" in outcome.finding("template-not-applied")["remedy"]


def test_a_template_is_also_found_by_name(offline):
    by_name = environment(resources={"launch_template": [{"launch_template_name": "worker"}]})
    assert offline(plan(new_user_data(), same(ENVIRONMENT, by_name))).hazards == [NOT_APPLIED]


@pytest.mark.parametrize(
    ("version", "is_hazard"),
    [
        ({"version": {"constant_value": "1"}}, False),
        ({"version": refers(f"{TEMPLATE}.default_version", TEMPLATE)}, True),
        ({}, True),
    ],
    ids=["chosen", "default-version", "only-remembered"],
)
def test_a_version_number_that_stays(offline, version, is_hazard):
    outcome = offline(plan(new_user_data(), same(ENVIRONMENT, environment()), root=configured(**version)))
    assert (outcome.hazards, outcome.notes) == (([NOT_APPLIED], []) if is_hazard else ([], [NOT_APPLIED]))


def test_another_infrastructure_change_resolves_the_version_again(offline):
    assert offline(plan(new_user_data(), rebuilt("$Latest", **PATIENT))).hazards == []
    assert offline(plan(new_user_data(), rebuilt("$Default", **PATIENT))).hazards == [NOT_APPLIED]
    promoted = new_user_data(update_default_version=True, default_version=UNKNOWN)
    assert offline(plan(promoted, rebuilt("$Default", **PATIENT))).hazards == []


def test_the_advised_configuration_passes(offline):
    assert offline(plan(new_user_data(), follows_template(**PATIENT))).hazards == []


def test_a_template_whose_tags_change_gets_no_version(offline):
    numbers = {"latest_version": UNKNOWN, "default_version": UNKNOWN}
    tagged = update(TEMPLATE, template(update_default_version=True), tags={"a": "b"}, **numbers)
    assert offline(plan(tagged, same(ENVIRONMENT, environment(version="")))).is_silent
    assert offline(plan(tagged, follows_template())).is_silent


def test_our_own_environment_raises_nothing(offline):
    ours = "batchwright_compute_environment.spot"
    assert offline(plan(new_user_data(), same(ours, environment(version="$Latest")))).is_silent
    assert offline(plan(replace(ours, environment()), same(QUEUE, queue()))).is_silent


def test_a_new_environment_on_latest_is_a_note(offline):
    outcome = offline(plan(create(ENVIRONMENT, environment(version="$Latest"))))
    assert (outcome.hazards, outcome.notes) == ([], [NOT_APPLIED])


def test_a_template_deleted_under_an_environment(offline):
    assert offline(plan(delete(TEMPLATE, template()), same(ENVIRONMENT, environment()))).hazards == [
        NOT_APPLIED
    ]


@pytest.mark.parametrize(
    ("changes", "hazards"),
    [
        ([replace(ENVIRONMENT, environment()), moved_to(UNKNOWN)], [UNDER_QUEUE]),
        ([delete(ENVIRONMENT, environment()), same(QUEUE, queue())], [UNDER_QUEUE]),
        ([delete(ENVIRONMENT, environment()), moved_to("other")], [UNDER_QUEUE]),
        ([replace(ENVIRONMENT, environment(), CREATE_FIRST, name=UNKNOWN), moved_to(UNKNOWN)], [UNDER_JOBS]),
        ([replace(ENVIRONMENT, environment(), CREATE_FIRST, name="b"), same(QUEUE, queue())], [UNDER_QUEUE]),
        (
            [replace(ENVIRONMENT, environment(), CREATE_FIRST), moved_to(UNKNOWN)],
            [("name-clash", ENVIRONMENT)],
        ),
        ([delete(ENVIRONMENT, environment()), same(QUEUE, queue("other"))], []),
        ([change(ENVIRONMENT, ["forget"], environment(), None), same(QUEUE, queue())], []),
    ],
)
def test_removing_an_environment(offline, changes, hazards):
    assert offline(plan(*changes)).hazards == hazards


def test_provider_5_names(offline):
    old = environment(compute_environment_name="spot")
    del old["name"]
    listed = queue(compute_environment_order=[], compute_environments=[f"{BATCH}:compute-environment/spot"])
    outcome = offline(plan(replace(ENVIRONMENT, old), same(QUEUE, listed)))
    assert outcome.hazards == [UNDER_QUEUE]
    assert outcome.finding("environment-under-queue")["atRisk"] == [QUEUE]


@pytest.mark.parametrize(
    ("policy", "job_seconds", "is_hazard"),
    [
        ([], None, True),
        ([], 600, False),
        (update_policy(360), None, False),
        (update_policy(360), 86400, True),
        (update_policy(5), None, True),
        (update_policy(360, terminate=True), 600, True),
        (update_policy(UNKNOWN), None, True),
    ],
)
def test_the_timeout_of_an_infrastructure_update(offline, policy, job_seconds, is_hazard):
    job = definition(timeout=[{"attempt_duration_seconds": job_seconds}] if job_seconds else [])
    outcome = offline(plan(rebuilt(update_policy=policy), same(DEFINITION, job)))
    assert (outcome.hazards, outcome.notes) == (([ENDS_JOBS], []) if is_hazard else ([], [ENDS_JOBS]))


def test_unknown_compute_resources_may_replace_the_instances(offline):
    assert offline(plan(update(ENVIRONMENT, environment(), compute_resources=UNKNOWN))).hazards == [ENDS_JOBS]


def test_scaling_and_fargate_networks_touch_no_instance(offline):
    scaled = environment(resources={"max_vcpus": 64, "desired_vcpus": 8}, state="DISABLED")
    assert offline(plan(change(ENVIRONMENT, ["update"], environment(), scaled))).is_silent
    fargate = {"type": "FARGATE", "max_vcpus": 4}
    sides = (environment(compute_resources=[{**fargate, "subnets": [name]}]) for name in "ab")
    assert offline(plan(change(ENVIRONMENT, ["update"], *sides))).is_silent


def test_a_queue_is_deleted_safely_only_once_closed_and_unused(offline):
    found = [("queue-deleted", QUEUE)]
    assert offline(plan(delete(QUEUE, queue()))).hazards == found
    closed = delete(QUEUE, queue(state="DISABLED"))
    assert offline(plan(closed)).notes == found
    used = offline(plan(closed, same(MACHINE, machine())))
    assert (used.hazards, used.finding("queue-deleted")["atRisk"]) == (found, [MACHINE])


def test_a_deleted_machine_is_a_hazard_if_it_runs_jobs(offline):
    found = [("state-machine-deleted", MACHINE)]
    assert offline(plan(replace(MACHINE, machine(), name="weekly"))).hazards == found
    assert offline(plan(delete(MACHINE, machine(definition='{"States": {}}')))).notes == found
