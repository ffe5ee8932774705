"""A consumable resource stays while it is needed, and what is spent stays spent."""

import pytest

from batchwright import BatchwrightError
from tests.kinds.test_canary import Killed, kill_after
from tests.kinds.test_triggers import stack
from tests.world import DAY, definition, needing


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


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_raise_that_is_cut_short_is_made_once(spent, number):
    kill_after(spent, number)
    with pytest.raises(Killed):
        spent.apply(with_credits(8))
    spent.apply()
    assert available(spent) == 5


def test_one_that_was_cut_short_long_ago_is_not_repeated(spent):
    kill_after(spent, 2)
    with pytest.raises(Killed):
        spent.apply(with_credits(8))
    spent.advance(DAY)
    assert "check its total" in str(spent.apply().plan.warnings)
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
