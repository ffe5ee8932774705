"""A JSON document arrives with the types that it was written with, and is compared with them too."""

import json
import random

import pytest
import yaml

from batchwright import BatchwrightError
from batchwright.model.compare import differences
from batchwright.model.values import Kind
from batchwright.parsing.shapes import read_request
from tests.operations.support import imported
from tests.stackfile import support
from tests.stackfile.support import FakeLookups, load
from tests.world import ROLE, definition

TOPIC = "arn:aws:sns:us-east-1:123456789012:results"
SUBMIT = "arn:aws:scheduler:::aws-sdk:batch:submitJob"
NUMBERS = ["0", "1", "-7", "1.0", "0.10", "1e-3", "1E3", "-2.50e+2", "1e22", "9007199254740993", "9" * 120]
WORDS = [*NUMBERS, "true", "false", "null"]
TEXTS = [*WORDS, "", " ", "no", "~", "007", "0x1F", "2027-01-01", "[1]", "{}", "${x}", "${{ x }}"]
TEXTS += ["é日本😀", "a\nb\n", "\\\"'"]
KEYS = ["a", "A", "a.b", "b", "a[0]", "", "1", "null", "é", "<<", "x-a", "_comment", "${{ k }}"]
# These mean something elsewhere in a request.
KEYS += ["Input", "definition", "State", "Description", "environment", "name", "tags"]
KEYS += ["Seconds", "Size", "Value", "InputPath"]


def any_json(chance, depth=3):
    """As text, since a number's spelling is a part of the test."""
    kind = chance.randrange(4 if depth else 2)
    if kind < 2:
        return json.dumps(chance.choice(TEXTS), ensure_ascii=False) if kind else chance.choice(WORDS)
    items = [any_json(chance, depth - 1) for _ in range(chance.randrange(5))]
    if kind == 2:
        return f"[{', '.join(items)}]"
    keys = (json.dumps(key, ensure_ascii=False) for key in chance.sample(KEYS, len(items)))
    return "{" + ", ".join(f"{key}: {item}" for key, item in zip(keys, items, strict=True)) + "}"


def exactly(text):
    """Equal only for documents whose types are equal too."""
    return json.dumps(json.loads(text), sort_keys=True)


def entries(value):
    """By section, an entry with `value` in each field that takes a document."""
    states = {"StartAt": "a", "States": {"a": {"Type": "Pass", "Result": value, "End": True}}}
    target = {"arn": TOPIC, "roleArn": ROLE, "input": {"v": value}}
    return {
        "stateMachines": {"roleArn": ROLE, "definition": states},
        "schedules": {"scheduleExpression": "cron(0 2 * * ? *)", "target": target},
        "rules": {
            "eventPattern": {"detail": {"v": [value]}},
            "targets": [{"id": "t", "arn": TOPIC, "input": [value]}],
        },
    }


def held(world):
    """What AWS holds in each of those places."""
    (found,) = world.scheduler.list_schedules()["Schedules"]
    schedule = world.scheduler.get_schedule(Name=found["Name"], GroupName=found["GroupName"])
    (rule,) = world.events_client.list_rules()["Rules"]
    (target,) = world.events_client.list_targets_by_rule(Rule=rule["Name"])["Targets"]
    values = [
        json.loads(world.machine_text(rule["Name"]))["States"]["a"]["Result"],
        json.loads(schedule["Target"]["Input"])["v"],
        *json.loads(rule["EventPattern"])["detail"]["v"],
        *json.loads(target["Input"]),
    ]
    return [json.dumps(value, sort_keys=True) for value in values]


@pytest.fixture
def world(world):
    world.events_client = world.sandbox.client("events")
    return world


def sections(value, **more):
    return {section: {"it": entry | more} for section, entry in entries(value).items()}


def written(world, text, way):
    """Writes a stack file that brings the JSON `text` to each place in one way."""

    def filled(value):
        return json.dumps(value).replace('"HERE"', text.replace("${{", "$${{"))

    stack = sections("HERE")
    if way == "text":
        rule, machine = stack["rules"]["it"], stack["stateMachines"]["it"]
        places = [(rule, "eventPattern"), (rule["targets"][0], "input"), (machine, "definition")]
        for holder, key in [*places, (stack["schedules"]["it"]["target"], "input")]:
            holder[key] = filled(holder[key])
    elif way == "files":
        for section, entry in entries("HERE").items():
            (world.file.parent / f"{section}.json").write_text(filled(entry))
            stack[section]["it"] = {"from": f"{section}.json"}
        (world.file.parent / "it.asl.json").write_text(filled(entries("HERE")["stateMachines"]["definition"]))
        stack["stateMachines"]["it"] = {"roleArn": ROLE, "definitionFile": "it.asl.json"}
    elif way == "vars":
        stack = {"vars": {"all": {"v": "HERE"}}, **sections("${{ vars.all.v }}")}
    elif way == "forEach":
        stack = sections("${{ each.value }}", forEach={"copy": "HERE"}, name="it")
    elif way == "templates":
        stack = {section: {"it": {"extends": section}} for section in stack} | {"templates": entries("HERE")}
    elif way == "stages":
        stack = {**sections("before"), "stages": {"dev": {"stack": "documents", **stack}}}
    whole = filled({"stack": "documents", **stack})
    world.file.write_text(f"# Not JSON any more.\n{whole}" if way == "yaml" else whole)
    return world.deployment(**{"stage": "dev"} if way == "stages" else {})


@pytest.mark.parametrize("way", ["json", "yaml", "text", "files", "vars", "forEach", "templates", "stages"])
def test_any_json_arrives_equal_and_converges(world, way):
    chance = random.Random(way)
    for _ in range(4):
        text = f"[{', '.join(any_json(chance) for _ in range(30))}]"
        deployment = written(world, text, way)
        assert deployment.apply().ok
        assert held(world) == [exactly(text)] * 4
        assert deployment.plan().changes == ()
    assert not [call for call in world.sandbox.writes() if "read-back" in str(call.params).lower()]


@pytest.mark.parametrize("seed", range(4))
def test_any_json_is_imported_equal(world, seed):
    chance = random.Random(seed)
    text = f"[{', '.join(any_json(chance) for _ in range(20))}]"
    assert written(world, text, "json").apply().ok
    imported(world, stack="documents")
    world.assert_converged()


def test_any_two_documents_differ_exactly_when_their_json_does():
    chance = random.Random(0)
    texts = [any_json(chance, 2) for _ in range(60)] + WORDS + [json.dumps(word) for word in WORDS]
    texts += [
        '{"a.b": 1}',
        '{"a": {"b": 1}}',
        '{"a": [{}]}',
        '{"a[0]": {}}',
        '[[{"a": 1}]]',
        '[[{"a": true}]]',
    ]
    for one in texts:
        for other in texts:
            found = differences(*({"Target": {"Input": json.loads(text)}} for text in (one, other)))
            assert bool(found) == (exactly(one) != exactly(other)), (one, other)


def test_a_change_of_type_alone_is_applied(world):
    for text in ['"1"', "1", "true", "1.0", "0", "false", "null", '""', "[]", "{}"]:
        assert written(world, text, "json").apply().ok
        assert held(world) == [text] * 4


def rule_with(target):
    entry = f"{{eventPattern: {{source: [lab]}}, targets: [{{id: t, arn: '{TOPIC}', {target}}}]}}"
    return f"stack: documents\nrules:\n  it: {entry}"


def test_a_whole_input_may_be_empty_or_one_value(world):
    for given, sent in [("null", None), ("{}", "{}"), ("[]", "[]"), ("0.10", "0.10"), ("True", "true")]:
        world.file.write_text(rule_with(f"input: {given}"))
        assert not world.apply().plan.warnings
        assert world.events_client.list_targets_by_rule(Rule="it")["Targets"][0].get("Input") == sent
        world.assert_converged()
        imported(world, stack="documents")
        world.assert_converged()


def test_a_transformer_arrives_as_typed(world):
    paths = {"Input": "$.a", "State": "$.b"}
    template = '{"n": 0.10, "a": <Input>, "b": {"c": "<State>"}}'
    given = json.dumps({"inputPathsMap": paths, "inputTemplate": template})
    world.file.write_text(rule_with(f"inputTransformer: {given}"))
    assert not world.apply().plan.warnings
    (target,) = world.events_client.list_targets_by_rule(Rule="it")["Targets"]
    assert target["InputTransformer"] == {"InputPathsMap": paths, "InputTemplate": template}
    world.assert_converged()


def requests(text, **options):
    return [resource.request for resource in load(text, **options).resources.values()]


def test_what_aws_takes_as_text_stays_as_typed_inside_a_document_too():
    job = """{JobName: 1e3, JobQueue: q, JobDefinition: d, Parameters: {rate: 0.10},
        ArrayProperties: {Size: '2'},
        ContainerOverrides: {Command: [run, 1.10, true], Environment: [{Name: V, Value: "${{ vars.v }}"}]}}"""
    queue = "arn: 'arn:aws:batch:us-east-1:123456789012:job-queue/q'"
    queue += ", batchParameters: {jobName: a, jobDefinition: d}"
    task = f"{{Type: Task, Resource: 'arn:aws:states:::batch:submitJob', Parameters: {job}, End: true}}"
    machine, schedule, rule = requests(f"""
vars: {{v: 1.10}}
stateMachines: {{it: {{roleArn: {ROLE}, definition: {{StartAt: a, States: {{a: {task}}}}}}}}}
schedules:
  it: {{scheduleExpression: rate(1 day), target: {{arn: '{SUBMIT}', roleArn: {ROLE}, input: {job}}}}}
rules: {{it: {{eventPattern: {{source: [a]}}, targets: [{{id: t, {queue}, roleArn: {ROLE}, input: {job}}}]}}}}
""")
    expected = {"JobName": "1e3", "JobQueue": "q", "JobDefinition": "d", "Parameters": {"rate": "0.10"}}
    overrides = {"Command": ["run", "1.10", "true"], "Environment": [{"Name": "V", "Value": "1.10"}]}
    expected |= {"ArrayProperties": {"Size": 2}, "ContainerOverrides": overrides}
    assert machine["definition"]["States"]["a"]["Parameters"] == expected
    assert schedule["Target"]["Input"] == rule["Targets"][0]["Input"] == expected


def test_an_environment_variable_stays_as_typed(world):
    job = definition(container={"environment": [{"name": "RATE", "value": "HERE"}]})
    world.file.write_text(yaml.dump({"stack": "s", "jobDefinitions": {"align": job}}).replace("HERE", "0.10"))
    world.apply()
    assert world.revisions()[1]["containerProperties"]["environment"] == [{"name": "RATE", "value": "0.10"}]


def input_of(top, given, **options):
    (rule,) = requests(top + rule_with(f"input: {given}").removeprefix("stack: documents"), **options)
    return json.dumps(rule["Targets"][0]["Input"])


def test_a_given_variable_has_the_type_of_its_default():
    given = {"number": "0.10", "text": "0.10", "mapping": '{"a": 1e-3}'}
    used = json.dumps([f"${{{{ vars.{name} }}}}" for name in given])
    defaults = "vars: {number: 1, text: '1', mapping: {}}"
    assert input_of(defaults, used, variables=given) == '[0.1, "0.10", {"a": 0.001}]'


def test_a_null_removes_what_is_under_it_and_is_otherwise_a_value():
    stage = "stages: {dev: {rules: {it: {targets: [{id: t, input: {a: null, b: null, c: {d: null}}}]}}}}"
    found = input_of(stage, "{a: 1, c: {e: 1}}", environ={"BATCHWRIGHT_STAGE": "dev"})
    assert found == '{"c": {"e": 1, "d": null}, "b": null}'


def test_a_number_that_cannot_be_sent_is_refused():
    with pytest.raises(BatchwrightError, match="too large"):
        input_of("", "{a: 1e999}")


def test_a_secret_number_is_masked_in_its_new_spelling():
    text = rule_with("input: '${{ ssm./secret/input }}'").removeprefix("stack: documents")
    stack = load(text, connect=FakeLookups({"/secret/input": '{"pin": 4711.50}'}).connect)
    assert all("4711.5" in resource.secrets for resource in stack.resources.values())


def test_the_providers_read_a_definition_in_the_same_way():
    text = '{"States": {"a": {"Result": [0.10, 1e-3, 1.0, "1"]}}}'
    request, _ = read_request(Kind.STATE_MACHINE, {"definition": text}, "definition")
    assert json.dumps(request["definition"]) == exactly(text)


def machine_with(definition):
    return f"vars: {{v: a}}\nstateMachines: {{m: {{roleArn: '{ROLE}', definition: {definition}}}}}"


def giving(result):
    return machine_with(f"{{StartAt: a, States: {{a: {{Type: Pass, End: true, Result: {result}}}}}}}")


def test_the_language_s_version_and_comments_are_text():
    text = machine_with("{Version: 1.0, Comment: 2024, StartAt: a, States: {a: {Type: Succeed, Comment: 1}}}")
    sent = support.request(support.load(text), "stateMachines.m")["definition"]
    assert (sent["Version"], sent["Comment"], sent["States"]["a"]["Comment"]) == ("1.0", "2024", "1")


@pytest.mark.parametrize(
    ("number", "count"),
    [("1e-400", 1), ("12345678901234567890.5", 1), ("0.10", 0), ("1e22", 0), ("-.5e-7", 0)],
)
def test_a_number_that_loses_digits_gets_a_warning(number, count):
    assert sum("is rounded" in one.cause for one in support.load(giving(f"[{number}]")).warnings) == count


def test_keys_that_turn_out_the_same_are_refused():
    clash = "{'${{ vars.v }}': 1, a: 2}"
    assert "duplicate key 'a'" in support.error(giving(clash))
    with pytest.raises(BatchwrightError, match="duplicate key 'a'"):
        input_of("vars: {v: a}", clash)
