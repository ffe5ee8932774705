"""A template or a change set, against the stack that is deployed and the work that runs."""

import json
from datetime import UTC, datetime

import pytest

from batchwright.cli.main import main
from tests import world as stack
from tests.check.conftest import Outcome
from tests.check.test_cloudformation import DEREGISTERED, FROM_SSM, IMAGE, NEW_IMAGE, NEW_TAG, SSM, UNDER_JOBS
from tests.cloudformation import PHYSICAL_IDS, resource, template
from tests.operations.test_iam_policy import actions


@pytest.fixture(autouse=True)
def deployed(world, cloudformation):
    world.apply(stack.pipeline())
    cloudformation.deploy("app", template())
    yield
    used = {call.action for call in world.sandbox.calls if call.caller == "check"}
    assert used <= actions(world.deployment().iam_policy("check")) | {
        "sts:GetCallerIdentity",
        "ssm:GetParameter",
        "s3:GetObject",
    }


@pytest.fixture
def change_set(world, capsys):
    def change_set(name="next"):
        connection = {"session": world.sandbox.session("check"), "clock": world.clock, "workers": 1}
        status = main(
            ["check", "--stack", "app", "--change-set", name, "--output", "json"], connection=connection
        )
        assert world.sandbox.writes("check") == []
        return Outcome(status, *capsys.readouterr())

    return change_set


def modified(logical_id, replacement="False", name=None, **more):
    target = {"Attribute": "Properties", "Name": name}
    details = [{"Evaluation": "Static" if name else "Dynamic", "Target": target}]
    return {
        "Action": "Modify",
        "LogicalResourceId": logical_id,
        "Replacement": replacement,
        "Details": details,
        **more,
    }


@pytest.mark.parametrize("physical_id", [PHYSICAL_IDS["Align"], "align"])
def test_only_running_work_makes_a_hazard(world, online, cloudformation, physical_id):
    cloudformation.deploy("app", template(), {**PHYSICAL_IDS, "Align": physical_id})
    changed = template(NEW_IMAGE, NEW_TAG)
    assert online(template(), "--stack", "app").is_silent
    assert online(changed, "--stack", "app").hazards == []
    world.start()
    job = world.submit()
    busy = online(changed, "--stack", "app")
    assert busy.hazards == [DEREGISTERED, UNDER_JOBS]
    assert "deregisters align:1" in busy.out and job in busy.out


def test_parameters_keep_their_deployed_values_and_ssm_is_read_anew(world, online, cloudformation):
    document = template(
        {IMAGE: {"Fn::Sub": "${Repository}:${Tag}"}},
        Parameters={"Repository": {"Type": "String"}, "Tag": SSM},
    )
    held = [
        {"ParameterKey": "Repository", "ParameterValue": "busybox"},
        {"ParameterKey": "Tag", "ParameterValue": "/image", "ResolvedValue": "1"},
    ]
    cloudformation.deploy("app", document, Parameters=held)
    world.ssm.put_parameter(Name="/image", Value="1", Type="String")
    world.start()
    assert online(document, "--stack", "app").is_silent
    assert online(document, "--stack", "app", "--parameter", "Repository=alpine").hazards == [DEREGISTERED]
    world.ssm.put_parameter(Name="/image", Value="2", Type="String", Overwrite=True)
    assert online(document, "--stack", "app").hazards == [DEREGISTERED]


def test_a_dynamic_reference_is_read_as_it_was_at_the_deploy_and_as_it_is_now(
    world, online, change_set, cloudformation
):
    def put(value):
        world.ssm.put_parameter(Name="/tag", Value=value, Type="String", Overwrite=True)

    put("0")
    put("1")
    deployed_at = datetime.now(UTC)  # moto dates its parameters by the real clock
    cloudformation.deploy("app", FROM_SSM, LastUpdatedTime=deployed_at)
    cloudformation.propose("next", "app", FROM_SSM)
    world.start()
    assert online(FROM_SSM, "--stack", "app").is_silent and change_set().is_silent
    put("2")
    assert online(FROM_SSM, "--stack", "app").hazards == [DEREGISTERED]
    put("1")
    assert online(FROM_SSM, "--stack", "app").is_silent
    assert online(FROM_SSM, "--stack", "app", "--parameter", "ssm:/tag=3").hazards == [DEREGISTERED]
    cloudformation.deploy(
        "app", FROM_SSM, LastUpdatedTime=deployed_at, StackStatus="UPDATE_ROLLBACK_COMPLETE"
    )
    assert "rolled back" in online(FROM_SSM, "--stack", "app").err


def test_text_that_cloudformation_returns_with_question_marks_is_no_change(world, online, cloudformation):
    def document(city):
        return template({"Align.Properties.ContainerProperties.Command": ["echo", city]})

    cloudformation.deploy("app", document("Z?rich ?"))
    world.start()
    assert online(document("Zürich 😀"), "--stack", "app").is_silent
    assert online(document("Genève 😀"), "--stack", "app").hazards == [DEREGISTERED]


def test_an_export_is_a_hazard_only_while_it_is_imported(online, cloudformation):
    outputs = {"Pin": {"Value": {"Ref": "Align"}, "Export": {"Name": {"Fn::Sub": "${AWS::StackName}-pin"}}}}
    cloudformation.deploy("app", template(Outputs=outputs))
    finding = ("exported-revision", "Outputs.Pin")
    assert finding in online(template(NEW_IMAGE, Outputs=outputs), "--stack", "app").notes
    cloudformation.imports["app-pin"] = ["flows"]
    assert online(template(NEW_IMAGE, Outputs=outputs), "--stack", "app").hazards == [finding]


def test_a_change_set_decides_what_is_replaced(world, change_set, cloudformation):
    world.submit()
    changed = template({"Main.Properties.Tags": {"a": "b"}})
    cloudformation.propose("next", "app", changed, modified("Nightly"), modified("Main", name="Tags"))
    assert change_set().is_silent
    cloudformation.propose("next", "app", changed, modified("Nightly"), modified("Main", "True", "Tags"))
    assert change_set().hazards == [("queue-deleted", "Main")]


def test_a_change_set_shows_what_the_templates_hide(world, change_set, cloudformation):
    """As when a NoEcho parameter gets a new value."""
    world.start()
    cloudformation.propose("next", "app", template(), modified("Align", name="ContainerProperties"))
    assert change_set().hazards == [DEREGISTERED]
    cloudformation.propose("next", "app", template(), modified("Spot", name="ComputeResources"))
    assert change_set().status == 1


def test_a_nested_stack_needs_a_change_set_of_its_own(world, change_set, cloudformation):
    def outer(key):
        return {"Resources": {"Inner": resource("CloudFormation::Stack", TemplateURL=f"s3://b/{key}")}}

    cloudformation.deploy("inner", template())
    cloudformation.deploy("app", outer("old"), {"Inner": "inner"})
    world.start()
    cloudformation.propose("next", "app", outer("new"), modified("Inner"))
    assert "--include-nested-stacks" in change_set().err
    cloudformation.propose("next", "app", outer("new"), modified("Inner", ChangeSetId="child"))
    cloudformation.propose("child", "inner", template(NEW_IMAGE), modified("Align"))
    assert change_set().hazards == [("revision-deregistered", "Inner/Align")]


def test_an_empty_change_set_is_clean_and_any_other_failure_is_an_error(change_set, cloudformation):
    reason = "The submitted information didn't contain changes."
    cloudformation.propose("next", "app", template(), Status="FAILED", StatusReason=reason)
    assert change_set().is_silent
    cloudformation.propose("next", "app", template(), Status="FAILED", StatusReason="Template error")
    assert "is FAILED: Template error" in change_set().err
    assert "There is no change set other" in change_set("other").err


def test_a_stack_that_is_missing_or_denied_is_an_error(world, online):
    assert "no CloudFormation stack typo" in online(template(), "--stack", "typo").err
    assert "--stack NAME" in online(template()).err
    world.sandbox.deny("cloudformation:GetTemplate")
    denied = online(template(), "--stack", "app")
    assert denied.status == 1 and "GetTemplate" in json.loads(denied.out)["errors"][0]["cause"]


def test_dropping_a_tag_that_the_stack_has_too_replaces_the_environment(world, online, cloudformation):
    cloudformation.deploy("app", template(NEW_TAG), Tags=[{"Key": "team", "Value": "data"}])
    world.submit()
    assert online(template(NEW_TAG), "--stack", "app").is_silent
    assert online(template(), "--stack", "app").hazards == [UNDER_JOBS]


def test_a_nested_template_is_read_from_s3_though_its_url_is_the_same(world, online, cloudformation):
    url = "https://templates.s3.amazonaws.com/inner.json"
    outer = {"Resources": {"Inner": resource("CloudFormation::Stack", TemplateURL=url)}}
    cloudformation.deploy("inner", template())
    cloudformation.deploy("app", outer, {"Inner": "inner"})
    world.s3.create_bucket(Bucket="templates")
    world.s3.put_object(Bucket="templates", Key="inner.json", Body=json.dumps(template(NEW_IMAGE)).encode())
    world.start()
    assert online(outer, "--stack", "app").hazards == [("revision-deregistered", "Inner/Align")]


def test_an_arn_written_out_is_no_change_and_an_unsettled_stack_is_a_gap(world, online, cloudformation):
    cloudformation.deploy("app", template({IMAGE: {"Ref": "Main"}}))
    assert online(template({IMAGE: PHYSICAL_IDS["Main"]}), "--stack", "app").is_silent
    cloudformation.deploy("app", template(), StackStatus="UPDATE_FAILED")
    assert "UPDATE_FAILED" in online(template(), "--stack", "app").err


def test_an_update_in_place_may_change_an_attribute(change_set, cloudformation):
    def with_table(view):
        table = resource("DynamoDB::Table", StreamSpecification={"StreamViewType": view})
        return template({"Table": table, IMAGE: {"Fn::GetAtt": "Table.StreamArn"}})

    cloudformation.deploy("app", with_table("KEYS_ONLY"))
    changes = modified("Table", name="StreamSpecification"), modified("Align")
    cloudformation.propose("next", "app", with_table("NEW_IMAGE"), *changes)
    outcome = change_set()
    assert outcome.status == 1 and "Table may give" in outcome.err and "--change-set" not in outcome.err


def test_an_app_is_compared_with_its_stacks_of_the_same_names(world, tmp_path, capsys):
    def check(*names):
        stack = {"type": "aws:cloudformation:stack", "properties": {"templateFile": "t.json"}}
        (tmp_path / "manifest.json").write_text(json.dumps({"artifacts": dict.fromkeys(names, stack)}))
        connection = {"session": world.sandbox.session("check"), "clock": world.clock, "workers": 1}
        return Outcome(
            main(["check", str(tmp_path), "--output", "json"], connection=connection), *capsys.readouterr()
        )

    (tmp_path / "t.json").write_text(json.dumps(template(NEW_IMAGE)))
    world.start()
    assert check("app", "new").hazards == [("revision-deregistered", "app/Align")]
    assert "None of the app's stacks is deployed in us-east-1" in check("new").err
