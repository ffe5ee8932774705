"""The interface that both providers share."""

from datetime import timedelta

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.values import Kind
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from batchwright.plugins.connections import read_ignored_tags
from tests.world import definition, environment


def test_a_preview_promises_no_arn_while_the_template_is_yet_to_be_created(world):
    aws = Aws(region="us-east-1", session=world.session, clock=world.clock, workers=1)
    resources = SingleResources(aws, "provider:test", Retention(1, timedelta()))
    assert (
        resources.put(ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "e", environment()), exists=False).errors == ()
    )
    later = environment({"launchTemplateName": "later", "version": "1"})
    preview = resources.preview(ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "e", later), exists=True)
    assert (preview.errors, {"arn", "ecsClusterArn"} <= preview.unknown) == ((), True)


def test_ignored_tags_are_neither_read_nor_removed(world):
    aws = Aws(session=world.session, clock=world.clock, workers=1)
    resources = SingleResources(aws, "provider:terraform", Retention(), read_ignored_tags(["own"], ["auto:"]))

    def put(image, exists=True):
        spec = ResourceSpec(Kind.JOB_DEFINITION, "align", definition(image), {"own": "1"})
        return resources.put(spec, exists=exists).state

    world.batch.tag_resource(
        resourceArn=put("a", exists=False).attributes["arn"], tags={"auto:x": "y", "own": "2"}
    )
    assert world.writes_of(lambda: put("a")) == []
    assert put("b").tags == {"own": "1"}
    assert {"auto:x": "y", "own": "2"}.items() <= world.revisions()[2]["tags"].items()
