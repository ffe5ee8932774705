import json

import pytest

from batchwright import BatchwrightError
from tests.world import ENGINE, definition

REPOSITORY = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/team/align"


def stack(tag=":latest"):
    images = {"align": REPOSITORY + tag, "again": REPOSITORY + tag, "public": "busybox:1"}
    return {"stack": "s", "pinImages": True, "jobDefinitions": {k: definition(v) for k, v in images.items()}}


@pytest.fixture
def push(world):
    ecr = world.sandbox.client("ecr", region="eu-west-1")
    ecr.create_repository(repositoryName="team/align")

    def push(text):
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json"}
        reply = ecr.put_image(
            repositoryName="team/align",
            imageTag="latest",
            imageManifest=json.dumps({**manifest, "layers": [{"digest": text, "size": 1}]}),
        )
        return f"{REPOSITORY}@{reply['image']['imageId']['imageDigest']}"

    return push


def images(world, name="align"):
    return [one["containerProperties"]["image"] for one in world.revisions(name).values()]


def test_a_push_is_a_planned_change_that_can_be_rolled_back(world, push):
    first = push("one")
    world.apply(stack())
    assert [
        call.operation for call in world.sandbox.calls if call.service == "ecr" and call.caller == ENGINE
    ] == ["DescribeImages"]
    assert world.plan(stack("")).changes == ()
    checksum, second = world.plan().checksum, push("two")
    assert len(world.deployment().status().drift) == 2
    with pytest.raises(BatchwrightError, match="not the one that was reviewed"):
        world.apply(expect=checksum)
    world.apply()
    world.sandbox.deny("ecr:*")
    assert world.deployment().rollback("align").ok
    assert (images(world), images(world, "public")) == ([first, second, first], ["busybox:1"])
    assert len(world.deployment().status().uncompared) == 2


def test_a_tag_that_does_not_exist_fails_the_plan_once(world, push, cli):
    ran = cli("plan", stack=stack(":v9"))
    assert (ran.status, ran.err.count("error:")) == (1, 1)
    assert f"the image {REPOSITORY}:v9 does not exist" in ran.err
    assert cli("validate").status == 0


def test_a_target_needs_only_its_own_image(world, push):
    push("one")
    file = stack()
    file["jobDefinitions"]["again"] = definition(f"{REPOSITORY}:v9")
    assert len(world.plan(file, targets=["jobDefinitions.align"]).changes) == 1
    with pytest.raises(BatchwrightError, match="v9 does not exist"):
        world.plan(targets=["jobDefinitions.again"])
