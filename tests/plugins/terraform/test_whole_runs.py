"""Whole plans and applies, in process: renamed addresses, namesakes, failed steps and other accounts."""

import itertools
import json
import platform
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest

from batchwright.model import tags
from batchwright.model.values import UNKNOWN
from batchwright.sandbox import AwsError
from tests import world as by_hand
from tests.plugins.terraform import graph
from tests.plugins.terraform.driver import Refusal, definition, environment, queue
from tests.plugins.terraform.graph import ArnOf, Block, Configuration, Killed
from tests.world import DAY, ENGINE, ROLE

TYPES = ("compute_environment", "scheduling_policy", "job_queue", "job_definition")
EVERYTHING = {"spot", "fair", "main", "align:1"}
BRIEFLY = {"delete": "10s"}


def align(role=ROLE, **arguments):
    container = {**json.loads(definition()["container_properties"]), "jobRoleArn": role}
    return definition(container_properties=json.dumps(container), scheduling_priority=1, **arguments)


def four(label="it", pool="spot", main="main", **of_align):
    policy = ArnOf(f"scheduling_policy.{label}")
    uses = queue(
        ArnOf(f"compute_environment.{label}"), name=main, scheduling_policy_arn=policy, timeouts=BRIEFLY
    )
    return {
        f"compute_environment.{label}": Block(environment(name=pool, timeouts=BRIEFLY)),
        policy.address: Block({"name": "fair", "fair_share_policy": [{"share_decay_seconds": 600}]}),
        f"job_queue.{label}": Block(uses),
        f"job_definition.{label}": Block(align(**of_align)),
    }


def with_role(role, label="it"):
    return {
        **{address: block for address, block in four().items() if "job_definition" not in address},
        f"role.{role}": Block({"arn": f"{ROLE}-{role}"}),
        f"job_definition.{label}": Block(align, (f"role.{role}",)),
    }


@pytest.fixture
def configuration(world, tmp_path):
    return lambda name="ours", seed=0, **settings: Configuration(
        world.sandbox, tmp_path / name, seed, **settings
    )


@pytest.fixture
def ours(configuration):
    ours = configuration()
    ours.apply(four())
    return ours


def submit(world, seconds=3600, **fields):
    return world.submit(seconds, shareIdentifier="A", **fields)


def held(world):
    """Everything that exists, with whether it is marked to go."""
    world.advance(5)
    sandbox = world.sandbox
    found = {
        one.name: one
        for store in (sandbox.environments, sandbox.queues, sandbox.policies)
        for one in store.values()
    }
    found |= {label: one for label, one in sandbox.revisions.items() if one.status == "ACTIVE"}
    return {name: bool({tags.REMOVED, tags.RETIRE} & one.tags.keys()) for name, one in found.items()}


def in_service(world):
    return {name for name, is_marked in held(world).items() if not is_marked}


def prune(world):
    assert world.deployment()._prune_stack("provider:terraform", False, timedelta(), None).ok


def deny(world, operation):
    def hook(call):
        if call.operation == operation and call.caller == ENGINE:
            raise AwsError("AccessDeniedException", "not allowed", 403)

    world.sandbox.before_call.append(hook)
    return lambda: world.sandbox.before_call.remove(hook)


@pytest.mark.parametrize("creates_first", [False, True])
@pytest.mark.parametrize("parallelism", [1, 10])
def test_a_rename_a_replacement_and_a_taint_only_write_tags(world, ours, parallelism, creates_first):
    ours.parallelism, ours.create_before_destroy = parallelism, creates_first

    def taint():
        for entry in ours.state.values():
            entry.is_tainted = True
        ours.apply(four("new"))

    for refactor in (lambda: ours.apply(four("new")), lambda: ours.apply(four("new"), four("new")), taint):
        assert set(world.writes_of(refactor)) == {"TagResource"}
        assert in_service(world) == EVERYTHING and ours.plan(four("new")).is_empty
    ours.destroy(four("new"))
    assert held(world) == {}


def test_dozens_of_keys_change_with_their_content_or_swap_their_names(world, configuration):
    def many(key, image, shift=0):
        names = {number: f"job{(number + shift) % 24}" for number in range(24)}
        return {f"job_definition.{key}{n}": Block(definition(image, name=name)) for n, name in names.items()}

    ours = configuration()
    ours.apply(many("a", "busybox:1"))
    ours.apply(many("b", "busybox:2"))
    ours.apply(many("b", "busybox:2", shift=1))
    assert in_service(world) == {f"job{number}:{revision}" for number in range(24) for revision in (1, 2)}


def test_an_imported_resource_is_renamed_or_imported_at_its_new_address(world, configuration):
    world.batch.register_job_definition(jobDefinitionName="align", **by_hand.definition())
    ours = configuration()
    ours.import_("job_definition.one", "align")
    ours.apply({"job_definition.two": Block(definition())})
    ours.import_("job_definition.three", "align")
    ours.apply({"job_definition.three": Block(definition())})
    assert (
        in_service(world) == {"align:1"} and ours.plan({"job_definition.three": Block(definition())}).is_empty
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_that_is_applied_elsewhere_loses_nothing_that_is_in_use(world, configuration, seed):
    ours = configuration(seed=seed)
    ours.apply(four())
    submit(world, 5)
    world.advance(60)
    ours.parallelism = 1 + seed
    for _ in range(len(TYPES)):
        plan = ours.plan(four("new"))
        shutil.rmtree(ours.directory / "batchwright")
        with suppress(Refusal):
            ours.apply_plan(plan)
    assert in_service(world) == EVERYTHING and ours.plan(four("new")).is_empty


@pytest.mark.parametrize("kind", TYPES)
def test_a_delete_gives_way_to_a_create_in_another_process(world, ours, kind):
    """The create's tag lands just before the delete's mark, as it may under two aliases of the provider."""
    plan, arn = ours.plan({}), ours.state[f"{kind}.it"].values["arn"]
    plan.destroys = {f"{kind}.it": plan.destroys[f"{kind}.it"]}
    world.during(
        "TagResource", lambda: world.batch.tag_resource(resourceArn=arn, tags={tags.INSTANCE: "new"})
    )
    ours.apply_plan(plan)
    assert in_service(world) == EVERYTHING


def test_a_rename_whose_create_fails_leaves_nothing_for_prune(world, ours):
    changed, allow = four("new", parameters={"a": "b"}), deny(world, "RegisterJobDefinition")
    with pytest.raises(Refusal, match="RegisterJobDefinition"):
        ours.apply(changed)
    assert in_service(world) == EVERYTHING
    allow()
    ours.apply(changed)
    assert in_service(world) == {*EVERYTHING, "align:2"}


def test_another_plan_s_note_makes_no_destroy_spare_anything(world, ours):
    ours.plan(four("new"))
    saved = ours.plan_destroy(four())
    ours.plan(four("new"))
    ours.apply_plan(saved)
    assert held(world) == {}


def test_an_old_note_lets_no_create_take_what_has_been_handed_over(world, ours):
    ours.plan(four("new"))
    ours.state.clear()
    with pytest.raises(Refusal, match="Import it"):
        ours.apply(four("new"))
    assert ours.state == {}


def test_a_create_that_was_killed_carries_on(world, configuration):
    def kill():
        raise Killed

    ours, blocks = configuration(), {"job_definition.it": Block(definition())}
    world.during("RegisterJobDefinition", kill)
    with pytest.raises(Refusal, match="killed"):
        ours.apply(blocks)
    with pytest.raises(Refusal, match="Import it"):
        configuration("theirs").apply(blocks)
    ours.apply(blocks)
    assert in_service(world) == {"align:1"}


@pytest.mark.parametrize("kind", TYPES)
def test_a_create_never_takes_what_another_address_manages(world, configuration, ours, kind):
    block = four()[f"{kind}.it"] if kind != "job_queue" else Block(queue("spot"))
    theirs, before = configuration("theirs"), len(world.sandbox.writes(ENGINE))
    for applying, others in ((theirs, {}), (ours, four())):
        with pytest.raises(Refusal, match=r"Import it|cannot lose a scheduling policy"):
            applying.apply({**others, f"{kind}.twin": block})
        applying.apply(others)
    assert len(world.sandbox.writes(ENGINE)) == before


def test_nor_what_another_configuration_has_imported_and_changed(world, configuration):
    world.batch.register_job_definition(jobDefinitionName="align", **by_hand.definition())
    ours = configuration()
    ours.import_("job_definition.it", "align")
    for image in ("busybox:1", "busybox:2"):
        ours.apply({"job_definition.it": Block(definition(image))})
        with pytest.raises(Refusal, match="Import it"):
            configuration("theirs").apply({"job_definition.it": Block(definition("busybox:3"))})
    assert world.active() == [1, 2]


@pytest.mark.parametrize("role", [ROLE, None])
def test_a_failed_destroy_is_planned_taken_back_and_run_again(world, configuration, role):
    ours, blocks = configuration(), four(role=role)
    ours.apply(blocks)
    job = submit(world)

    def fail():
        with pytest.raises(Refusal, match="still has 1 running job"):
            ours.destroy(blocks)

    fail()
    ours.apply(blocks)
    assert in_service(world) == EVERYTHING and ours.plan(blocks).is_empty
    fail(), fail()
    world.advance(3600)
    ours.destroy(blocks)
    assert (held(world), world.job_status(job)) == ({}, "SUCCEEDED")


@pytest.mark.parametrize("creates_first", [False, True])
@pytest.mark.parametrize(("label", "pool"), [("it", "spot"), ("it", "other"), ("new", "other")])
def test_what_was_just_used_outlives_a_change_of_name(world, ours, label, pool, creates_first):
    submit(world, 5)
    world.advance(600)
    ours.create_before_destroy, ours.parallelism = creates_first, 1
    for command in (ours.plan, ours.apply):
        ours.warnings.clear()
        command(four(label, pool, "next", name="other"))
        said = [text for text in ours.warnings if "last job" in text and "work" in text]
        assert any("main" in text for text in said) and any("align:1" in text for text in said)
    assert {"main", "align:1"} <= held(world).keys() - in_service(world)

    ours.apply(four(label, "third", "next", name="other"))
    job = submit(world, 5)
    world.advance(600)
    prune(world)
    assert world.job_status(job) == "SUCCEEDED" and {"main", "align:1"} <= held(world).keys()
    for _ in range(2):
        world.advance(8 * DAY)
        prune(world)
    assert held(world) == dict.fromkeys(["third", "fair", "next", "other:1"], False)


def test_a_queue_and_its_environment_that_are_dropped_from_a_living_configuration_stay(world, ours):
    submit(world, 5)
    world.advance(600)
    ours.apply({"job_definition.it": four()["job_definition.it"]})
    job = submit(world, 5)
    world.advance(600)
    assert world.job_status(job) == "SUCCEEDED"


def test_nor_is_an_apply_that_drops_everything_a_destroy(world, ours):
    submit(world, 5)
    world.advance(600)
    ours.apply({})
    assert {"spot", "main", "align:1"} <= held(world).keys()


@pytest.mark.parametrize("kinds", [TYPES, ["job_definition"], ["job_queue"]])
def test_a_destroy_means_now_and_its_plan_names_the_last_job(world, ours, kinds):
    submit(world, 5)
    world.advance(600)
    plan = ours.plan_destroy(four())
    plan.destroys = {f"{kind}.it": plan.destroys[f"{kind}.it"] for kind in kinds}
    ours.apply_plan(plan)
    assert len(held(world)) == len(TYPES) - len(kinds)
    assert "last job 10m ago" in str(ours.warnings) and "stays" not in str(ours.warnings)


def test_an_earlier_container_s_plan_does_not_make_an_apply_a_destroy(world, ours, monkeypatch):
    submit(world, 5)
    world.advance(600)
    monkeypatch.setattr(graph, "_PROCESS_IDS", itertools.repeat(1))
    ours.plan(four())
    monkeypatch.setattr(platform, "node", lambda: "the-next-container")
    plan = ours.plan({}, refreshes=False)
    plan.destroys = {"job_definition.it": plan.destroys["job_definition.it"]}
    ours.apply_plan(plan)
    assert world.active() == [1]


def test_a_delete_keeps_what_a_create_of_unknown_name_may_want(world, ours):
    ours.apply(four(parameters={"a": "b"}))
    others = {address: block for address, block in four().items() if "job_definition" not in address}
    plan = ours.plan({**others, "job_definition.new": Block(align(name=UNKNOWN))})
    plan.puts.clear()  # the create is slow to come
    ours.apply_plan(plan)
    ours.apply({**others, "job_definition.new": Block(align(parameters={"a": "b"}))})
    assert (world.active(), "align:2" in in_service(world)) == ([1, 2], True)


def test_what_a_failed_rename_has_let_go_is_not_another_configuration_s_to_change(world, configuration, ours):
    plan = ours.plan(four("new", parameters={"a": "b"}))
    plan.puts.clear()
    ours.apply_plan(plan)
    with pytest.raises(Refusal, match="Import it"):
        configuration("theirs").apply({"job_definition.it": Block(definition("theirs:1"))})
    ours.apply(four("new", parameters={"a": "b"}))
    assert in_service(world) == {*EVERYTHING, "align:2"}


def test_nor_is_what_a_failed_destroy_has_marked(world, configuration, ours):
    submit(world)
    with pytest.raises(Refusal, match="still has 1 running job"):
        ours.destroy(four())
    with pytest.raises(Refusal, match="Import it"):
        configuration("theirs").apply({"compute_environment.it": Block(environment({"max_vcpus": 2}))})
    ours.apply(four())
    assert in_service(world) == EVERYTHING and ours.plan(four()).is_empty


@pytest.mark.parametrize("seed", range(3))
def test_a_destroy_that_does_not_refresh_leaves_only_what_is_used_elsewhere(world, configuration, seed):
    ours, blocks = configuration(seed=seed), {**four(), "job_definition.shared": Block(align(name="shared"))}
    theirs = {"compute_environment.it": Block(environment(name="far"))}
    configuration("theirs").apply(
        {**theirs, "job_queue.it": Block(queue(ArnOf("compute_environment.it"), name="away"))}
    )
    ours.apply(blocks)
    submit(world, 5)
    world.submit(5, "away", "shared")
    world.advance(600)
    ours.parallelism = (1, 2, 10)[seed]
    ours.destroy(blocks, refreshes=False)
    assert held(world) == {"far": False, "away": False, "shared:1": True}


@pytest.mark.parametrize("label", ["it", "new"])
def test_a_role_outlives_the_jobs_of_the_revision_that_had_it(world, configuration, label):
    ours = configuration()
    ours.apply(with_role("old"))
    submit(world)
    for _ in range(2):
        with pytest.raises(Refusal, match="align:1 is still needed by 1 unfinished job"):
            ours.apply(with_role("new", label))
    assert (ours.deleted_roles, world.active()) == ([], [1, 2])
    world.advance(3600)
    ours.apply(with_role("new", label))
    assert ours.deleted_roles == [f"{ROLE}-old"] and ours.plan(with_role("new", label)).is_empty


def test_a_run_that_is_killed_after_the_new_revision_still_keeps_the_role(world, configuration):
    def kill():
        raise Killed

    ours = configuration()
    ours.apply(with_role("old"))
    submit(world)
    world.during("RegisterJobDefinition", kill)
    for error in ("killed", "align:1 is still needed"):
        with pytest.raises(Refusal, match=error):
            ours.apply(with_role("new"))
    assert ours.deleted_roles == []


def test_a_steady_stream_on_the_old_revision_does_not_hold_the_step_for_ever(world, configuration):
    ours = configuration()
    ours.apply(with_role("old"))
    for _ in range(2):
        submit(world, 900, job_definition="align:1")
        with pytest.raises(Refusal, match="align:1 is still needed"):
            ours.apply(with_role("new"))
        world.advance(500)
    ours.apply(with_role("new"))
    assert "began after the change" in ours.warnings[-1]


@pytest.mark.parametrize("blocks", [with_role("new"), {}], ids=["update", "delete"])
def test_a_role_stays_while_the_jobs_cannot_be_listed(world, configuration, blocks):
    ours = configuration()
    ours.apply(with_role("old"))
    allow = deny(world, "ListJobs")
    with pytest.raises(Refusal, match=r"align may still have running work[\s\S]*ListJobs"):
        ours.apply(blocks)
    assert ours.deleted_roles == []
    allow()
    ours.apply(blocks)
    assert ours.deleted_roles == [f"{ROLE}-old"]


def test_with_leave_a_new_role_is_no_error(world, configuration):
    ours = configuration(when_busy="leave")
    ours.apply(with_role("old"))
    submit(world)
    ours.apply(with_role("new"))
    assert ours.deleted_roles == [f"{ROLE}-old"] and ours.plan(with_role("new")).is_empty


@pytest.mark.parametrize(("old", "new"), [("123456789012", "999999999999"), ("arn:aws:", "arn:aws-cn:")])
def test_state_from_another_account_is_refused(world, ours, old, new):
    saved = [ours.plan({}), ours.plan(four(tags={"a": "b"}))]
    for entry in (
        entry for state in (ours.state, *(plan.state for plan in saved)) for entry in state.values()
    ):
        entry.values = {**entry.values, "arn": entry.values["arn"].replace(old, new)}
    before = len(world.sandbox.writes(ENGINE))
    for step in (lambda: ours.plan(four()), *(lambda plan=plan: ours.apply_plan(plan) for plan in saved)):
        with pytest.raises(
            Refusal, match=r"is in account .* but the credentials are for account 123456789012"
        ):
            step()
    assert len(world.sandbox.writes(ENGINE)) == before
