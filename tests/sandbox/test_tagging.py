from tests.sandbox.support import chain, wait

OURS = {"TagFilters": [{"Key": "stack", "Values": ["ours"]}]}


def found(sandbox, **request):
    pages = sandbox.client("resourcegroupstaggingapi").get_paginator("get_resources").paginate(**request)
    return [arn.split(":")[5].split("/")[0] for arn in pages.search("ResourceTagMappingList[].ResourceARN")]


def test_one_query_finds_every_kind(aws, sandbox):
    aws.restart(page_size_cap=2)
    aws.register(tags={"stack": "ours"})
    aws.register(tags={"stack": "theirs"})
    aws.create_machine(chain(wait(1)), tags=[{"key": "stack", "value": "ours"}])
    aws.ec2.create_tags(Resources=[aws.create_template()], Tags=[{"Key": "stack", "Value": "ours"}])
    aws.create_environment(tags={"stack": "ours"})
    assert found(sandbox, **OURS) == [
        "compute-environment",
        "job-definition",
        "launch-template",
        "stateMachine",
    ]
    types = ["ec2", "states:stateMachine"]
    assert found(sandbox, **OURS, ResourceTypeFilters=types) == ["launch-template", "stateMachine"]


def test_it_lags_and_remembers_what_was_once_tagged(aws, sandbox):
    aws.register()
    arn = aws.register(tags={"stack": "ours"})
    assert found(sandbox) == []
    aws.advance(1)
    aws.batch.untag_resource(resourceArn=arn, tagKeys=["stack"])
    assert found(sandbox, **OURS) == ["job-definition"]
    aws.advance(1)
    assert (found(sandbox, **OURS), found(sandbox)) == ([], ["job-definition"])


def test_a_deleted_resource_may_keep_its_tags(aws, sandbox, switch):
    aws.restart(deleted_resources_keep_tags=switch)
    aws.batch.delete_scheduling_policy(
        arn=aws.batch.create_scheduling_policy(name="p", tags={"stack": "ours"})["arn"]
    )
    aws.advance(60)
    assert found(sandbox, **OURS) == ["scheduling-policy"] * switch
