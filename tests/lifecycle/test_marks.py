"""A mark counts only on what it was made for, and never costs others their tags."""

from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.lifecycle.test_recent_use import reasons, stack
from tests.world import AT_ONCE, DAY, definition, needing, queue, template


def fill_tags(world, arn):
    held = world.batch.list_tags_for_resource(resourceArn=arn)["tags"]
    theirs = {f"theirs{number}": "x" for number in range(50 - len(held))}
    world.batch.tag_resource(resourceArn=arn, tags=theirs)
    return held | theirs


def test_a_revision_with_a_copied_mark_gets_a_grace_period_of_its_own(world):
    world.apply(stack(1))
    world.apply(stack(2))
    world.advance(2 * DAY - 7200)
    marked = world.revisions()[1]["tags"]
    world.batch.register_job_definition(jobDefinitionName="align", **definition("hot:fix"), tags=marked)
    world.apply(stack(2))
    world.advance(7300)
    world.prune()
    assert world.active() == [2, 3, 4]
    world.advance(2 * DAY)
    world.prune()
    assert world.active() == [4]


def test_so_does_one_under_a_sweep(world):
    def sweep():
        assert world.deployment().sweep(["nf"], keep=1).ok

    def register(**fields):
        world.batch.register_job_definition(jobDefinitionName="nf", **definition(), **fields)

    register(), register()
    sweep()
    world.advance(3 * DAY)
    register(tags=world.revisions("nf")[1]["tags"]), register()
    sweep()
    assert world.active("nf") == [2, 3, 4]


def test_so_does_a_queue_that_was_cloned_from_a_removed_one(world):
    world.apply(stack(queues=("main", "side")))
    world.apply(stack())
    world.advance(3 * DAY)
    world.batch.create_job_queue(jobQueueName="clone", **queue("spot"), tags=world.queues()["side"]["tags"])
    world.advance(5)
    world.apply()
    assert list(world.queues()) == ["clone", "main"]


@pytest.mark.parametrize("ignored", [[], ["theirs*"]])
def test_an_old_revision_whose_tags_are_full_stays_as_it_is(world, ignored):
    world.apply(stack(1, retention=AT_ONCE, ignoreTags=ignored, tags={"team": "a"}))
    world.apply(stack(2, retention=AT_ONCE, ignoreTags=ignored, tags={"team": "a"}), prune=False)
    arn = world.revisions()[1]["jobDefinitionArn"]
    world.batch.untag_resource(resourceArn=arn, tagKeys=["batchwright:deploy"])  # it would give way
    full = fill_tags(world, arn)
    assert "align:1 stays active: its tags leave no room for a mark" in reasons(world.prune().plan)
    assert world.revisions()[1]["tags"] == full


def test_what_has_left_the_file_keeps_the_tags_that_the_file_ignores(world):
    world.apply(stack(queues=("main", "side"), retention=AT_ONCE, ignoreTags=["theirs*"]))
    full = fill_tags(world, world.queues()["side"]["jobQueueArn"])
    result = world.apply(stack(retention=AT_ONCE, ignoreTags=["theirs*"]))
    assert "side has left the stack, and stays: it has no room for a mark" in reasons(result.plan)
    assert (world.queues()["side"]["tags"], world.deployment().destroy().ok) == (full, False)


def test_a_removed_launch_template_has_the_grace_period(world):
    world.apply(stack(launchTemplates={"spare": template()}))
    world.ec2.create_launch_template_version(LaunchTemplateName="spare", LaunchTemplateData={"KeyName": "k"})
    world.advance(5)
    assert "it keeps working for 2d" in reasons(world.apply({"stack": "s"}).plan)
    world.advance(DAY)
    world.prune()
    assert list(world.sandbox.templates["spare"].versions) == [1, 2]
    world.advance(DAY + 60)
    world.prune()
    assert world.sandbox.templates == {}


def test_a_rollback_to_a_revision_whose_consumable_resource_is_gone_is_refused(world):
    licence = {"consumableResources": {"licence": {"totalQuantity": 1}}}
    world.apply(stack(retention=AT_ONCE, jobDefinitions={"align": needing("licence")}, **licence))
    world.advance(5)
    world.apply(stack(2, retention=AT_ONCE), grace=timedelta())
    world.prune()
    with pytest.raises(BatchwrightError, match="the consumable resource licence, which is gone"):
        world.deployment().rollback("align")
    assert world.active() == [2]
