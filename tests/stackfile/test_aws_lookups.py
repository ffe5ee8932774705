"""Lookups through the real client, on the sandbox."""

import json

import pytest

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.lookups import AwsLookups
from batchwright.model.problems import Problem
from batchwright.sandbox import Sandbox
from tests.stackfile.support import error, errors, load

TEMPLATE = {
    "Resources": {"Topic": {"Type": "AWS::SNS::Topic", "Properties": {"TopicName": "lookups"}}},
    "Outputs": {"Vpc": {"Value": "vpc-1"}},
}
STATE = {"version": 4, "outputs": {"subnet": {"value": "subnet-1"}}}
TEXT = """
    region: eu-west-3
    sources: {tfstate: {net: "s3://lookups-bucket/%s"}}
    outputs:
      plain: ${{ ssm./lookups/%s }}
      vpc: ${{ cloudformation.%s.Vpc }}
      subnet: ${{ tfstate.net.outputs.subnet }}
"""


@pytest.fixture
def sandbox():
    sandbox = Sandbox(region="eu-west-3")
    aws = Aws(region="eu-west-3", session=sandbox.session())
    aws.call("ssm", "PutParameter", Name="/lookups/plain", Value="ami-1", Type="String")
    aws.call("ssm", "PutParameter", Name="/lookups/secure", Value="hunter2", Type="SecureString")
    aws.call("cloudformation", "CreateStack", StackName="lookups", TemplateBody=json.dumps(TEMPLATE))
    location = {"LocationConstraint": "eu-west-3"}
    aws.call("s3", "CreateBucket", Bucket="lookups-bucket", CreateBucketConfiguration=location)
    aws.call("s3", "PutObject", Bucket="lookups-bucket", Key="a/state", Body=json.dumps(STATE))
    return sandbox


@pytest.fixture
def connect(sandbox):
    return lambda region: AwsLookups(Aws(region=region, session=sandbox.session()))


def test_every_lookup(connect):
    more = "      secure: ${{ ssm./lookups/secure }}\n"
    more += "      where: ${{ aws.partition }} ${{ aws.region }} ${{ aws.account }}"
    stack = load(TEXT % ("a/state", "plain", "lookups") + more, connect=connect)
    assert stack.outputs == {
        "plain": "ami-1",
        "vpc": "vpc-1",
        "subnet": "subnet-1",
        "secure": "hunter2",
        "where": "aws eu-west-3 123456789012",
    }
    assert stack.secrets == {"hunter2"}


def test_what_does_not_exist(connect):
    assert [message.partition(". ")[0] for message in errors(TEXT % (("gone",) * 3), connect=connect)] == [
        "s.yaml:5: the SSM parameter /lookups/gone does not exist",
        "s.yaml:6: the CloudFormation stack gone does not exist",
        "s.yaml:7: the object s3://lookups-bucket/gone does not exist",
    ]


class Refusing:
    def __init__(self, code):
        self.code, self.calls = code, 0

    def call(self, service, operation, **params):
        self.calls += 1
        raise AwsError(Problem(f"{service} refused", "Sign in again."), code=self.code)


def test_a_denial_names_the_permission(sandbox, connect):
    sandbox.deny("ssm:*", "cloudformation:*", "s3:*")
    found = errors(TEXT % ("a", "b", "c"), connect=connect)
    assert [message.partition("was denied. Allow ")[2].split()[0] for message in found] == [
        "ssm:GetParameter",
        "cloudformation:DescribeStacks",
        "s3:GetObject",
    ]


@pytest.mark.parametrize("code", ["", "ExpiredToken"])
def test_an_outage_is_met_and_told_once(code):
    aws = Refusing(code)
    assert (
        error(TEXT % ("a", "b", "c"), connect=lambda _: AwsLookups(aws))
        == "s.yaml:5: ssm refused. Sign in again."
    )
    assert aws.calls == 1
