"""Two templates or two cdk.out folders, offline."""

import json

import pytest
import yaml

from tests.cloudformation import machine, resource, template

COMPUTE = "Spot.Properties.ComputeResources"
IMAGE = "Align.Properties.ContainerProperties.Image"
NEW_IMAGE = {IMAGE: "busybox:2"}
NEW_USER_DATA = {"Worker.Properties.LaunchTemplateData.UserData": "dHdv"}
NEW_INSTANCES = {f"{COMPUTE}.InstanceTypes": ["c6i"]}
NEW_TAG = {"Spot.Properties.Tags": {"team": "data"}}
SKIP = {"Align.Properties.ResourceRetentionPolicy": {"SkipDeregisterOnUpdate": True}}
SAFE = {
    **SKIP,
    f"{COMPUTE}.LaunchTemplate.Version": {"Fn::GetAtt": "Worker.LatestVersionNumber"},
    "Spot.Properties.UpdatePolicy": {"JobExecutionTimeoutMinutes": 360},
    **{
        f"{key}.{policy}": "Retain"
        for key in ("Spot", "Main")
        for policy in ("DeletionPolicy", "UpdateReplacePolicy")
    },
}
DEREGISTERED = ("revision-deregistered", "Align")
UNDER_JOBS = ("environment-under-jobs", "Spot")


def renamed(document, old, new):
    return json.loads(json.dumps(document).replace(old, new))


@pytest.fixture
def compare(run, tmp_path):
    def compare(old, new, *options):
        (tmp_path / "old").write_text(old if isinstance(old, str) else json.dumps(old))
        return run(
            new.encode() if isinstance(new, str) else new,
            "--before",
            str(tmp_path / "old"),
            "--offline",
            *options,
        )

    return compare


@pytest.mark.parametrize(
    ("edit", "hazard", "fix"),
    [
        (NEW_IMAGE, DEREGISTERED, "skipDeregisterOnUpdate"),
        (NEW_USER_DATA, ("template-not-applied", "Spot"), "!GetAtt Worker.LatestVersionNumber"),
        (NEW_INSTANCES, ("update-ends-jobs", "Spot"), "updateTimeout"),
        (NEW_TAG, UNDER_JOBS, "RemovalPolicy.RETAIN"),
        (None, ("queue-deleted", "Main"), "overrideLogicalId"),
    ],
)
def test_the_defaults_fail_in_five_ordinary_changes_and_the_safe_settings_in_none(compare, edit, hazard, fix):
    def changed(*edits):
        return template(*edits, edit) if edit else renamed(template(*edits), "Main", "Second")

    outcome = compare(template(), changed())
    assert outcome.hazards == [hazard] and fix in outcome.finding(hazard[0])["remedy"]
    safe = compare(template(SAFE), changed(SAFE))
    assert (safe.status, safe.hazards) == (0, [])


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {f"{COMPUTE}.MaxvCpus": 128, "Main.Properties.Priority": 2},
        {f"{COMPUTE}.MaxvCpus": "64", "Align.Properties.Timeout": None, "Align.Metadata": {"a": "b"}},
        {"Group.Properties.SecurityGroupIngress": [{"IpProtocol": "-1"}]},
    ],
)
def test_a_harmless_change_is_silent(compare, edit):
    assert compare(template(), template(edit)).is_silent


def test_the_retention_policy_protects_only_once_it_is_deployed(compare):
    assert compare(template(), template(SKIP, NEW_IMAGE)).hazards == [DEREGISTERED]
    alone = compare(template(), template(SKIP))
    assert (alone.hazards, alone.notes) == ([], [DEREGISTERED])


def test_an_environment_is_replaced_unless_it_says_otherwise(compare):
    default = {"Spot.Properties.ReplaceComputeEnvironment": None}
    assert compare(template(default), template(default, NEW_INSTANCES)).hazards == [UNDER_JOBS]
    best_fit = {f"{COMPUTE}.AllocationStrategy": None}
    assert compare(template(best_fit), template(best_fit, NEW_INSTANCES)).hazards == [
        ("update-refused", "Spot")
    ]
    fargate = {COMPUTE: {"Type": "FARGATE", "MaxvCpus": 4, "Subnets": ["subnet-1"]}, **default}
    assert compare(template(fargate), template(fargate, {f"{COMPUTE}.Subnets": ["subnet-2"]})).is_silent


def test_a_name_that_stays_fails_the_deploy(compare):
    named = {"Spot.Properties.ComputeEnvironmentName": "spot", "Main.Properties.JobQueueName": "main"}
    assert compare(template(named), template(named, NEW_TAG)).hazards == [("name-clash", "Spot")]
    assert compare(template(named), renamed(template(named), "Main", "Second")).hazards == [
        ("name-clash", "Main")
    ]


def test_a_change_reaches_what_refers_to_it(compare):
    outcome = compare(template(), template({"Group.Properties.GroupDescription": "other"}))
    assert (outcome.hazards, outcome.notes) == (
        [("update-ends-jobs", "Spot")],
        [("dependency-deleted", "Group")],
    )


def test_a_fixed_revision_is_left_behind(compare):
    fixed = {"Align.Properties.JobDefinitionName": "align", "Nightly": machine("align:7")}
    assert ("stale-revision", "Nightly") in compare(template(fixed), template(fixed, NEW_IMAGE)).hazards


def test_a_new_tag_on_a_queue_is_a_note(compare):
    outcome = compare(template(), template({"Main.Properties.Tags": {"a": "b"}}))
    assert (outcome.status, outcome.notes) == (0, [("queue-deleted", "Main")])


SAM = """
Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage: {Type: String, Default: dev}
  Token: {Type: String, NoEcho: true, Default: hunter2}
Mappings:
  Images: {dev: {Tag: 1}, prod: {Tag: TAG}}
Conditions:
  IsLive: !Not [!Equals [!Ref Stage, dev]]
Resources:
  Align:
    Type: AWS::Batch::JobDefinition
    Properties:
      JobDefinitionName: !Sub align-${Token}
      ContainerProperties:
        Image: !Join [":", [busybox, !FindInMap [Images, !Ref Stage, Tag]]]
        User: !If [IsLive, nobody, !Ref AWS::NoValue]
  Nightly:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: nightly.asl.json
      DefinitionSubstitutions: {Pin: !Ref Align}
"""


DEFINITION_TEXT = machine("")["Properties"]["DefinitionString"]["Fn::Sub"][0]


def test_sam_with_short_functions_parameters_and_a_definition_beside_it(compare, tmp_path):
    old, new = SAM.replace("TAG", "1").replace("nightly.asl", "earlier.asl"), SAM.replace("TAG", "2")
    assert "the definition of Nightly is not read" in compare(old, new).err
    for name in ("earlier", "nightly"):
        (tmp_path / f"{name}.asl.json").write_text(DEFINITION_TEXT)
    assert compare(old, new).is_silent
    outcome = compare(old, new, "--before-parameter", "Stage=prod")
    assert outcome.hazards == [DEREGISTERED] and "hunter2" not in outcome.out
    assert compare(old, SAM.replace("TAG", "1"), "--parameter", "Stage=prod").hazards == [DEREGISTERED]
    assert "Did you mean Stage?" in compare(old, old, "--parameter", "stage=prod").err


def test_a_definition_file_that_both_sides_share_makes_the_check_incomplete(compare, tmp_path):
    (tmp_path / "nightly.asl.json").write_text(DEFINITION_TEXT)
    outcome = compare(SAM, SAM)
    assert outcome.status == 1 and "both templates name the one file" in outcome.err


IN_EUROPE = {"Europe": {"Fn::Equals": [{"Ref": "AWS::Region"}, "eu-west-1"]}}
SSM = {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/image"}


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (template({IMAGE: {"Ref": "Image"}}, Parameters={"Image": {"Type": "String"}}), "Image has no value"),
        (template({IMAGE: {"Ref": "Image"}}, Parameters={"Image": SSM}), "read from SSM"),
        (template({IMAGE: {"Fn::If": ["Europe", "a", "b"]}}, Conditions=IN_EUROPE), "condition Europe"),
        (template({"Main.Condition": "Europe"}, Conditions=IN_EUROPE), "condition Europe"),
        (template({IMAGE: {"Fn::Transform": {"Name": "Mine"}}}), "Fn::Transform cannot be evaluated"),
        (template(Transform=["Mine"]), "Mine is not expanded"),
        (template({"Fn::ForEach::Jobs": ["Key", ["a"], {}]}), "Fn::ForEach::Jobs is not expanded"),
        (
            template({"Inner": resource("CloudFormation::Stack", TemplateURL="https://s3.test/a/b")}),
            "Inner is not read",
        ),
    ],
)
def test_what_cannot_be_evaluated_makes_the_check_incomplete(compare, document, said):
    outcome = compare(document, document)
    assert outcome.status == 1 and outcome.err.count(said) == 1


def test_what_is_unknown_and_bears_on_no_rule_does_not(compare):
    edits = {IMAGE: {"Fn::ImportValue": "image"}, "Group.Properties.VpcId": {"Ref": "Vpc"}}
    document = template(edits, Parameters={"Vpc": {"Type": "String"}, "Bootstrap": SSM})
    assert compare(document, document).is_silent
    regional = template({"Main.Condition": "Europe"}, Conditions=IN_EUROPE)
    assert compare(regional, regional, "--region", "eu-west-1").is_silent


FROM_SSM = template({IMAGE: "busybox:{{resolve:ssm:/tag}}"})


def test_a_dynamic_reference_is_incomplete_unless_its_value_is_given_or_fixed(compare):
    outcome = compare(FROM_SSM, FROM_SSM)
    assert outcome.status == 1 and outcome.err.count("--parameter ssm:/tag=VALUE") == 1
    was = ("--before-parameter", "ssm:/tag=1")
    assert compare(FROM_SSM, FROM_SSM, *was).status != 0
    assert compare(FROM_SSM, FROM_SSM, *was, "--parameter", "ssm:/tag=1").is_silent
    assert compare(FROM_SSM, FROM_SSM, *was, "--parameter", "ssm:/tag=2").hazards == [DEREGISTERED]
    third, fourth = (renamed(FROM_SSM, "/tag", f"/tag:{version}") for version in (3, 4))
    assert compare(third, third).is_silent
    assert compare(third, fourth).hazards == [DEREGISTERED]


@pytest.mark.parametrize("key", ["Image", "ssm:/image"])
def test_the_value_of_an_ssm_parameter_can_be_given(compare, key):
    document = template({IMAGE: {"Ref": "Image"}}, Parameters={"Image": SSM})
    was = ("--before-parameter", f"{key}=busybox:1")
    assert compare(document, document, *was, "--parameter", f"{key}=busybox:1").is_silent
    assert compare(document, document, *was, "--parameter", f"{key}=busybox:2").hazards == [DEREGISTERED]


def test_the_path_of_an_ssm_parameter_is_not_taken_for_its_value(compare):
    document = template({IMAGE: {"Ref": "Image"}}, Parameters={"Image": SSM})
    outcome = compare(document, document, "--before-parameter", "Image=/mine", "--parameter", "Image=/mine")
    assert outcome.status == 1 and "ssm:/mine=VALUE" in outcome.err


@pytest.mark.parametrize(
    ("dump", "image", "other"),
    [(json.dumps, '"Image": ', '"Image": "other", '), (yaml.safe_dump, "Image: ", "Image: other\n        ")],
)
def test_the_last_of_a_repeated_key_wins(compare, dump, image, other):
    text = dump(json.loads(json.dumps(template())))
    assert image in text
    assert compare(template(), text.replace(image, other + image)).is_silent


def test_a_broken_json_template_is_told_its_cause(compare):
    outcome = compare(template(), '{"Resources": {\n"A": {"Type": "x"},\n}}')
    assert outcome.status == 1 and "plan.json:2: not valid JSON: a trailing comma" in outcome.err
    assert "terraform" not in outcome.err.lower()


@pytest.mark.parametrize(
    "doubled", [lambda value: [value, value], lambda value: {"Fn::ToJsonString": [value, value]}]
)
def test_values_that_each_double_the_last_are_refused(compare, doubled):
    chain = {
        f"P{n + 1}": resource("SSM::Parameter", Value=doubled({"Fn::GetAtt": [f"P{n}", "Value"]}))
        for n in range(40)
    }
    document = template({"P0": resource("SSM::Parameter", Value=[]), **chain})
    outcome = compare(document, document)
    assert outcome.status == 1 and "than a template may" in outcome.err


def test_a_resource_that_may_answer_anew_is_a_doubt(compare):
    def with_build(version):
        build = {"Type": "Custom::Build", "Properties": {"Version": version}}
        return template({"Build": build, IMAGE: {"Fn::GetAtt": ["Build", "Image"]}})

    assert compare(with_build(1), with_build(1)).is_silent
    assert "Build may give another value" in compare(with_build(1), with_build(2)).err


@pytest.fixture
def apps(tmp_path, capsys):
    """Compares two cdk.out folders. An app is its stacks' templates by name, and its files by key."""
    from batchwright.cli.main import main
    from tests.check.conftest import Outcome

    def synthesise(folder, stacks, files=(), tags=()):
        folder.mkdir(exist_ok=True)
        artifacts = {"assets": {"type": "cdk:asset-manifest", "properties": {"file": "app.assets.json"}}}
        for name, body in stacks.items():
            (folder / f"{name}.template.json").write_text(json.dumps(body))
            properties = {"templateFile": f"{name}.template.json", "tags": dict(tags)}
            artifacts[name] = {"type": "aws:cloudformation:stack", "properties": properties}
        for key, body in dict(files).items():
            (folder / f"asset.{key}").write_text(json.dumps(body))
        assets = {
            key: {"source": {"path": f"asset.{key}"}, "destinations": {"a": {"objectKey": key}}}
            for key in files
        }
        (folder / "app.assets.json").write_text(json.dumps({"files": assets}))
        (folder / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
        return str(folder)

    def apps(old, new):
        folders = synthesise(tmp_path / "new", **new), "--before", synthesise(tmp_path / "old", **old)
        return Outcome(main(["check", *folders, "--output", "json"]), *capsys.readouterr())

    return apps


def test_a_stacks_tags_replace_its_environments(apps):
    stacks = {"App": template()}
    assert apps({"stacks": stacks}, {"stacks": stacks}).is_silent
    assert apps({"stacks": stacks}, {"stacks": stacks, "tags": {"team": "data"}}).hazards == [UNDER_JOBS]


def test_a_nested_stack_is_found_through_the_assets(apps):
    def app(key, *edits):
        inner = template({"Nightly": None}, *edits, Outputs={"Pin": {"Value": {"Ref": "Align"}}})
        url = {"Fn::Sub": "https://s3.${AWS::Region}.amazonaws.com/assets/" + key}
        outer = {
            "Inner": resource("CloudFormation::Stack", TemplateURL=url),
            "Nightly": machine({"Fn::GetAtt": ["Inner", "Outputs.Pin"]}),
        }
        return {"stacks": {"App": {"Resources": outer}}, "files": {key: inner}}

    assert apps(app("a.json"), app("a.json")).is_silent
    assert apps(app("a.json"), app("b.json", NEW_IMAGE)).hazards == [("revision-deregistered", "Inner/Align")]


@pytest.mark.parametrize(
    ("pin", "hazard"),
    [
        ({"Fn::ImportValue": "pin"}, ("exported-revision", "Jobs/Outputs.Pin")),
        (
            {"Fn::GetStackOutput": {"StackName": "Jobs", "OutputName": "Pin"}},
            ("stale-revision", "Flows/Nightly"),
        ),
    ],
)
def test_a_revision_that_another_stack_uses(apps, pin, hazard):
    def app(*edits):
        output = {
            "Value": {"Ref": "Align"},
            **({"Export": {"Name": "pin"}} if "Fn::ImportValue" in pin else {}),
        }
        jobs = template({"Nightly": None}, *edits, Outputs={"Pin": output})
        return {"stacks": {"Flows": {"Resources": {"Nightly": machine(pin)}}, "Jobs": jobs}}

    assert apps(app(), app()).is_silent
    assert set(apps(app(), app(NEW_IMAGE)).hazards) == {hazard, ("revision-deregistered", "Jobs/Align")}


DOUBLING = "x"
for _ in range(25):
    DOUBLING = {"Fn::Sub": ["${a}${a}", {"a": DOUBLING}]}


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ("Resources:\n  A: [\n", "not valid YAML"),
        ({"Resources": {"A": "text"}}, "the resource A needs a Type"),
        (template({IMAGE: {"Ref": "Nightly"}}), "refers to itself"),
        (template({IMAGE: DOUBLING}), "longer than a template may be"),
        (
            {"Resources": {"Inner": resource("CloudFormation::Stack", TemplateURL="plan.json")}},
            "includes itself",
        ),
        ({"ChangeSetId": "arn", "Changes": []}, "incomplete"),
    ],
)
def test_bad_input_is_one_clear_error(compare, new, said):
    outcome = compare(template(), new)
    assert (outcome.status, outcome.err.count("error:")) == (1, 1) and said in outcome.err


def test_a_new_default_may_or_may_not_take_effect(compare):
    def with_minutes(default, *edits):
        policy = {"Spot.Properties.UpdatePolicy": {"JobExecutionTimeoutMinutes": {"Ref": "Minutes"}}}
        return template(policy, *edits, Parameters={"Minutes": {"Type": "Number", "Default": default}})

    old, new = with_minutes(30), with_minutes(360, NEW_INSTANCES)
    assert "If parameters keep their old values" in compare(old, new).finding("update-ends-jobs")["cause"]
    assert compare(old, new, "--parameter", "Minutes=360").status == 0


def test_ordinary_spellings_are_understood(compare):
    subnets = {"Subnets": {"Type": "List<AWS::EC2::Subnet::Id>"}}
    edits = {
        f"{COMPUTE}.Subnets": {"Ref": "Subnets"},
        "Main.DeletionPolicy": {"Fn::If": ["On", "Retain", "Delete"]},
    }
    old = template(edits, SKIP, Parameters=subnets, Conditions={"On": {"Fn::Equals": ["a", "a"]}})
    new = renamed(renamed(old, "Main", "Second"), "busybox:1", "busybox:2")
    assert compare(*(yaml.dump(one).replace("true", "yes") for one in (old, new))).is_silent


def test_one_nested_file_on_both_sides_hides_its_changes(compare, tmp_path):
    (tmp_path / "inner.json").write_text(json.dumps(template()))
    outer = {"Resources": {"Inner": resource("CloudFormation::Stack", TemplateURL="inner.json")}}
    outcome = compare(outer, outer)
    assert outcome.status == 1 and "a folder of its own" in outcome.err


def test_removing_an_export_and_switching_the_flag_with_a_change(compare):
    outputs = {"Pin": {"Value": {"Ref": "Align"}, "Export": {"Name": "pin"}}}
    assert compare(template(Outputs=outputs), template()).hazards == [("exported-revision", "Outputs.Pin")]
    default = template({"Spot.Properties.ReplaceComputeEnvironment": None})
    assert compare(default, template(NEW_INSTANCES)).notes == [("update-refused", "Spot")]


def test_a_functions_version_may_change_with_its_code(compare):
    document = template(
        {"Fn": resource("Serverless::Function", CodeUri="src/"), IMAGE: {"Ref": "Fn.Version"}}
    )
    assert "Fn may give another value" in compare(document, document).err
