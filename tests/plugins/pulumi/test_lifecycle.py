"""Names, regions, replacement, import, refresh and bad input."""

import json
import re
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from pulumi.runtime.proto import provider_pb2 as pb

from tests import world
from tests.plugins.pulumi.driver import (
    SCRIPT,
    UNKNOWN,
    Failed,
    Plugin,
    Stack,
    container,
    definition,
    environment,
    queue,
)

POLICY = {"name": "fair", "fairSharePolicy": {"shareDecaySeconds": 600, "computeReservation": 10}}


def test_a_replacement_under_one_name_spares_the_successor(aws, stack):
    stack.up("JobDefinition", definition())
    assert stack.preview("JobDefinition", definition(), replace=True).op == "replace"
    stack.up("JobDefinition", definition(), replace=True)
    assert list(aws.revisions()) == [1]
    assert "left as it is" in stack.said
    assert stack.up("JobDefinition", definition()).op == "same"

    stack.destroy("JobDefinition")
    assert aws.revisions() == {}


def test_so_does_one_that_deletes_first(aws, stack):
    for image in ("busybox:1", "busybox:2"):
        stack.up("JobDefinition", definition(image))
    stack.configure()
    stack.check("JobDefinition", definition("busybox:2"), "JobDefinition")
    stack.delete("JobDefinition", stack.state.pop("JobDefinition"))
    stack.up("JobDefinition", definition("busybox:2"))
    assert list(aws.revisions()) == [1, 2]


def test_two_resources_of_a_program_cannot_share_a_name(aws, stack):
    stack.up("JobDefinition", definition(), "first")
    with pytest.raises(Failed, match="The resource first has this name too"):
        stack.up("JobDefinition", definition("busybox:2"), "copy")
    assert list(aws.revisions()) == [1]


def test_a_renamed_resource_is_taken_over_and_another_stacks_is_refused(aws, plugin, stack):
    stack.up("JobDefinition", definition(), "before")
    other = Stack(plugin, "other")
    for preview in (True, False):
        with pytest.raises(Failed, match="Import it, with the option import_=align"):
            other.up("JobDefinition", definition("busybox:2"), preview=preview)
    assert (other.state, list(aws.revisions())) == ({}, [1])

    stack.configure()
    stack.up("JobDefinition", definition(), "after")
    stack.destroy("before")
    assert "batchwright:removed" not in aws.revisions()[1]["tags"]
    assert stack.up("JobDefinition", definition(), "after").op == "same"


def test_an_imported_resource_is_known_as_this_stacks_after_its_first_change(aws, plugin, stack):
    aws.batch.register_job_definition(jobDefinitionName="align", **world.definition())
    stack.import_("JobDefinition", "align")
    stack.up("JobDefinition", definition("busybox:2"))
    with pytest.raises(Failed, match="Import it"):
        Stack(plugin, "other").up("JobDefinition", definition())
    stack.configure()
    stack.up("JobDefinition", definition("busybox:2"), replace=True)
    assert list(aws.revisions()) == [1, 2]


def test_a_revision_that_is_left_when_ours_is_deregistered_is_not_claimed(aws, stack):
    aws.batch.register_job_definition(jobDefinitionName="align", **world.definition())
    stack.import_("JobDefinition", "align")
    aws.batch.register_job_definition(jobDefinitionName="align", **world.definition("theirs"))
    aws.batch.deregister_job_definition(jobDefinition="align:1")
    theirs = aws.revisions()
    with pytest.raises(Failed, match="Import it"):
        stack.up("JobDefinition", definition("busybox:2"))
    stack.destroy("JobDefinition")
    assert aws.revisions() == theirs


def test_state_from_another_account_is_refused(aws, stack):
    stack.up("JobDefinition", definition())
    outputs = stack.state["JobDefinition"]["outputs"]
    outputs["arn"] = outputs["arn"].replace("123456789012", "999999999999")
    writes = len(aws.sandbox.writes())
    for step in (
        lambda: stack.refresh("JobDefinition"),
        lambda: stack.up("JobDefinition", definition("busybox:2")),
        lambda: stack.up("JobDefinition", definition(name="other")),
        lambda: stack.destroy("JobDefinition"),
        lambda: stack.import_("JobDefinition", outputs["arn"]),
    ):
        with pytest.raises((Failed, grpc.RpcError), match="is in account 999999999999"):
            step()
    assert len(aws.sandbox.writes()) == writes


def test_a_new_role_under_a_job_fails_until_the_job_has_ended(aws, stack):
    def program(role):
        return definition(containerProperties=container(jobRoleArn=f"{world.ROLE}-{role}"))

    arn = stack.up(
        "ComputeEnvironment", environment(type="EC2", instanceTypes=["m6i"], instanceRole="r")
    ).outputs["arn"]
    stack.up("JobQueue", queue(arn))
    stack.up("JobDefinition", program("old"))
    overrides = {"command": ["sleep", "3600"]}
    job = aws.batch.submit_job(
        jobName="work", jobQueue="main", jobDefinition="align", containerOverrides=overrides
    )
    for _ in range(2):
        with pytest.raises(Failed, match="align:1 is still needed"):
            stack.up("JobDefinition", program("new"))
    aws.batch.terminate_job(jobId=job["jobId"], reason="done")
    assert [stack.up("JobDefinition", program("new")).op for _ in range(2)] == ["update", "same"]
    assert list(aws.revisions()) == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("is_destroy", [False, True])
def test_a_queue_that_was_just_used_goes_with_its_environment_only_in_a_destroy(aws, stack, is_destroy):
    pool = environment(type="EC2", instanceTypes=["m6i"], instanceRole="r")
    stack.up("JobQueue", queue(stack.up("ComputeEnvironment", pool).outputs["arn"]))
    stack.up("JobDefinition", definition())
    job = aws.batch.submit_job(jobName="work", jobQueue="main", jobDefinition="align")
    aws.batch.terminate_job(jobId=job["jobId"], reason="done")

    stack.configure()  # a new run
    if not is_destroy:
        stack.up("JobDefinition", definition())
    for name in ("JobDefinition", "JobQueue", "ComputeEnvironment")[0 if is_destroy else 1 :]:
        stack.delete(name, stack.state[name])
    left = [*aws.environments(), *aws.queues(), *aws.revisions()]
    assert left == ([] if is_destroy else ["spot", "main", 1])


def test_a_new_name_or_region_replaces(aws, stack):
    def policies(region):
        listed = aws.sandbox.client("batch", region=region).list_scheduling_policies()["schedulingPolicies"]
        return [item["arn"].rpartition("/")[2] for item in listed]

    stack.up("SchedulingPolicy", POLICY)
    assert stack.preview("SchedulingPolicy", {**POLICY, "name": UNKNOWN}).diff == {"name": "UPDATE_REPLACE"}
    assert stack.up("SchedulingPolicy", {**POLICY, "name": "other"}).op == "replace"
    assert policies("us-east-1") == ["other"]

    stack.configure(region="eu-west-1")
    assert stack.up("SchedulingPolicy", {**POLICY, "name": "other", "region": "us-east-1"}).op == "same"
    stack.configure(region="eu-west-1")
    assert stack.up("SchedulingPolicy", {**POLICY, "name": "other"}).diff == {"region": "UPDATE_REPLACE"}
    assert (policies("us-east-1"), policies("eu-west-1")) == ([], ["other"])


def test_the_profile_gives_the_region(aws, tmp_path):
    config = tmp_path / "config"
    config.write_text("[profile research]\nregion=eu-north-1\naws_access_key_id=a\naws_secret_access_key=b\n")
    settings = {**aws.environment, "AWS_CONFIG_FILE": str(config), "AWS_REGION": "", "AWS_DEFAULT_REGION": ""}
    settings["PULUMI_CONFIG"] = json.dumps({"aws:profile": "research"})
    with Plugin(settings, aws.sandbox.clock) as plugin:
        stack = Stack(plugin, "dev")
        stack.up("JobDefinition", definition())
        stack.configure(profile="missing")
        with pytest.raises(Failed, match="missing"):
            stack.up("JobDefinition", definition())
    assert list(aws.revisions(region="eu-north-1")) == [1]


def test_automatic_names(stack):
    def name(logical="my job!", olds=None, **options):
        return stack.check("JobDefinition", definition(name=None), logical, olds, **options)["name"]

    assert re.fullmatch("my-job-[0-9a-f]{7}", name())
    assert name() == name() != name("my job?")
    assert name(olds={"name": "imported"}) == "imported"
    assert name(autonaming={"proposed_name": "dev-job"}) == "dev-job"
    with pytest.raises(Failed, match=r"name: .*auto-naming"):
        name(autonaming={"mode": pb.CheckRequest.AutonamingOptions.DISABLE})
    prefixed = {**environment(None), "namePrefix": "ci-"}
    assert stack.check("ComputeEnvironment", prefixed, olds={"name": "ci-1"})["name"] == "ci-1"
    assert re.fullmatch(
        "ci-[0-9a-f]{7}", stack.check("ComputeEnvironment", prefixed, olds={"name": "x"})["name"]
    )


def test_any_input_may_be_unknown_in_a_preview(aws, stack):
    programs = {
        "JobDefinition": definition(retryStrategy={"attempts": 2}, parameters={"a": "b"}),
        "ComputeEnvironment": environment(),
        "JobQueue": queue("spot"),
        "SchedulingPolicy": POLICY,
    }
    for type_, inputs in programs.items():
        stack.up(type_, inputs)
        before = len(aws.sandbox.writes())
        variants = [{key: UNKNOWN} for key in (*inputs, "tags", "region")] + [{"tags": {"a": UNKNOWN}}]
        for key, value in inputs.items():
            if isinstance(value, dict):
                variants += [{key: {**value, inner: UNKNOWN}} for inner in value]
        for variant in variants:
            step = stack.preview(type_, {**inputs, **variant})
            assert step.op in ("update", "replace"), variant
            assert step.outputs.items() >= variant.items()
        unknown = dict.fromkeys(inputs, UNKNOWN)
        assert stack.preview(type_, {**unknown, "name": "new"}, "new").outputs["arn"] == UNKNOWN
        assert len(aws.sandbox.writes()) == before


@pytest.mark.parametrize(
    "identifier", ["align", "arn:aws:batch:us-east-1:123456789012:job-definition/align:1"]
)
def test_a_namesake_is_refused_until_it_is_imported_which_writes_nothing(aws, stack, identifier):
    aws.batch.register_job_definition(jobDefinitionName="align", tags={"team": "a"}, **world.definition())
    program = definition(tags={"team": "a"})
    for preview in (True, False):
        with pytest.raises(Failed, match="Import it"):
            stack.up("JobDefinition", program, preview=preview)
    assert stack.state == {}

    inputs = stack.import_("JobDefinition", identifier)
    assert stack.state["JobDefinition"]["id"] == "align"
    assert stack.up("JobDefinition", inputs).op == stack.up("JobDefinition", program).op == "same"
    assert len(aws.sandbox.writes()) == 1
    assert stack.up("JobDefinition", definition("b")).outputs["revision"] == 2


@pytest.mark.slow
def test_the_other_kinds_import_without_a_diff_and_can_then_be_destroyed(aws, stack):
    programs = {"ComputeEnvironment": environment(), "SchedulingPolicy": POLICY}
    arn = {type_: stack.up(type_, inputs).outputs["arn"] for type_, inputs in programs.items()}
    programs["JobQueue"] = queue(arn["ComputeEnvironment"], schedulingPolicyArn=arn["SchedulingPolicy"])
    stack.up("JobQueue", programs["JobQueue"])
    stack.state.clear()
    for type_, program in programs.items():
        inputs = stack.import_(type_, f"{program['name']}@us-east-1")
        assert stack.up(type_, inputs).op == stack.up(type_, program).op == "same"
    with pytest.raises(Failed, match="does not exist"):
        stack.import_("JobQueue", "main@eu-west-1")

    for type_ in reversed(programs):
        stack.destroy(type_)
    assert aws.environments() == aws.queues() == {}


def test_refresh_shows_drift_and_ignore_changes_leaves_it(aws, stack):
    arn = stack.up("SchedulingPolicy", POLICY).outputs["arn"]
    aws.batch.update_scheduling_policy(
        arn=arn, fairsharePolicy={"shareDecaySeconds": 60, "computeReservation": 10}
    )
    aws.batch.tag_resource(resourceArn=arn, tags={"by.hand": "x"})

    def held():
        return aws.batch.describe_scheduling_policies(arns=[arn])["schedulingPolicies"][0]

    ignore = ["fairSharePolicy.shareDecaySeconds", 'tags["by.hand"]']
    assert stack.up("SchedulingPolicy", POLICY, ignore=ignore).op == "same"
    assert stack.up("SchedulingPolicy", POLICY, ignore=["*"]).op == "same"
    changed = {**POLICY, "fairSharePolicy": {"shareDecaySeconds": 600, "computeReservation": 20}}
    assert stack.up("SchedulingPolicy", changed, ignore=ignore).diff == {
        "fairSharePolicy.computeReservation": "UPDATE"
    }
    assert (held()["fairsharePolicy"]["shareDecaySeconds"], held()["tags"]["by.hand"]) == (60, "x")

    step = stack.refresh("SchedulingPolicy")
    assert set(step.diff) == {"fairSharePolicy.shareDecaySeconds", 'tags["by.hand"]'}
    assert step.outputs["fairSharePolicy"] == {"shareDecaySeconds": 60, "computeReservation": 20}
    stack.up("SchedulingPolicy", changed)
    assert held()["fairsharePolicy"]["shareDecaySeconds"] == 600
    assert "by.hand" not in held()["tags"]


def test_keeping_every_revision_reaches_aws_without_a_revision(aws, stack):
    stack.up("JobDefinition", definition())
    step = stack.up("JobDefinition", definition(deregisterOnNewRevision=False))
    assert step.diff == {"deregisterOnNewRevision": "ADD"}
    assert [item["tags"]["batchwright:retention"].split()[0] for item in aws.revisions().values()] == [
        "keep=all"
    ]


def test_labelled_stacks_do_not_take_each_others_resources(aws, stack):
    stack.configure(stack="prod")
    stack.up("JobDefinition", definition())
    stack.configure(stack="dev")
    with pytest.raises(Failed, match="provider:pulumi:prod"):
        stack.up("JobDefinition", definition("b"), "twin")
    assert (list(aws.revisions()), list(stack.state)) == ([1], ["JobDefinition"])


@pytest.mark.parametrize(
    ("type_", "inputs", "expected"),
    [
        ("JobDefinition", definition(retryStrategy={"atempts": 2}), "retryStrategy.atempts: .*mean attempts"),
        ("JobDefinition", definition(containerProperties="{"), "containerProperties: "),
        ("JobDefinition", definition(containerProperties='{"imag": "a"}'), "imag"),
        ("JobDefinition", definition(type=None), "type: .*required"),
        ("JobDefinition", definition(tags=["a"]), "tags: .*map"),
        ("JobDefinition", definition(tags={"batchwright:stack": "x"}), "batchwright:"),
        ("JobDefinition", definition(name="a b"), "^name: "),
        ("ComputeEnvironment", environment(minVcpus=4), "^computeResources.minVcpus: "),
        ("JobDefinition", definition(name={"a": 1}), "name: .*text"),
        ("JobDefinition", definition(arn="x"), "arn: .*no such argument"),
        ("JobDefinition", definition(**{"\x1b[2J<{%reset%}>": 1}), "no such argument"),
        ("JobQueue", queue("spot", priority=1.5), "priority: .*whole number"),
        ("JobQueue", queue("spot", state="ON"), "ENABLED"),
        ("JobQueue", queue("spot", timeouts={"delete": "soon"}), "timeouts.delete: .*duration"),
        ("ComputeEnvironment", environment(subnets="subnet-1"), "computeResources.subnets: .*list"),
        ("ComputeEnvironment", {**environment(), "namePrefix": "a"}, "namePrefix: .*conflicts"),
    ],
)
def test_bad_input_fails_check_before_any_call(aws, stack, type_, inputs, expected):
    with pytest.raises(Failed, match=expected) as failure:
        stack.up(type_, inputs)
    assert not re.search("\x1b|<{%", str(failure.value))
    assert aws.sandbox.calls == []


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"regoin": "x"}, "mean region"),
        ({"retention": '{"keep": 0}'}, "retention: .*whole number"),
        ({"retention": "{"}, "retention: .*object"),
        ({"defaultTags": "[1]"}, "defaultTags: .*object"),
        ({"assumeRoles": '[{"role_arn": "a", "duration": "x"}]'}, "assumeRoles: .*duration"),
        ({"stack": "a b"}, "stack: "),
    ],
)
def test_bad_configuration_is_named(stack, config, expected):
    with pytest.raises(Failed, match=expected):
        stack.configure(**config)


def test_state_written_by_the_first_release_still_opens(aws, stack):
    stored = json.loads(Path(__file__).with_name("state-0.1.json").read_text())
    for operation, request in stored["aws"]:
        aws.sandbox.call("batch", operation, request)
    stack.state = stored["state"]
    for name, resource in list(stack.state.items()):
        assert stack.up(resource["type"], resource["inputs"], name).op == "same"
        assert stack.refresh(name).outputs == resource["outputs"]

    stack.destroy("SchedulingPolicy")
    assert aws.batch.list_scheduling_policies()["schedulingPolicies"] == []


def test_the_process_ends_with_the_engine_that_started_it():
    engine = "import subprocess, sys; subprocess.Popen(sys.argv[1:]); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", engine, SCRIPT], **pipes) as parent:
        assert int(parent.stdout.readline()) > 0
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes only when the provider has gone
