"""The interface that both providers share."""

from datetime import timedelta

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.values import Kind
from batchwright.plugins.single import ResourceSpec, SingleResources
from tests.world import environment


def test_a_preview_promises_no_arn_while_the_template_is_yet_to_be_created(world):
    aws = Aws(region="us-east-1", session=world.session, clock=world.clock, workers=1)
    resources = SingleResources(aws, "provider:test", Retention(1, timedelta()))
    assert (
        resources.put(ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "e", environment()), exists=False).errors == ()
    )
    later = environment({"launchTemplateName": "later", "version": "1"})
    preview = resources.preview(ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "e", later), exists=True)
    assert (preview.errors, {"arn", "ecsClusterArn"} <= preview.unknown) == ((), True)
