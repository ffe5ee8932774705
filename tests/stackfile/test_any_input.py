"""Whatever a file holds, the answer is a stack or a list of problems with places."""

import copy
import json
import random
from pathlib import Path

import yaml

from batchwright.model.problems import BatchwrightError
from batchwright.stackfile.load import load_stack_text

TEXT = Path(__file__).with_name("whole.yaml").read_text()
ODD_VALUES = [
    *(None, "", "x", "{", "[1]", "${X}", "${{", "${{ }}", -1, 0, 1.5, 10**30, True),
    *([], {}, [None], [[]], ["x"], [{}], {"x": 1}, {"from": 1}, [{"x": {}}]),
    *("${{ ssm./x }}", "${{ vars.subnets }}", "${{ vars.size }}", "${{ jobQueues.main.arn }}"),
    *("${{ launchTemplates.worker.name }}", ["${{ ssm./x }}"], ["${{ jobQueues.main.name }}"]),
]


def survives(text, file):
    try:
        load_stack_text(text, file=file)
    except BatchwrightError as error:
        assert error.problems
        assert all(problem.place.startswith(file) and problem.remedy for problem in error.problems), text


def places(value):
    if isinstance(value, dict | list):
        for step in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, step
            yield from places(value[step])


def test_any_value_in_any_place():
    document, rng = yaml.safe_load(TEXT), random.Random(1)
    for parent, step in places(document):
        original = parent[step]
        for value in rng.sample(ODD_VALUES, 8):
            parent[step] = copy.deepcopy(value)
            survives(json.dumps(document), "s.json")
        parent[step] = original


def test_damaged_text():
    rng = random.Random(1)
    for text, file in [(TEXT, "s.yaml"), (json.dumps(yaml.safe_load(TEXT), indent=1), "s.json")]:
        for _ in range(500):
            at = rng.randrange(len(text))
            inserted = rng.choice(["", *"\n\t\"'\\{}[]:,&*!|>%@#?-$\x85\u2028"])
            survives(text[:at] + inserted + text[at + rng.choice([0, 1, 5, 5000]) :], file)
