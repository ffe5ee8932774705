"""The sandbox over HTTP."""

import json
import socket
import sys
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPConnection

import botocore.session
import cbor2
import pytest
from botocore.config import Config
from botocore.exceptions import ConnectionClosedError
from botocore.parsers import create_parser
from botocore.serialize import create_serializer

from batchwright.sandbox import AwsError, LostReply, serve
from batchwright.sandbox.wire.encoding import encode_error
from tests.sandbox.support import ROLE, chain, container, refused, user_data, wait, without

SESSION = botocore.session.get_session()


@pytest.fixture(scope="module")
def served(shared_sandbox):
    with serve(shared_sandbox) as served:
        yield served


@pytest.fixture(scope="module")
def over_http(served):
    @cache
    def client(service, region="us-east-1"):
        config = Config(retries={"total_max_attempts": 1})
        return SESSION.create_client(service, region, endpoint_url=served.url, config=config)

    return client


def post(served, service, path, body, **headers):
    connection = HTTPConnection(served.url.removeprefix("http://"), timeout=30)
    signed = {"Authorization": f"AWS4-HMAC-SHA256 Credential=k/20270101/us-east-1/{service}/aws4_request"}
    connection.request("POST", path, body, (signed if service else {}) | headers)
    response = connection.getresponse()
    result = response.status, response.read()
    connection.close()
    return result


def test_the_environment_points_at_loopback(served):
    assert served.environment["AWS_ENDPOINT_URL"] == served.url
    assert served.url.startswith("http://127.0.0.1:")


def test_every_protocol_gives_the_reply_that_is_given_in_process(aws, sandbox, over_http):
    batch = over_http("batch")
    request = {"jobDefinitionName": "job", "type": "container", "containerProperties": container("é")}
    arn = batch.register_job_definition(**request, tags={"a": "1", "b c": "2"})["jobDefinitionArn"]
    batch.untag_resource(resourceArn=arn, tagKeys=["b c"])
    assert sandbox.calls[-1].params == {"resourceArn": arn, "tagKeys": ["b c"]}
    over_http("stepfunctions").create_state_machine(
        name="m", roleArn=ROLE, definition=json.dumps(chain(wait(1)))
    )
    data = {
        "UserData": user_data("x"),
        "SecurityGroupIds": [f"sg-{n}" for n in range(11)],
        "BlockDeviceMappings": [{"DeviceName": "<&>", "Ebs": {"VolumeSize": 8, "Encrypted": False}}],
        "TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "k", "Value": ""}]}],
    }
    over_http("ec2").create_launch_template(LaunchTemplateName="worker", LaunchTemplateData=data)
    assert sandbox.templates["worker"].versions[1].data == data
    over_http("scheduler").create_schedule(
        Name="s",
        ScheduleExpression="rate(1 day)",
        StartDate=datetime(2030, 1, 1, tzinfo=UTC),
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": "arn:x", "RoleArn": ROLE},
    )
    aws.advance(1.5)
    for service, method, params in [
        ("batch", "describe_job_definitions", {}),
        ("batch", "list_tags_for_resource", {"resourceArn": arn}),
        ("stepfunctions", "list_state_machines", {}),
        (
            "ec2",
            "describe_launch_templates",
            {"Filters": [{"Name": "launch-template-name", "Values": ["w*"]}]},
        ),
        (
            "ec2",
            "describe_launch_template_versions",
            {"LaunchTemplateName": "worker", "Versions": ["$Latest"]},
        ),
        ("sts", "get_caller_identity", {}),
        ("resourcegroupstaggingapi", "get_resources", {}),
        ("events", "list_event_buses", {}),
        ("scheduler", "get_schedule", {"Name": "s", "GroupName": "default"}),
        ("scheduler", "list_schedules", {"MaxResults": 5}),
        ("pipes", "list_pipes", {}),
    ]:
        wire, direct = (
            getattr(client, method)(**params) for client in (over_http(service), sandbox.client(service))
        )
        assert without(wire, "ResponseMetadata") == without(direct, "ResponseMetadata"), method


def test_the_tagging_api_also_speaks_cbor(aws, served):
    arn = aws.register(tags={"stack": "ours"})
    aws.advance(1)
    operation = SESSION.get_service_model("resourcegroupstaggingapi").operation_model("GetResources")
    params = {"TagFilters": [{"Key": "stack", "Values": ["ours"]}], "ResourcesPerPage": 100}
    request = create_serializer("smithy-rpc-v2-cbor").serialize_to_request(params, operation)
    status, body = post(served, "tagging", request["url_path"], request["body"], **request["headers"])
    response = {"status_code": status, "headers": {}, "body": body}
    parsed = create_parser("smithy-rpc-v2-cbor").parse(response, operation.output_shape)
    assert parsed["ResourceTagMappingList"] == [
        {"ResourceARN": arn, "Tags": [{"Key": "stack", "Value": "ours"}]}
    ]


def get_resources_in_cbor(served, body):
    path = "/service/ResourceGroupsTaggingAPI_20170126/operation/GetResources"
    return post(served, "tagging", path, body, **{"smithy-protocol": "rpc-v2-cbor"})


@pytest.mark.parametrize(
    "body", [b"\xa1", b"\xff", b"\x80", b"\x81" * 100000], ids=lambda body: body[:2].hex()
)
def test_malformed_cbor_gets_a_client_error(served, body):
    status, reply = get_resources_in_cbor(served, body)
    assert (status, cbor2.loads(reply)["__type"]) == (400, "SerializationException")


def test_text_that_cbor_cannot_carry_is_replaced():
    response = encode_error("cbor", AwsError("Refused", "é\ud800"))
    assert cbor2.loads(response.body)["message"] == "é?"


def test_without_cbor2_the_error_says_what_to_install(served, monkeypatch):
    monkeypatch.setitem(sys.modules, "cbor2", None)
    status, reply = get_resources_in_cbor(served, b"\xa0")
    assert status == 400 and b"batchwright[sandbox]" in reply


@pytest.mark.parametrize(
    ("service", "method", "code"),
    [
        ("batch", "describe_job_queues", "AccessDeniedException"),
        ("stepfunctions", "list_state_machines", "AccessDeniedException"),
        ("ec2", "describe_launch_templates", "UnauthorizedOperation"),
        ("sts", "get_caller_identity", "AccessDenied"),
        ("s3", "list_buckets", "AccessDenied"),
    ],
)
def test_errors_arrive_in_every_protocol(sandbox, over_http, service, method, code):
    sandbox.deny("*")
    with refused("is not authorized to perform", code):
        getattr(over_http(service), method)()


def test_the_signed_region_selects_the_state(sandbox, over_http):
    assert ":eu-west-1:" in over_http("batch", "eu-west-1").create_scheduling_policy(name="p")["arn"]
    assert sandbox.policies == {}


def test_a_lost_reply_drops_the_connection(sandbox, over_http):
    def lose(_call):
        raise LostReply

    sandbox.after_call.append(lose)
    with pytest.raises(ConnectionClosedError):
        over_http("batch").create_scheduling_policy(name="p")
    assert list(sandbox.policies) == ["p"]


def test_motos_calls_are_served_and_logged(sandbox, over_http):
    s3, key = over_http("s3"), {"Bucket": "locks", "Key": "a b/é"}
    s3.create_bucket(Bucket="locks")
    etag = s3.put_object(**key, Body=b"mine", IfNoneMatch="*")["ETag"]
    assert s3.head_object(**key)["ContentLength"] == 4
    assert sandbox.client("s3").get_object(**key)["Body"].read() == b"mine"
    with refused("PreconditionFailed"):
        s3.delete_object(**key, IfMatch='"other"')
    s3.delete_object(**key, IfMatch=etag)
    assert [(call.operation, call.error) for call in sandbox.writes()] == [
        ("CreateBucket", None),
        ("PutObject", None),
        ("DeleteObject", "PreconditionFailed"),
        ("DeleteObject", None),
    ]


@pytest.mark.parametrize(
    ("service", "path", "body"),
    [
        ("", "/v1/describejobqueues", b"{}"),
        ("batch", "/v1/nothing", b"{}"),
        ("batch", "/v1/submitjob", b"{"),
        ("batch", "/v1/submitjob", b"[]"),
        ("batch", "/v1/submitjob", b"{}"),
        ("batch", "/v1/describejobqueues", b'{"jobQueues": 7}'),
        ("batch", "/v1/describejobqueues", b"[" * 100000),
        ("states", "/", b"{}"),
        ("ec2", "/", b"Action=DescribeLaunchTemplates&MaxResults=many"),
        ("ec2", "/", b"Action=CreateLaunchTemplate&LaunchTemplateData=x&LaunchTemplateData.ImageId=y"),
        ("ec2", "/", b"Action=CreateTags"),
        ("ec2", "/", b"Action=Nothing"),
        ("s3", "/moto-api/reset", b""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_gets_a_client_error(sandbox, served, service, path, body):
    assert 400 <= post(served, service, path, body)[0] < 500


@pytest.mark.parametrize(
    "raw",
    [
        b"nonsense\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 10\r\n\r\nshort",
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
def test_malformed_http_gets_a_client_error(served, raw):
    with socket.create_connection(
        ("127.0.0.1", int(served.url.rpartition(":")[2])), timeout=30
    ) as connection:
        connection.sendall(raw)
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100).startswith(b"HTTP/1.1 400 ")
