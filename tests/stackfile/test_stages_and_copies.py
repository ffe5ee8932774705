"""Stages, templates and `forEach`."""

from pathlib import Path
from textwrap import dedent

import pytest

from batchwright import BatchwrightError
from batchwright.stackfile.assembly import Given, Purpose
from batchwright.stackfile.load import StackFile
from tests.stackfile.support import request

WORKER = """
templates:
  worker:
    containerProperties:
      image: busybox
      environment: [{name: A, value: a}, {name: B, value: b}]
      resourceRequirements: [{type: VCPU, value: 1}, {type: MEMORY, value: 512}]
"""


def file(text, directory=Path()):
    return StackFile("stack: demo" + WORKER + dedent(text).removeprefix("\n"), directory, "s.yaml")


def load(text, directory=Path(), **given):
    return file(text, directory).load(Given(**{"environ": {}, **given}))


def errors(text, **given):
    with pytest.raises(BatchwrightError) as caught:
        load(text, **given)
    return [str(problem) for problem in caught.value.problems]


def box(stack, key="a"):
    found = request(stack, f"jobDefinitions.{key}")["containerProperties"]
    pairs = [*found.get("environment", ()), *found["resourceRequirements"]]
    return {one.get("name") or one["type"]: one["value"] for one in pairs}


def keys(stack):
    return [address.key for address in stack.resources]


def test_keyed_lists_merge_by_key_through_every_layer():
    stack = load(
        """
        jobDefinitions:
          a:
            extends: worker
            ContainerProperties:
              environment: [{name: C, value: c}]
              resourceRequirements: [{type: memory, value: 1024}]
        stages:
          dev:
            templates: {worker: {containerProperties: {environment: [{name: B, value: "${{ stage }}"}]}}}
            jobDefinitions: {a: {containerProperties: {environment: [{name: A, value: null}]}}}
        """,
        stage="dev",
    )
    assert (stack.name, box(stack)) == ("demo-dev", {"B": "dev", "C": "c", "VCPU": "1", "MEMORY": "1024"})


@pytest.mark.parametrize(
    ("given", "names"),
    [("null", ""), ("[]", ""), ("${{ vars.more }}", "ABC"), ('\'[{"name": "C", "value": "c"}]\'', "ABC")],
)
def test_other_ways_to_give_a_list(given, names):
    text = "vars: {more: [{name: C, value: c}]}\njobDefinitions:\n  a:\n    extends: worker\n"
    stack = load(f"{text}    containerProperties:\n      environment: {given}\n")
    assert list(box(stack)) == [*names, "VCPU", "MEMORY"]


def test_from_still_replaces_lists_and_a_stage_may_name_another_file(tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.yaml").write_text(f"image: {name}\nenvironment: [{{name: F, value: f}}]")
    text = """
        jobDefinitions:
          a: {extends: worker, from: one.yaml, containerProperties: {environment: [{name: G, value: g}]}}
        stages: {dev: {jobDefinitions: {a: {from: two.yaml}}}}
        """
    stack = load(text, tmp_path, stage="dev")
    assert list(box(stack))[:3] == ["A", "B", "G"]
    assert request(stack, "jobDefinitions.a")["containerProperties"]["image"] == "two"


def test_copies_of_a_list_and_a_mapping_and_a_stage_s_say_in_each():
    text = """
        namePrefix: ${{ stage }}-
        vars: {sizes: [1024, 2048, 4096]}
        jobDefinitions:
          a:
            extends: worker
            forEach: ${{ vars.sizes }}
            containerProperties: {resourceRequirements: [{type: MEMORY, value: "${{ each.value }}"}]}
          b:
            extends: worker
            forEach: {x: {to: "${{ jobDefinitions.a-1024.name }}"}, y: {to: none}}
            jobDefinitionName: own-${{ each.key }}
            containerProperties: {environment: [{name: A, value: "${{ each.value.to }}"}]}
        stages:
          dev:
            jobDefinitions:
              a-4096: null
              a-2048: {containerProperties: {environment: [{name: A, value: special}]}}
              b: {forEach: {y: null}}
          prod: {stack: live}
        """
    dev = load(text, stage="dev")
    assert [one.name for one in dev.resources.values()] == ["dev-a-1024", "dev-a-2048", "own-x"]
    assert (box(dev, "a-2048")["MEMORY"], box(dev, "a-2048")["A"]) == ("2048", "special")
    assert box(dev, "b-x")["A"] == "dev-a-1024"
    prod = load(text, environ={"BATCHWRIGHT_STAGE": "prod"}, variables={"sizes": "1024,512"})
    assert (prod.name, keys(prod)) == ("live", ["a-1024", "a-512", "b-x", "b-y"])


def test_a_list_that_is_looked_up_is_checked_offline_through_one_copy():
    text = """
        jobDefinitions: {a: {extends: worker, forEach: "${{ ssm./sizes }}"}}
        outputs: {one: "${{ jobDefinitions.a-1024.arn }}"}
        """
    assert file(text).validate(Given()) == ()


@pytest.mark.parametrize(
    ("text", "given", "words"),
    [
        ("stages: {dev: , prod: }", {}, "Pass --stage, or set BATCHWRIGHT_STAGE, to one of: dev, prod"),
        ("stages: {dev: , prod: }", {"stage": "prd"}, "Did you mean 'prod'"),
        ("", {"stage": "dev"}, "has no `stages`"),
        ("stages: {a: {stack: x}, b: {stack: x}}", {"stage": "a"}, "a and b are both the stack x"),
        ("stages: {a: , b: {stack: demo-a}}", {"stage": "a"}, "a and b are both the stack demo-a"),
        ("stages: {a: {stages: {}}}", {"stage": "a"}, "unknown key 'stages'"),
        ("stages: {a: {schedules: {nighty: null}}}", {"stage": "a"}, "no schedules.nighty to remove"),
        ("jobDefinitions: {a: {extends: workr, forEach: [1, 2]}}", {}, "Did you mean 'worker'"),
        ("  b: {extends: c}\n  c: {extends: b}\njobDefinitions: {a: {extends: b}}", {}, "b -> c -> b"),
        ("jobDefinitions: {a: {extends: worker, forEach: [1, 1]}}", {}, "a-1 is declared twice"),
        ("jobDefinitions: {a: {extends: worker, forEach: [{x: 1}]}}", {}, "write a mapping"),
        ("jobDefinitions: {a: {extends: worker, forEach: 3}}", {}, "must be a list or a mapping"),
        (
            "jobDefinitions: {a: {extends: worker, forEach: [x y, z y]}}",
            {},
            "not a valid job definition name",
        ),
        ("jobDefinitions: {a: {extends: worker, tags: {a: '${{ each.key }}'}}}", {}, "outside a forEach"),
        (
            "jobDefinitions: {a: {extends: worker, lifecycle: {ignore: [timout]}}}",
            {},
            "Did you mean 'timeout'",
        ),
        ("jobDefinitions: {a: {forEach: " + str(list(range(10_001))) + "}}", {}, "limit of 10,000"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_told_once(text, given, words):
    with pytest.raises(BatchwrightError) as caught:
        StackFile("stack: demo" + WORKER + text, Path(), "s.yaml").load(Given(environ={}, **given))
    assert [words in str(problem) for problem in caught.value.problems] == [True], str(caught.value)


def test_stages_in_different_accounts_may_share_a_name():
    text = """
        stages:
          a: {stack: x, allowedAccounts: ["111111111111"]}
          b: {stack: x, allowedAccounts: ["222222222222"]}
        """
    assert load(text, stage="a").name == "x"


def test_the_variable_means_nothing_to_a_file_without_stages():
    assert load("", environ={"BATCHWRIGHT_STAGE": "dev"}).name == "demo"


def test_a_mistake_in_a_template_points_at_its_line_and_validate_tries_every_stage():
    text = """
        jobDefinitions: {a: {extends: worker, forEach: [1, 2, 3]}, b: {extends: worker}}
        stages:
          dev:
          prod:
            templates:
              worker: {containerProperties: {privileged: perhaps}}
        """
    load(text, stage="dev")
    with pytest.raises(BatchwrightError) as caught:
        file(text).validate(Given(environ={}))
    (problem,) = caught.value.problems
    assert (problem.place, problem.cause.endswith("(stage prod)")) == ("s.yaml:13", True)


def test_one_missing_variable_is_one_error_and_only_where_it_is_needed():
    text = """
        vars: {tag: , label: "x${{ vars.tag }}"}
        jobDefinitions:
          a: {extends: worker, containerProperties: {image: "a:${{ vars.tag }}"}}
          b: {extends: worker, containerProperties: {image: "b:${{ vars.label }}"}}
          c: {extends: worker}
        """
    assert len(errors(text)) == 1
    lenient = load(text, purpose=Purpose.OPERATE)
    assert [one.lacks_values for one in lenient.resources.values()] == [True, True, False]
    for needs_it in ("lock: s3://a/${{ vars.label }}", "retention: {scan: '${{ vars.label }}'}"):
        assert len(errors(dedent(text) + needs_it, purpose=Purpose.OPERATE)) == 1
    named = text.replace("c: {", "c: {jobDefinitionName: '${{ vars.label }}', ")
    assert len(errors(named, purpose=Purpose.OPERATE)) == 1
