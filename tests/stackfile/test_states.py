"""Terraform states and Pulumi exports, as readers and as lookups."""

import json

import pytest

from batchwright.foreign.pulumi.export import ENCRYPTED, parse_export
from batchwright.foreign.terraform.state import parse_state
from batchwright.model.problems import BatchwrightError
from tests.stackfile.support import FakeLookups, error, load

OUTPUTS = {
    "subnets": {"value": ["s-1", "s-2"]},
    "db": {"value": {"password": "hunter2", "port": 5432}, "sensitive": True},
}
SUBNET = {"mode": "managed", "type": "aws_subnet", "name": "private"}
AMI = {"mode": "data", "type": "aws_ami", "name": "ecs"}
VALUES = {"id": "s-1", "tags": {"key": "hidden", "open": "shown"}}
TAG_PATH = [
    {"type": "get_attr", "value": "tags"},
    {"type": "index", "value": {"value": "key", "type": "string"}},
]
STORED = {
    "version": 4,
    "outputs": OUTPUTS,
    "resources": [
        SUBNET
        | {
            "module": "module.net[0]",
            "instances": [
                {"index_key": "a.b", "attributes": VALUES, "sensitive_attributes": [TAG_PATH]},
                {"index_key": "a.b", "deposed": "1", "attributes": {"id": "old"}},
            ],
        },
        AMI | {"instances": [{"attributes": {"id": "ami-1", "arn": None}}]},
    ],
}
CHILD = {
    "address": "module.net[0]",
    "resources": [SUBNET | {"index": "a.b", "values": VALUES, "sensitive_values": {"tags": {"key": True}}}],
}
SHOWN = {
    "format_version": "1.0",
    "values": {
        "outputs": OUTPUTS,
        "root_module": {
            "resources": [AMI | {"values": {"id": "ami-1", "arn": None}}],
            "child_modules": [CHILD],
        },
    },
}
SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
STACK_OUTPUTS = {
    "db": {"host": "h", "password": SECRET | {"plaintext": '"hunter2"'}},
    "locked": SECRET | {"ciphertext": "x"},
}
QUEUE = {"urn": "urn:pulumi:dev::p::aws:batch/jobQueue:JobQueue::main", "type": "aws:batch/jobQueue:JobQueue"}
EXPORT = {
    "version": 3,
    "deployment": {
        "resources": [
            {
                "urn": "urn:pulumi:dev::p::pulumi:pulumi:Stack::p-dev",
                "type": "pulumi:pulumi:Stack",
                "outputs": STACK_OUTPUTS,
            },
            QUEUE | {"id": "new", "inputs": {"__defaults": [], "priority": 1}},
            QUEUE | {"id": "old", "delete": True},
        ]
    },
}
TEXT = "sources: {tfstate: {net: net.tfstate}, pulumi: {infra: infra.json}}\noutputs:\n  x: ${{ %s }}"


@pytest.fixture(params=[STORED, SHOWN], ids=["stored", "shown"])
def directory(request, tmp_path):
    (tmp_path / "net.tfstate").write_text(json.dumps(request.param))
    (tmp_path / "infra.json").write_text(json.dumps(EXPORT))
    return tmp_path


def test_both_state_formats_give_the_same_state():
    state = parse_state(json.dumps(STORED), "f")
    assert state == parse_state(json.dumps(SHOWN), "f")
    assert list(state.instances) == ['module.net[0].aws_subnet.private["a.b"]', "data.aws_ami.ecs"]


def test_an_export_has_live_resources_only():
    export = parse_export(json.dumps(EXPORT), "f")
    assert [(r.urn.rpartition("::")[2], r.id, r.inputs.value) for r in export.resources[1:]] == [
        ("main", "new", {"priority": 1})
    ]
    assert export.outputs["locked"].value is ENCRYPTED


@pytest.mark.parametrize(
    ("expression", "value", "secrets"),
    [
        ("tfstate.net.outputs.subnets", ["s-1", "s-2"], set()),
        ("tfstate.net.outputs.subnets[1]", "s-2", set()),
        ("tfstate.net.outputs.db", {"password": "hunter2", "port": 5432}, {"hunter2", "5432"}),
        ("tfstate.net.outputs.db.password", "hunter2", {"hunter2"}),
        ("tfstate.net.data.aws_ami.ecs.id", "ami-1", set()),
        ('tfstate.net.module.net[0].aws_subnet.private["a.b"].tags.open', "shown", set()),
        ('tfstate.net.module.net[0].aws_subnet.private["a.b"].tags', VALUES["tags"], {"hidden"}),
        ("pulumi.infra.db.host", "h", set()),
        ("pulumi.infra.db", {"host": "h", "password": "hunter2"}, {"hunter2"}),
    ],
)
def test_lookups(directory, expression, value, secrets):
    stack = load(TEXT % expression, directory)
    assert (stack.outputs["x"], stack.secrets) == (value, secrets)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("tfstate.net.outputs.subnet", "Did you mean 'subnets'?"),
        ("tfstate.net.aws_ami.ecs.id", "Did you mean 'data.aws_ami.ecs'?"),
        ("tfstate.net.data.aws_ami.ecs.arn", "is null"),
        ("tfstate.net", "names no value"),
        ("tfstate.nett.outputs.subnets", "Did you mean 'net'?"),
        ("pulumi.infra.locked", "--show-secrets"),
    ],
)
def test_bad_lookups(directory, expression, words):
    message = error(TEXT % expression, directory)
    assert message.startswith("s.yaml:4: ")
    assert words in message


def test_a_state_in_s3_is_read_once():
    aws = FakeLookups(objects={"s3://b-012345678901/k": json.dumps(STORED).encode()})
    text = """
        sources: {tfstate: {net: "s3://b-${{ aws.account }}/k"}}
        outputs: {x: "${{ tfstate.net.outputs.subnets[0] }} ${{ tfstate.net.data.aws_ami.ecs.id }}"}
    """
    assert load(text, connect=aws.connect).outputs == {"x": "s-1 ami-1"}
    assert aws.calls.count(("object", "s3://b-012345678901/k")) == 1


@pytest.mark.parametrize(
    ("parse", "text", "words"),
    [
        (parse_state, "", "is empty"),
        (parse_state, "{\n,", "f:2: not valid JSON"),
        (parse_state, "[" * 100_000, "too deep"),
        (parse_state, "[]", "Terraform state"),
        (parse_state, '{"format_version": "1.2", "planned_values": {}}', "a Terraform plan"),
        (parse_state, '{"version": 3, "modules": []}', "format 3"),
        (parse_state, '{"version": 3, "backend": {}}', "backend settings"),
        (parse_state, '{"encrypted_data": "x"}', "encrypted"),
        (parse_state, '{"version": 4, "resources": [1]}', "not a complete"),
        (parse_export, '{"version": 4}', "not a Pulumi stack export"),
    ],
    ids=range(10),
)
def test_other_files_are_refused(parse, text, words):
    with pytest.raises(BatchwrightError, match=words):
        parse(text, "f")
