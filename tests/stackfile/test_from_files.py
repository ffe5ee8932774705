"""`from`: existing request files and pasted Describe output."""

import json

import pytest

from tests.stackfile.support import address, error, load, load_stack, request

CONTAINER = {"image": "busybox", "vcpus": 1, "memory": 128}
CLEAN = {"jobDefinitionName": "a", "type": "container", "containerProperties": CONTAINER}
DESCRIBED = CLEAN | {
    "jobDefinitionArn": "arn",
    "revision": 9,
    "status": "ACTIVE",
    "tags": {"aws:x": "y", "batchwright:stack": "z"},
}
OTHER = DESCRIBED | {"containerProperties": {"image": "other"}}
ENTRY = "jobDefinitions: {a: {from: a.json}}"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CONTAINER,
        DESCRIBED,
        [DESCRIBED],
        {"jobDefinitions": [DESCRIBED], "nextToken": "t"},
        {"status_code": 200, "data": {"jobDefinitions": [DESCRIBED], "ResponseMetadata": {}}},
        {"jobDefinitions": [OTHER | {"jobDefinitionName": "b"}, DESCRIBED]},
        {
            "jobDefinitions": [
                OTHER | {"revision": 8},
                DESCRIBED,
                OTHER | {"revision": 10, "status": "INACTIVE"},
            ]
        },
        {
            "_comment": "x",
            "ContainerProperties": {"Image": "busybox", "Vcpus": "1", "Memory": 128.0, "parameters": {}},
        },
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_form_gives_the_clean_request(tmp_path, content, encoding):
    (tmp_path / "a.json").write_text(json.dumps(content, indent="\t"), encoding, newline="\r\n")
    (tmp_path / "s.yaml").write_text(f"stack: demo\n{ENTRY}", encoding)
    stack = load_stack(tmp_path / "s.yaml")
    resource = stack.resources[address("jobDefinitions.a")]
    assert (resource.request, resource.tags, stack.warnings) == (CLEAN, {}, ())


def test_keys_beside_from_are_merged_over_the_file(tmp_path):
    (tmp_path / "a.yaml").write_text("""
        JobDefinitionName: REPLACE_ME
        Timeout: {AttemptDurationSeconds: 60}
        Parameters: {a: 1, B: 2}
        ContainerProperties: {Image: "${{ vars.gone }}", Vcpus: 1, Memory: 128, Command: [a, b]}
    """)
    text = """
        jobDefinitions:
          a:
            from: a.yaml
            jobDefinitionName: real
            timeout: null
            parameters: {b: 3}
            containerProperties: {image: busybox, command: [c]}
    """
    assert request(load(text, tmp_path), "jobDefinitions.a") == CLEAN | {
        "jobDefinitionName": "real",
        "parameters": {"a": "1", "B": "2", "b": "3"},
        "containerProperties": CONTAINER | {"command": ["c"]},
    }


def test_a_described_environment_and_template_lose_their_read_only_fields(tmp_path):
    compute = {
        "type": "EC2",
        "maxvCpus": 4,
        "subnets": ["s"],
        "securityGroupIds": ["g"],
        "instanceRole": "r",
        "instanceTypes": ["m5"],
    }
    image = {"imageType": "ECS_AL2023"}
    described = compute | {"ec2Configuration": [image | {"batchImageStatus": "LATEST"}]}
    (tmp_path / "e.json").write_text(
        json.dumps({"computeResources": described, "uuid": "u", "updatePolicy": {}})
    )
    version = {
        "VersionNumber": 2,
        "LaunchTemplateName": "abc",
        "LaunchTemplateData": {"KeyName": "k"},
        "Operator": {"Managed": False},
    }
    (tmp_path / "t.json").write_text(json.dumps({"LaunchTemplateVersions": [version]}))
    stack = load("computeEnvironments: {e: {from: e.json}}\nlaunchTemplates: {t: {from: t.json}}", tmp_path)
    assert [resource.request for resource in stack.resources.values()] == [
        {
            "computeEnvironmentName": "e",
            "type": "MANAGED",
            "computeResources": compute | {"ec2Configuration": [image]},
        },
        {"LaunchTemplateName": "abc", "LaunchTemplateData": {"KeyName": "k"}},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '{"vcpus": 1, "memory": 4,\n"image": "REPLACE_WITH_IMAGE"}',
            "a.json:2: jobDefinitions.a: image holds an unfilled",
        ),
        ('{"image": "x",\n"memory": }', "a.json:2: not valid JSON"),
        ('{"jobDefinitions": []}', "s.yaml:2: jobDefinitions.a: the pasted output holds no job definition"),
        (
            json.dumps([{"jobDefinitionName": "b"}, {"jobDefinitionName": "c"}]),
            "Set `jobDefinitionName` to one of: b, c",
        ),
        (json.dumps(CLEAN | {"from": "a.json"}), "cannot have a `from`"),
        ("", "a.json is empty"),
        (None, "a.json: there is no such file"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.json").write_text(content)
    assert message in error(ENTRY, tmp_path)
