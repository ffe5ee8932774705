import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from batchwright import BatchwrightError
from batchwright.operations.importing.rehearsal import rehearse
from batchwright.operations.importing.yaml_text import dump
from batchwright.stackfile.load import load_stack_text
from tests.operations.support import (
    ARN,
    MIME,
    TEAM,
    add_version,
    assert_adopts_with_tags_alone,
    imported,
    make_environment,
    make_everything,
    make_machine,
    make_queue,
    make_template,
    notes,
    parsed,
    register,
)
from tests.world import ENGINE, ROLE, definition, environment, pipeline, submit_task


def test_every_kind_and_flavour_is_adopted_with_tags_alone(world):
    make_everything(world)
    result = imported(world)
    assert [note.place for note in result.notes] == ["stateMachines.quick"]
    assert_adopts_with_tags_alone(world, 20)
    assert world.active("align") == [1, 2]
    assert imported(world).text == result.text


def test_the_file_is_short_and_linked(world):
    make_everything(world)
    result = imported(world)
    stack = parsed(result)
    assert stack["tags"] == TEAM
    assert stack["jobDefinitions"]["legacy"] == {
        "containerProperties": {"image": "busybox:1", "vcpus": 1, "memory": 128},
        "tags": {"flavour": "legacy"},
    }
    assert stack["jobQueues"]["shared"] == {
        "priority": 1,
        "schedulingPolicyArn": "fair",
        "computeEnvironmentOrder": [{"order": 1, "computeEnvironment": "fargate"}],
    }
    assert stack["computeEnvironments"]["ec2"]["computeResources"]["launchTemplate"] == {
        "launchTemplateName": "worker",
        "overrides": [{"launchTemplateName": "big", "targetInstanceTypes": ["m6i"]}],
    }
    assert stack["launchTemplates"]["worker"]["launchTemplateData"]["userData"] == MIME.replace("${{", "$${{")
    assert "userData: |\n" in result.text
    for noise in ("arn:aws:batch", "desiredvCpus", "LATEST", "ECS_AL2023", "status", "uuid", "[]", "lt-"):
        assert noise not in result.text


def test_the_file_makes_the_same_resources_in_an_empty_account(make_world):
    """An empty plan cannot show a lost `emptyDir: {}` or a wrong order: comparing ignores both."""
    old = make_world()
    make_everything(old)
    text = imported(old).text
    new = make_world()
    new.apply()
    pod = new.revisions("pod")[1]["eksProperties"]["podProperties"]
    assert pod["volumes"] == [{"name": "scratch", "emptyDir": {}}]
    assert new.revisions("align")[1]["retryStrategy"]["attempts"] == 1
    assert text.index("name: Z") < text.index("name: A,")
    assert parsed(imported(new)) == yaml.safe_load(text)


def test_pins_become_references_only_for_the_current_revision(world):
    for _ in range(2):
        register(world, "align")
    pins = [ARN + "job-definition/align:2", "align:2", ARN + "job-definition/align:1", "align"]
    pins += [ARN + "job-definition/align", ARN.replace("us-east-1", "eu-west-1") + "job-definition/align:2"]
    make_machine(world, "nightly", *map(submit_task, pins))
    result = imported(world)
    assert "stays on align:1" in notes(result)
    assert "without a revision" in notes(result)
    assert_adopts_with_tags_alone(world, 2)

    world.file.write_text(result.text.replace("busybox:1", "busybox:2"))
    world.apply()
    states = json.loads(world.machine_text())["States"].values()
    now = [state["Parameters"]["JobDefinition"] for state in states if "Parameters" in state]
    assert now == [ARN + "job-definition/align:3", "align:3", *pins[2:]]


def test_machines_that_start_each_other_make_no_circle(world):
    for name, other in (("ping", "pong"), ("pong", "ping"), ("self", "self")):
        start = {"StateMachineArn": world.machine_arn(other)}
        task = {"Type": "Task", "Resource": "arn:aws:states:::states:startExecution", "Parameters": start}
        make_machine(world, name, task)
    assert imported(world).text.count("${{ stateMachines.") == 1
    assert_adopts_with_tags_alone(world, 3)


@pytest.mark.parametrize("name", ["nightly", "stateMachines.nightly", "arn"])
def test_a_name_brings_along_what_it_links_to(world, name):
    make_everything(world)
    result = imported(world, world.machine_arn() if name == "arn" else name)
    keys = [address.partition(".")[2] for address in result.addresses]
    assert keys == ["big", "worker", "ec2", "spot", "main", "align", "nightly"]
    assert_adopts_with_tags_alone(world, 7)


@pytest.mark.parametrize(("version", "lands_on"), [("$Latest", "2"), ("$Default", "1"), (None, "1")])
def test_a_floating_template_version_is_announced(world, version, lands_on):
    make_template(world)
    use = {"launchTemplateName": "worker", **({"version": version} if version else {})}
    make_environment(world, "spot", environment(use))
    add_version(world)
    said = notes(imported(world), "computeEnvironments.spot")
    assert "AWS does not say which version" in said
    assert "`apply --adopt` would update it" in said
    world.apply(adopt=True)
    assert world.environments()["spot"]["computeResources"]["launchTemplate"]["version"] == lands_on
    world.assert_converged()


def test_an_environment_on_an_older_version_stays_on_it(world):
    make_template(world)
    make_environment(world, "spot", environment({"launchTemplateName": "worker", "version": "1"}))
    add_version(world)
    result = imported(world)
    assert "# It stays on version 1 of worker" in result.text
    assert_adopts_with_tags_alone(world, 2)


def test_what_others_own_is_left_out(world):
    world.apply(pipeline())
    make_template(world, "Batch-lt-0123")
    make_queue(world, "extra", "spot")
    register(world, "align")
    result = imported(world)
    assert result.addresses == ("jobQueues.extra",)
    assert notes(result).count("belongs to the stack pipeline") == 5
    assert "AWS manages it" in notes(result, "launchTemplates.Batch-lt-0123")
    assert_adopts_with_tags_alone(world, 1)


def test_a_replaced_environment_keeps_its_logical_name_even_while_it_drains(world):
    world.apply(pipeline())
    job = world.submit()
    world.apply(pipeline(user_data="two"))
    assert len(world.members()) == 2
    stack = parsed(imported(world, stack="pipeline"))
    assert list(stack["computeEnvironments"]) == ["spot"]
    assert stack["jobQueues"]["main"]["computeEnvironmentOrder"] == [
        {"order": 1, "computeEnvironment": "spot"}
    ]
    assert stack["launchTemplates"]["worker"]["launchTemplateData"]["userData"] == "#!/bin/bash\necho two\n"
    assert world.plan().changes == ()
    assert world.job_status(job) == "RUNNING"


def test_a_part_of_an_existing_stack_warns_that_the_rest_would_go(world):
    world.apply(pipeline())
    world.advance(5)
    assert "would remove it" in notes(imported(world, "align", stack="pipeline"), "stateMachines.nightly")


def test_fields_that_an_apply_filled_from_secrets_are_never_printed(world):
    world.ssm.put_parameter(Name="/token", Value="hunter2-token", Type="SecureString")
    token = "${{ ssm./token }}"
    container = {"environment": [{"name": "TOKEN", "value": token}, {"name": "MODE", "value": "fast"}]}
    world.apply({**pipeline(user_data=token), "jobDefinitions": {"align": definition(container=container)}})
    result = imported(world, stack="pipeline")
    assert "hunter2" not in repr(result)
    assert "fast" in result.text
    values = {
        "jobDefinitions/align/TOKEN/value": "hunter2-token",
        "launchTemplates/worker/LaunchTemplateData/UserData": "#!/bin/bash\necho hunter2-token\n",
    }
    for name, value in values.items():
        world.ssm.put_parameter(Name=f"/batchwright/pipeline/{name}", Value=value, Type="SecureString")
    world.assert_converged()


def test_secrets_in_more_fields_than_the_tag_can_name(world):
    world.ssm.put_parameter(Name="/token", Value="hunter2-token", Type="SecureString")
    variables = [{"name": f"V{number}", "value": f"{number}-${{{{ ssm./token }}}}"} for number in range(40)]
    world.apply({"stack": "s", "jobDefinitions": {"align": definition(container={"environment": variables})}})
    result = imported(world, stack="s")
    assert "hunter2" not in repr(result)
    assert "adopt" not in notes(result)


def test_a_denied_kind_is_named_and_the_rest_is_imported(world):
    make_everything(world)
    world.sandbox.deny("states:*", caller=ENGINE)
    result = imported(world)
    assert (
        "A state machine that cannot be read is not imported: states:ListStateMachines was denied"
        in notes(result)
    )
    assert len(result.addresses) == 18


def test_user_data_that_batch_cannot_use_is_announced(world):
    make_template(world, text="#!/bin/bash\necho hi\n")
    assert "not MIME multipart" in notes(imported(world))
    assert_adopts_with_tags_alone(world, 1)


def test_names_that_yaml_or_the_stack_file_would_misread(world):
    names = ["123", "true", "null", "_comment", "1e3"]
    for name in names:
        register(world, name)
    make_template(world, "a.b/(c)")
    make_environment(world, "no", environment({"launchTemplateName": "a.b/(c)"}))
    make_queue(world, "007", "no")
    make_machine(world, "v1.2", *(submit_task(f"{ARN}job-definition/{name}:1") for name in names))
    imported(world, stack="1.10")
    assert_adopts_with_tags_alone(world, 9)


AWKWARD = [
    *"\n\n\t\r \"'\\#:-$y1.",
    "${{",
    "}}",
    "${X}",
    "\x85",
    "\u2028",
    "\x1b",
    "é",
    "😀",
    "e3",
    "~",
    "null",
]
TEXTS = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join) | st.text(
    st.characters(max_codepoint=0x2100)
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS | st.integers(-9, 9) | st.none(), max_size=3), max_size=3)
)
def test_any_text_reads_back_the_same(value):
    states = {"A": {"Type": "Pass", "End": True, "Result": value}}
    machine = {"roleArn": ROLE, "definition": {"StartAt": "A", "States": states}}
    text = "\n".join(["stack: s", "stateMachines:", *dump({"m": machine}, "  "), ""])
    (resource,) = load_stack_text(text).resources.values()
    assert resource.request["definition"]["States"] == states
    assert len(yaml.safe_load(text)["stateMachines"]["m"]["definition"]["States"]["A"]["Result"]) == len(
        value
    )


@pytest.mark.parametrize(
    ("stack", "names", "message"),
    [
        ("s", ["nope", "bad name"], "nothing called bad name"),
        ("s", ["jobQueues.align"], "nothing called jobQueues.align"),
        ("s", [ARN.replace("123", "999") + "job-definition/align:1"], "nothing called arn"),
        ("s", ["arn:x"], "nothing called arn:x"),
        ("provider:x", [], "belong to the providers"),
        ("a\nb", [], "stack"),
        ("", [], "stack"),
    ],
)
def test_bad_input(world, stack, names, message):
    register(world, "align")
    with pytest.raises(BatchwrightError, match=message):
        world.deployment().import_stack(stack, names)


def test_the_command_prints_the_file_alone_on_stdout(world, cli):
    assert "nothing to import" in cli("import", "--stack", "s", "--all").err
    assert "Say what to import" in cli("import", "--stack", "s").err
    assert "either --all or names" in cli("import", "--stack", "s", "--all", "x").err
    make_template(world)
    ran = cli("import", "--stack", "s", "--all")
    assert (ran.status, ran.writes) == (0, [])
    assert "warning: launchTemplates.worker: No environment in this file uses it" in ran.err
    assert cli("import", "--stack", "s", "worker", "--output", "json").json["text"] == ran.out
    world.file.write_text(ran.out)
    assert cli("apply", "--adopt", "--yes").writes == ["CreateTags"]
    assert cli("plan", "--exit-code").status == 0


def test_an_error_in_the_new_file_is_noted_at_its_resource():
    file = pipeline(computeEnvironments={"spot": environment(resources={"instanceTypes": ["t3.large"]})})
    (note,) = rehearse(json.dumps(file), None, {})
    assert note.place == "computeEnvironments.spot"
    assert note.cause.startswith("Correct this before adopting: Batch refuses burstable")
