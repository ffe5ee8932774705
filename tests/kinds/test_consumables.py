"""A consumable resource stays while it is needed, and what is spent stays spent."""

import re

import pytest

from batchwright import BatchwrightError
from tests.kinds.test_canary import Killed, kill_after
from tests.kinds.test_triggers import stack
from tests.world import DAY, ENGINE, definition, needing


def with_credits(quantity, image="busybox:1"):
    credits = {"credits": {"totalQuantity": quantity, "resourceType": "NON_REPLENISHABLE"}}
    return stack(consumableResources=credits, jobDefinitions={"align": needing("credits", image)})


def available(world):
    return world.batch.describe_consumable_resource(consumableResource="credits")["availableQuantity"]


@pytest.fixture(params=[False, True], ids=["total stays", "total falls"])
def spent(request, make_world):
    world = make_world(spending_lowers_total=request.param)
    world.apply(with_credits(5))
    for _ in range(3):
        world.submit(1)
    return world


def test_an_apply_never_refills_it(spent):
    spent.assert_converged()
    spent.apply(with_credits(5, "busybox:2"))
    assert available(spent) == 2
    spent.apply(with_credits(8))
    assert available(spent) == 5
    spent.apply(with_credits(7))
    assert available(spent) == 4
    spent.assert_converged()


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_raise_that_is_cut_short_is_made_once(spent, number):
    kill_after(spent, number)
    with pytest.raises(Killed):
        spent.apply(with_credits(8))
    spent.apply()
    assert available(spent) == 5


def test_it_is_adopted_with_what_it_has_left(spent):
    spent.deployment().release(["consumableResources.credits"])
    arn = spent.batch.describe_consumable_resource(consumableResource="credits")["consumableResourceArn"]
    spent.batch.untag_resource(resourceArn=arn, tagKeys=["batchwright:quantity"])
    spent.apply(adopt=True)
    assert available(spent) == 2
    spent.assert_converged()


def test_it_stays_while_a_revision_or_a_job_needs_it(world):
    def exists():
        world.prune()
        return bool(world.batch.list_consumable_resources()["consumableResources"])

    world.apply(stack(consumableResources={"licence": {"totalQuantity": 1}}))
    theirs = world.batch.register_job_definition(jobDefinitionName="theirs", **needing("licence"))
    job = world.submit(
        consumableResourcePropertiesOverride=needing("licence")["consumableResourceProperties"]
    )
    world.apply(stack())
    world.sandbox.finish_job(job)
    assert exists()
    job = world.submit(
        consumableResourcePropertiesOverride=needing("licence")["consumableResourceProperties"]
    )
    world.batch.deregister_job_definition(jobDefinition=theirs["jobDefinitionArn"])
    assert exists()
    world.sandbox.finish_job(job)
    assert (exists(), world.sandbox.casualties) == (False, [])


def test_destroy_takes_it_after_its_revisions(spent):
    spent.advance(10)
    assert spent.deployment().destroy().ok
    assert spent.batch.list_consumable_resources()["consumableResources"] == []


def test_its_type_is_fixed(spent):
    with pytest.raises(BatchwrightError, match="cannot change its resourceType"):
        spent.plan(
            stack(consumableResources={"credits": {"totalQuantity": 5}}, jobDefinitions={"a": definition()})
        )


def test_taking_back_what_is_spent_and_giving_it_again_refills_nothing(spent):
    for quantity in (0, 5):
        spent.apply(with_credits(quantity))
        spent.assert_converged()
    assert available(spent) == 2


def record(spent, text):
    found = spent.batch.describe_consumable_resource(consumableResource="credits")
    spent.batch.tag_resource(resourceArn=found["consumableResourceArn"], tags={"batchwright:quantity": text})


def killed(spent, quantity, *, is_sent):
    """A run that dies just before its update, or just after it."""

    def die(call):
        has_noted = call.operation == "TagResource"
        if call.params.get("quantity") if is_sent else has_noted:
            spent.sandbox.after_call.remove(die)
            raise Killed

    spent.sandbox.after_call.append(die)
    with pytest.raises(Killed):
        spent.apply(with_credits(quantity))


@pytest.mark.parametrize("pause", [0, DAY])
@pytest.mark.parametrize(("quantity", "left"), [(8, 5), (4, 1), (5, 2)])
def test_a_top_up_that_was_denied_is_made_once_as_the_file_then_says(spent, pause, quantity, left):
    spent.sandbox.deny("batch:UpdateConsumableResource", caller=ENGINE)
    for _ in range(2):
        assert not spent.try_apply(with_credits(8)).ok
        spent.advance(pause)
    spent.sandbox.allow_all()
    spent.apply(with_credits(quantity))
    assert available(spent) == left
    spent.assert_converged()


@pytest.mark.parametrize("is_sent", [False, True])
@pytest.mark.parametrize(("quantity", "left"), [(8, 5), (4, 1)])
def test_a_change_that_was_cut_short_long_ago_is_never_guessed_at(spent, is_sent, quantity, left):
    killed(spent, quantity, is_sent=is_sent)
    spent.advance(DAY)
    if spent.sandbox.switches.spending_lowers_total:
        with pytest.raises(BatchwrightError, match="does not show whether") as caught:
            spent.apply()
        if_made, if_not = re.findall(r"batchwright:quantity=(\S+?)`", str(caught.value.problems[0]))
        record(spent, if_made if is_sent else if_not)
    spent.apply()
    assert available(spent) == left
    spent.assert_converged()


def test_lowering_it_below_what_is_spent_leaves_nothing_and_owes_nothing(spent):
    for quantity, left in [(1, 0), (2, 0), (0, 0), (4, 1)]:
        spent.apply(with_credits(quantity))
        assert available(spent) == left
        spent.assert_converged()
