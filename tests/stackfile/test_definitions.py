"""State machine definitions and their substitutions."""

import json

import pytest

from tests.stackfile.support import CONTAINER, ROLE, error, load, ref, request

MACHINE = f"""
jobDefinitions: {{a: {{containerProperties: {CONTAINER}}}}}
stateMachines:
  m:
    roleArn: {ROLE}
"""
PASS = {"StartAt": "a", "States": {"a": {"Type": "Pass", "End": True}}}


def text_for(tmp_path, name, state, substitutions):
    if name.endswith(".json"):
        (tmp_path / name).write_text('{"StartAt": "a", "States": {"a":\n' + state + "}}")
    else:
        (tmp_path / name).write_text("StartAt: a\nStates:\n a:\n  " + state.replace("\n", "\n  "))
    return f"{MACHINE}    definitionFile: {name}\n    substitutions: {substitutions}"


def state_of(tmp_path, name, state, substitutions, **options):
    stack = load(text_for(tmp_path, name, state, substitutions), tmp_path, **options)
    return request(stack, "stateMachines.m")["definition"]["States"]["a"]


@pytest.mark.parametrize(
    "line",
    [
        f"definition: {json.dumps(PASS)}",
        f"definition: '{json.dumps(PASS)}'",
        "definitionFile: d.json",
        "from: d.json",
        "from: described.json",
    ],
)
def test_every_form_gives_the_parsed_document(tmp_path, line):
    (tmp_path / "d.json").write_text(json.dumps({"$schema": "x"} | PASS))
    (tmp_path / "described.json").write_text(json.dumps({"definition": json.dumps(PASS), "status": "ACTIVE"}))
    stack = load(f"{MACHINE}    {line}", tmp_path)
    assert request(stack, "stateMachines.m") == {"name": "m", "roleArn": ROLE, "definition": PASS}


def test_substitutions_in_json(tmp_path):
    state = """{"Seconds": ${Wait}, "Quoted": "${Wait}", "Text": "say ${Text}", "List": ${List},
        "Job": "${Job}", "Revision": ${Revision},
        "Other": "${HOME} $${Wait}", "In.$": "$$.x", "Out": "{% $a %}"}"""
    given = """{Wait: "${{ vars.wait }}", Text: "${{ vars.text }}", List: [1, b],
      Job: "${{ jobDefinitions.a.arn }}", Revision: "${{ jobDefinitions.a.revision }}"}"""
    assert state_of(
        tmp_path, "d.json", state, given, variables={"wait": "30", "text": '", "x": "${Wait}'}
    ) == {
        "Seconds": 30,
        "Quoted": "30",
        "Text": 'say ", "x": "${Wait}',
        "List": [1, "b"],
        "Job": ref("jobDefinitions.a.arn"),
        "Revision": ref("jobDefinitions.a.revision", typed=True),
        "Other": "${HOME} ${Wait}",
        "In.$": "$$.x",
        "Out": "{% $a %}",
    }


def test_yaml_scalars_follow_the_core_rules(tmp_path):
    state = "Result: [no, 2024-01-01, 1.50, 7, true, null, '7', 012, 1:30]\n"
    state += "Count: ${N}\nSeconds: '${N}'\nName: '${N}'"
    assert state_of(tmp_path, "d.yaml", state, "{N: 5}") == {
        "Result": ["no", "2024-01-01", 1.5, 7, True, None, "7", "012", "1:30"],
        "Count": 5,
        "Seconds": 5,
        "Name": "5",
    }


def test_an_unused_substitution_warns_and_links_nothing(tmp_path):
    stack = load(text_for(tmp_path, "d.json", "{}", "{Job: '${{ jobDefinitions.a.arn }}'}"), tmp_path)
    assert [warning.cause for warning in stack.warnings] == [
        "stateMachines.m: the substitution 'Job' is not used"
    ]
    assert not any(resource.depends_on for resource in stack.resources.values())


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ('{"Seconds": ${Wiat}}', "${Wiat} has no substitution"),
        ('{"Resource": "arn:${Partition}:states"}', "Resource holds the unfilled placeholder ${Partition}"),
        ('{"Arguments": {"JobQueue": "${Queue}"}}', "JobQueue holds the unfilled placeholder"),
        ('{"Next": "gone"}', "there is no state 'gone'"),
    ],
)
def test_a_mistake_has_the_line_in_the_definition_file(tmp_path, state, words):
    message = error(text_for(tmp_path, "d.json", state, "{}"), tmp_path)
    assert message.startswith(f"{tmp_path}/d.json:2: ")
    assert words in message


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("", "has no definition"),
        ("definition: text", "must be a mapping"),
        (f"definition: {json.dumps(PASS)}\n    definitionFile: d.json", "both"),
        ('definition: |\n      {"StartAt": "a",\n      "States" {}}', "s.yaml:8: not valid JSON"),
    ],
)
def test_a_missing_or_broken_definition(lines, words):
    assert words in error(f"{MACHINE}    {lines}")
