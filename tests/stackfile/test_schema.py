import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from batchwright.stackfile.schema import json_schema
from tests.stackfile.support import load_stack

WHOLE = Path(__file__).with_name("whole.yaml")


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(json.dumps(json_schema()))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_the_schema_accepts_what_the_loader_does(validator):
    assert load_stack(WHOLE).warnings == ()
    validator.validate(yaml.safe_load(WHOLE.read_text()))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("stack: demo", ""),
        ("jobQueues:", "jobQueue:"),
        ("image: $", "imag: $"),
        ("priority: 1", "priority: high"),
        ("type: EC2", "type: CHEAP"),
        ("[m6i]", "m6i"),
        ("volumeType: GP3", "volumeKind: GP3"),
        ("_comment: anything", "lifecycle: {rollout: auto}"),
    ],
)
def test_the_schema_refuses_mistakes(validator, good, bad):
    assert not validator.is_valid(yaml.safe_load(WHOLE.read_text().replace(good, bad)))


@pytest.mark.parametrize(
    "bad", [None, ("maxVcpus: 1024}", "a: 1}\n    tagz: {}"), ("      jobRoleArn", "      jobRole")]
)
def test_the_schema_knows_stages_templates_and_triggers(validator, bad):
    text = (Path(__file__).parents[2] / "examples" / "team" / "batchwright.yaml").read_text()
    assert validator.is_valid(yaml.safe_load(text.replace(*bad) if bad else text)) == (bad is None)
