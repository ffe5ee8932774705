"""Slips that would otherwise deploy something else than was meant, without a word."""

import pytest

from batchwright import BatchwrightError
from batchwright.stackfile.assembly import Given
from batchwright.stackfile.load import StackFile
from tests.stackfile.support import CONTAINER, FARGATE, ROLE, FakeLookups, error, load

QUEUE = "{{priority: 1, computeEnvironmentOrder: [{{order: 1, computeEnvironment: '{}'}}]}}"
JOB = f"{{containerProperties: {CONTAINER}}}"


def staged(text, stage="dev", **options):
    return load(text, environ={"BATCHWRIGHT_STAGE": stage}, **options)


def refusal(text, **options):
    return error(text, environ={"BATCHWRIGHT_STAGE": "dev"}, **options)


def pools(dev, named="big-b", prod="{}"):
    return f"""
        vars: {{sizes: [a, b]}}
        templates: {{pool: {FARGATE}}}
        stages: {{dev: {dev}, prod: {prod}}}
        computeEnvironments:
          gpu: {{extends: pool}}
          cpu: {{extends: pool, computeEnvironmentName: general}}
          big: {{extends: pool, forEach: "${{{{ vars.sizes }}}}"}}
        jobQueues:
          main: {QUEUE.format(named)}
    """


@pytest.mark.parametrize(
    ("dev", "named", "meant"),
    [
        ("{computeEnvironments: {gpu: null}}", "gpu", "cpu"),
        ("{computeEnvironments: {cpu: null}}", "general", None),
        ("{computeEnvironments: null}", "gpu", None),
        ("{computeEnvironments: {big-b: null}}", "big-b", "big-a"),
        ("{computeEnvironments: {big: null}}", "big-b", None),
        ("{computeEnvironments: {big: {forEach: [a]}}}", "big-b", "big-a"),
        ("{vars: {sizes: [a]}}", "big-b", "big-a"),
        ("{}", "extra", None),
    ],
)
def test_a_stage_cannot_name_what_it_lacks_and_another_has(dev, named, meant):
    text = pools(dev, named, prod="{computeEnvironments: {extra: {extends: pool}}}")
    message = refusal(text)
    assert message.startswith("s.yaml:10: jobQueues.main: ")
    assert f"the compute environment {named!r} is in the file, but not in this stage" in message
    assert (f"Did you mean {meant!r}?" in message) if meant else ("Did you mean" not in message)
    staged(text, "prod")


@pytest.mark.parametrize("named", ["theirs", "arn:aws:batch:us-east-1:123456789012:compute-environment/gpu"])
def test_a_stage_may_name_what_is_outside_the_file_or_give_an_arn(named):
    staged(pools("{computeEnvironments: {gpu: null}}", named))


@pytest.mark.parametrize(
    ("section", "entry", "user"),
    [
        ("schedulingPolicies", "{}", "jobQueues: {q: {priority: 1, schedulingPolicyArn: it}}"),
        (
            "launchTemplates",
            "{launchTemplateData: {userData: '#!/bin/sh'}}",
            "computeEnvironments: {e: {computeResources: {launchTemplate: {launchTemplateName: it}}}}",
        ),
        (
            "consumableResources",
            "{}",
            "jobDefinitions: {j: {consumableResourceProperties: "
            "{consumableResourceList: [{consumableResource: it}]}}}",
        ),
        ("jobDefinitions", JOB, "schedules: {s: {target: {input: {JobDefinition: 'it:3'}}}}"),
        ("jobQueues", "{}", "stateMachines: {m: {definition: {States: {a: {Parameters: {JobQueue: it}}}}}}"),
    ],
)
def test_that_holds_for_every_kind_of_name(section, entry, user):
    with pytest.raises(BatchwrightError) as caught:
        staged(f"stages: {{dev: {{{section}: {{it: null}}}}}}\n{section}: {{it: {entry}}}\n{user}")
    assert any("not in this stage" in problem.cause for problem in caught.value.problems)


def overriding(dev):
    return f"""
        vars: {{most: 8, sizes: {{memory: 1}}, labels: {{team: a}}, spare: 1}}
        sources: {{tfstate: {{network: a.tfstate}}}}
        templates: {{worker: {JOB}}}
        stages: {{dev: {dev}}}
        jobDefinitions: {{job: {{extends: worker, forEach: {{small: 1, large: 2}}}}}}
        outputs: {{all: ["${{{{ vars.most }}}}", "${{{{ vars.sizes.memory }}}}", "${{{{ vars.labels }}}}"]}}
    """


@pytest.mark.parametrize(
    ("dev", "meant"),
    [
        ("{vars: {msot: 1}}", "most"),
        ("{vars: {Most: 1}}", "most"),
        ("{vars: {msot: null}}", "most"),
        ("{vars: {sizes: {memroy: 2}}}", "memory"),
        ("{templates: {wroker: {}}}", "worker"),
        ("{sources: {tfstate: {netwrok: b.tfstate}}}", "network"),
        ("{jobDefinitions: {job: {forEach: {lagre: null}}}}", "large"),
    ],
)
def test_a_stage_s_misspelt_override_is_an_error(dev, meant):
    message = refusal(overriding(dev))
    assert message.startswith("s.yaml:5: ")
    assert f"Did you mean {meant!r}?" in message


@pytest.mark.parametrize(
    "dev",
    [
        "{vars: {spare: 2, labels: {teams: b}}}",
        "{vars: {own: 1}, outputs: {own: '${{ vars.own }}'}}",
        "{templates: {workers: {extends: worker}}, jobDefinitions: {job: {extends: workers}}}",
    ],
)
def test_a_stage_may_add_what_it_uses(dev):
    staged(overriding(dev))


def test_a_stage_s_variable_may_be_used_in_another_file_alone(tmp_path):
    (tmp_path / "job.yaml").write_text("image: ${{ vars.image }}\nvcpus: 1\nmemory: 128")
    text = "stack: s\nstages: {dev: {vars: {image: a}}}\njobDefinitions: {job: {from: job.yaml}}"
    assert StackFile(text, tmp_path, "s.yaml").validate(Given(environ={})) == ()


def copies(default, source="vars.n"):
    entry = f"{{forEach: '${{{{ {source} }}}}', containerProperties: {CONTAINER}}}"
    return f"vars: {{n: {default}}}\njobDefinitions: {{job: {entry}}}"


@pytest.mark.parametrize("default", ["3", "'3'", "0", "1.5", "true", "word", "'word'", "''"])
def test_for_each_over_one_value_is_an_error(default):
    assert "forEach must be a list or a mapping" in error(copies(default))


@pytest.mark.parametrize(("default", "given"), [("2", "3"), ("null", "3"), ("[a]", ""), ("[a]", " , ")])
def test_so_is_a_count_or_nothing_from_outside(default, given):
    assert "forEach must be a list or a mapping" in error(copies(default), variables={"n": given})
    lookups = FakeLookups({"/n": given})
    assert "must be a list" in error(copies(default, "ssm./n"), connect=lookups.connect)


@pytest.mark.parametrize(
    ("default", "given", "items"),
    [("[1, 2]", "3", ["3"]), ("null", "[3]", ["3"]), ("null", "a", ["a"]), ("[a]", "[]", [])],
)
def test_a_list_from_outside_may_be_short(default, given, items):
    stack = load(copies(default), variables={"n": given})
    assert [address.key for address in stack.resources] == [f"job-{item}" for item in items]


def test_a_list_that_is_left_blank_is_an_error():
    assert "must be a list" in error(
        f"jobDefinitions: {{job: {{forEach: , containerProperties: {CONTAINER}}}}}"
    )


def test_a_mistake_in_a_given_list_is_laid_to_the_option():
    assert "--var n: not valid JSON" in error(copies("[a]"), variables={"n": "[a, b]"})


def warnings_of(fields):
    stack = load(f"jobDefinitions: {{job: {{containerProperties: {CONTAINER[:-1]}, {fields}}}}}}}")
    return [warning.cause for warning in stack.warnings]


def mount(path):
    return f"volumes: [{{name: v}}], mountPoints: [{{sourceVolume: v, containerPath: '{path}'}}]"


@pytest.mark.parametrize(
    "fields",
    [
        "jobRoleArn: __job_role__",
        "executionRoleArn: 'arn:aws:iam::123456789012:role/__Role2__'",
        "user: '{{ user }}'",
        "volumes: [{name: v, host: {sourcePath: '/mnt/${dir}/x'}}]",
        "logConfiguration: {logDriver: awslogs, options: {awslogs-stream-prefix: '${name}'}}",
        *map(mount, ["${dir}", "/__dir__", "/<your dir>", "$HOME/x", "/@DIR@", "/REPLACE_ME"]),
    ],
)
def test_a_leftover_placeholder_gets_one_warning(fields):
    (warning,) = warnings_of(fields)
    assert "looks like an unfilled placeholder" in warning


@pytest.mark.parametrize(
    "fields",
    [
        "command: [sh, -c, 'python -m __main__ ${HOME} <in >out {{ x }}', 'Ref::input']",
        "environment: [{name: PATH, value: '${PATH}:/opt'}]",
        "logConfiguration: {logDriver: fluentd, options: {tag: '{{.Name}}', key: '${FROM_ENV}'}}",
        f"jobRoleArn: {ROLE}__with__parts",
        *map(mount, ["/app/__pycache__", "/app/__init__.py", "/data/a__b__c", "/x/$(POD)"]),
    ],
)
def test_text_that_means_what_it_says_gets_none(fields):
    assert warnings_of(fields) == []
