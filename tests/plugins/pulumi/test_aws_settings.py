"""What a stack says to `pulumi_aws`, in settings or in transforms, is followed or refused."""

import pulumi
import pytest

import batchwright.pulumi as batch
from batchwright.model.problems import BatchwrightError
from batchwright.model.tags import users_own
from batchwright.plugins.pulumi.aws_settings import read_project
from tests.plugins.pulumi.driver import Failed
from tests.plugins.pulumi.engine import Project, find_program
from tests.plugins.terraform.conftest import account, sandbox, served

__all__ = ["account", "sandbox", "served"]

HEAD = "name: project\nruntime: yaml\n"
PROGRAM = HEAD + "resources:\n  fair: {type: 'batchwright:SchedulingPolicy', properties: {name: fair}}\n"
WITH_REGION = "config:\n  batchwright:region: eu-west-1\n"
UNSEEN = {"allowedAccountIds", "defaultTags"}


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({}, set()),
        (
            {
                "Pulumi.dev.yaml": WITH_REGION + "  aws:maxRetries: 3\n",
                "Pulumi.prod.yaml": "environment: [a]",
            },
            set(),
        ),
        ({"Pulumi.dev.yaml": WITH_REGION + "  aws:defaultTags: {tags: {a: b}}\n"}, {"defaultTags"}),
        ({"Pulumi.dev.yaml": WITH_REGION + "  aws:config:assumeRole: {roleArn: a}\n"}, {"assumeRoles"}),
        ({"Pulumi.dev.yaml": WITH_REGION + "  aws:accessKey: {secure: hunter2}\n"}, {"profile"}),
        ({"Pulumi.yaml": HEAD + "config:\n  aws:ignoreTags: {value: {keys: [a]}}\n"}, {"ignoreTags"}),
        (
            {
                "Pulumi.yaml": HEAD + "stackConfigDir: a\n",
                "a/Pulumi.dev.yaml": WITH_REGION + "  aws:profile: a",
            },
            {"profile"},
        ),
        ({"Pulumi.dev.yaml": WITH_REGION + "environment: [shared/aws]\n"}, UNSEEN),
        ({"Pulumi.dev.yaml": "config: {}\n"}, UNSEEN),  # the region came from --config-file
        ({"Pulumi.yaml": HEAD + "resources:\n  own: {type: 'pulumi:providers:aws'}\n"}, UNSEEN),
    ],
)
def test_each_aws_setting_needs_its_counterpart(tmp_path, monkeypatch, files, needed):
    for name, text in {"Pulumi.yaml": HEAD, "Pulumi.dev.yaml": WITH_REGION, "main/a": "", **files}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "main")
    monkeypatch.setenv("PULUMI_CONFIG", '{"region": "eu-west-1"}')
    project, needed = read_project("dev"), {"region", *needed}
    project.require_followed(needed)
    for name in needed:
        with pytest.raises(BatchwrightError, match=f"Set batchwright:{name} in") as refusal:
            project.require_followed(needed - {name})
        assert "hunter" not in str(refusal.value)


def test_a_forbidden_account_is_refused(aws, stack):
    stack.configure(forbiddenAccountIds='["123456789012"]')
    with pytest.raises(Failed, match="which the provider forbids"):
        stack.up("SchedulingPolicy", {"name": "fair"})
    assert aws.sandbox.writes() == []


def policies(sandbox, region="us-east-1"):
    """Each one's tags, by its name."""
    client = sandbox.client("batch", region=region)
    arns = [item["arn"] for item in client.list_scheduling_policies()["schedulingPolicies"]]
    found = client.describe_scheduling_policies(arns=arns)["schedulingPolicies"] if arns else ()
    return {item["name"]: users_own(item.get("tags", {})) for item in found}


@pytest.mark.pulumi_engine
def test_a_yaml_program_is_refused_until_our_settings_say_the_same(tmp_path, sandbox, served):
    find_program("pulumi-language-yaml")
    project = Project(tmp_path, sandbox, served, PROGRAM)
    settings = {"region": "eu-west-1", "defaultTags": '{"tags": {"a": "b"}}'}
    settings["allowedAccountIds"] = '["123456789012"]'
    project.configure(**{f"aws__{key}": value for key, value in settings.items()})
    for key, value in settings.items():
        assert f"Set batchwright:{key}" in project.up(fails=True) and sandbox.writes() == []
        project.configure(**{f"batchwright__{key}": value})
    project.up()
    assert policies(sandbox, "eu-west-1") == {"fair": {"a": "b"}}

    salt = (tmp_path / "Pulumi.dev.yaml").read_text().partition("config:")[0]
    (tmp_path / "Pulumi.dev.yaml").write_text(salt)
    (tmp_path / "other.yaml").write_text(salt + WITH_REGION + "  aws:profile: other\n")
    assert "Set batchwright:allowedAccountIds" in project.up("--config-file", "other.yaml", fails=True)


@pytest.mark.pulumi_engine
@pytest.mark.parametrize("options", [(), ("--run-program",)])
def test_a_stack_that_never_said_where_can_be_refreshed_and_destroyed(tmp_path, sandbox, served, options):
    find_program("pulumi-language-yaml")
    project = Project(tmp_path, sandbox, served, PROGRAM)
    project.program = lambda: batch.SchedulingPolicy("fair", name="fair") and None
    project.up()
    project.program = None
    project.configure(aws__region="eu-west-1")
    assert "It was made in us-east-1" in project.up(fails=True)
    project.run("refresh", "--yes", "--skip-preview", *options)
    assert project["fair"]["region"] == "us-east-1"
    project.run("destroy", "--yes", "--skip-preview", *options)
    assert policies(sandbox) == {}


@pytest.mark.pulumi_engine
def test_an_import_and_a_get_never_take_a_namesake_from_another_region(tmp_path, sandbox, served):
    find_program("pulumi-language-yaml")
    for region in ("us-east-1", "eu-west-1"):
        sandbox.client("batch", region=region).create_scheduling_policy(name="fair")
    project = Project(
        tmp_path, sandbox, served, PROGRAM.replace("properties: {name: fair}", "get: {id: fair}")
    )
    project.configure(aws__region="eu-west-1")
    command = ("import", "batchwright:index:SchedulingPolicy", "fair", "fair", "--yes")
    project.run(*command, fails=True)
    assert "cannot follow aws:region" in project.printed and project["fair"] is None
    project.configure(batchwright__region="eu-west-1", aws__profile="other")
    assert "cannot follow aws:profile" in project.up(fails=True)
    project.run("config", "rm", "aws:profile")
    project.run(*command)
    assert project["fair"]["region"] == "eu-west-1"


@pytest.mark.pulumi_engine
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # it imports all of pulumi_aws
def test_tags_for_aws_types_reach_the_resources_that_their_transform_covers(tmp_path, sandbox, served):
    import pulumi_aws_tags

    def tagging(key):
        async def add_tags(args):
            if not args.type_.startswith("aws:"):
                return None
            tags = {**args.props.get("tags", {}), key: "yes"}
            return pulumi.ResourceTransformResult({**args.props, "tags": tags}, args.opts)

        return pulumi.ResourceOptions(transforms=[add_tags])

    def program():
        batch.SchedulingPolicy("early", name="early")
        pulumi.runtime.register_invoke_transform(lambda args: None)
        pulumi_aws_tags.register_auto_tags({"cost": "lab"})
        parent = pulumi.ComponentResource("my:own:Component", "parent", None, tagging("parent"))
        batch.SchedulingPolicy("child", pulumi.ResourceOptions(parent=parent), name="child")
        batch.SchedulingPolicy("own", tagging("own"), name="own")
        secret = pulumi.Output.secret("hunter2")
        batch.SchedulingPolicy("plain", name="plain", tags={"cost": "mine", "key": secret})

    project = Project(tmp_path, sandbox, served)
    project.program = program
    project.run("up", "--yes")
    assert policies(sandbox) == {
        "early": {},
        "child": {"cost": "lab", "parent": "yes"},
        "own": {"cost": "lab", "own": "yes"},
        "plain": {"cost": "lab", "key": "hunter2"},
    }
    assert "hunter2" not in project.stored and '"awsSettingsRead":true' not in "".join(project.stored.split())
    project.assert_no_changes()
