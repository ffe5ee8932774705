"""Values are read as the API's type for their field."""

import base64
import json
import subprocess
import sys
from datetime import timedelta

import pytest

from batchwright.model.desired import Lifecycle, Retention, Source
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import UNKNOWN, Kind
from batchwright.parsing.shapes import read_request
from tests.stackfile.support import CONTAINER, FARGATE, address, error, errors, load, request

SCRIPT = "#!/bin/bash\necho hi\n"


def test_values_take_their_fields_type():
    stack = load("""
        jobDefinitions:
          a:
            _comment: ignored
            PropagateTags: "True"
            timeout: null
            retryStrategy: {attempts: "3", evaluateOnExit: [{onExitCode: 137, action: retry}]}
            containerProperties:
              IMAGE: busybox
              command: [true, 1.10, no, 012345678901, ~, "${HOME}", "$${{ x }}", Ref::x]
              environment: {}
              resourceRequirements: [{type: vcpu, value: 1.0}, {type: MEMORY, value: 2048}]
    """)
    assert request(stack, "jobDefinitions.a") == {
        "jobDefinitionName": "a",
        "type": "container",
        "propagateTags": True,
        "retryStrategy": {"attempts": 3, "evaluateOnExit": [{"onExitCode": "137", "action": "RETRY"}]},
        "containerProperties": {
            "image": "busybox",
            "command": ["true", "1.10", "no", "012345678901", "~", "${HOME}", "${{ x }}", "Ref::x"],
            "environment": [],
            "resourceRequirements": [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "2048"}],
        },
    }
    assert stack.resources[address("jobDefinitions.a")].place == "s.yaml:3"
    assert stack.warnings == ()


def test_every_mistake_is_told_once_in_file_order():
    assert errors("""
        jobQueues:
          q: {priorty: 1, computeEnvironmentOrder: [{order: 1, computeEnvironment: elsewhere}]}
        jobDefinitions:
          a:
            timeout: {attemptDurationSeconds: 5}
            type: contaner
            image: busybox
          b:
            containerProperties: {image: x, vcpus: 1, memory: 2GB, command: echo hi}
        retention: {keep: 0}
    """) == [
        "s.yaml:3: jobQueues.q: unknown key 'priorty' in the job queue. Did you mean 'priority'?",
        "s.yaml:6: jobDefinitions.a: attemptDurationSeconds must be at least 60, not 5. "
        "The nearest valid value is 60.",
        "s.yaml:7: jobDefinitions.a: type cannot be 'contaner'. Did you mean 'container'?",
        "s.yaml:8: jobDefinitions.a: unknown key 'image' in the job definition. "
        "Move it under `containerProperties`.",
        "s.yaml:10: jobDefinitions.b: memory must be a whole number, not '2GB'. "
        "Write digits only, without a unit or separators.",
        "s.yaml:10: jobDefinitions.b: command must be a list, not 'echo hi'. Write it as [first, second].",
        "s.yaml:11: retention.keep cannot be '0'. "
        "Use a whole number from 1 (the current revision counts), or `all`.",
    ]


def test_settings():
    stack = load(f"""
        region: eu-central-1
        allowedAccounts: [012345678901]
        lock: s3://bucket/demo.lock
        retention: {{keep: all, grace: 30m, scan: [jobs, statemachines]}}
        computeEnvironments:
          a: {FARGATE[:-1]}, lifecycle: {{rollout: replace, moveForeignQueues: yes}}}}
    """)
    assert (stack.region, stack.allowed_accounts, stack.lock) == (
        "eu-central-1",
        ("012345678901",),
        "s3://bucket/demo.lock",
    )
    assert stack.retention == Retention(
        None, timedelta(minutes=30), frozenset({Source.JOBS, Source.STATE_MACHINES})
    )
    environment = stack.resources[address("computeEnvironments.a")]
    assert environment.lifecycle == Lifecycle("replace", True)
    assert list(environment.request) == ["computeEnvironmentName", "computeResources", "type"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("region: Frankfurt", "region cannot be 'Frankfurt'"),
        ("lock: bucket/key", "s3://BUCKET/KEY"),
        ("allowedAccounts: [1234]", "12 digits"),
        ("allowedAccounts: []", "is empty"),
        ("retention: {grace: 2 weeks}", "not a duration"),
        ("retention: {scan: [lambdas]}", "cannot be 'lambdas'"),
        ("jobDefinition: {}", "Did you mean 'jobDefinitions'?"),
        ("jobDefinitions: [a]", "must be a mapping, not a list"),
        ("jobDefinitions: {a: text}", "must be a mapping, not 'text'"),
        ("schedulingPolicies: {a: {lifecycle: {rollout: auto}}}", "Use one of: ignore"),
        ("schedulingPolicies: {a: {name: a, Name: b}}", "another letter case"),
        ("schedulingPolicies: {a: {name: b}, b: {}}", "schedulingPolicies.a is also named 'b'"),
        ("launchTemplates: {abc: {dryRun: true, launchTemplateData: {keyName: k}}}", "cannot have `dryRun`"),
        (f"computeEnvironments: {{a: {FARGATE[:-1]}, updatePolicy: {{}}}}}}", "lifecycle.rollout"),
        (f"computeEnvironments: {{a: {FARGATE[:-1]}, status: DISABLED}}}}", "Did you mean 'state'?"),
    ],
)
def test_bad_settings(text, words):
    assert words in error(text)


def test_tags_in_every_form_overlay_the_stacks():
    stack = load("""
        tags: {team: a, cost: 1}
        schedulingPolicies:
          map: {tags: {team: b}}
          list: {tags: [{Key: team, Value: b}]}
        launchTemplates:
          ec2:
            launchTemplateData: {keyName: k}
            tagSpecifications: [{resourceType: launch-template, tags: [{key: team, value: b}]}]
    """)
    assert [resource.tags for resource in stack.resources.values()] == [{"team": "b", "cost": "1"}] * 3
    assert request(stack, "launchTemplates.ec2") == {
        "LaunchTemplateName": "ec2",
        "LaunchTemplateData": {"KeyName": "k"},
    }


def test_a_bad_stack_tag_is_told_once_at_its_own_line():
    assert error("tags:\n  aws:x: y\nschedulingPolicies: {a: {}, b: {}}").startswith("s.yaml:3: ")


@pytest.mark.parametrize("given", [SCRIPT, base64.b64encode(SCRIPT.encode()).decode()])
def test_user_data_is_held_as_plain_text(given):
    stack = load(f"launchTemplates: {{abc: {{launchTemplateData: {{userData: {json.dumps(given)}}}}}}}")
    assert request(stack, "launchTemplates.abc")["LaunchTemplateData"] == {"UserData": SCRIPT}


def test_a_structure_may_be_json_text():
    stack = load("""jobDefinitions: {a: {containerProperties: '{"image": "x", "vcpus": 1, "memory": 4}'}}""")
    assert request(stack, "jobDefinitions.a")["containerProperties"] == {
        "image": "x",
        "vcpus": 1,
        "memory": 4,
    }


def test_plain_values_are_read_by_the_same_rules_and_never_expanded():
    given = {
        "ContainerProperties": {
            "Image": UNKNOWN,
            "memory": "4",
            "command": ["${{ x }}", 2.0, True],
            "user": None,
        }
    }
    assert read_request(Kind.JOB_DEFINITION, given, "x.y") == (
        {"containerProperties": {"image": UNKNOWN, "memory": 4, "command": ["${{ x }}", "2", "true"]}},
        [],
    )
    with pytest.raises(BatchwrightError, match=r"^x\.y: unknown key 'imag' in containerProperties"):
        read_request(Kind.JOB_DEFINITION, {"containerProperties": {"imag": "x"}}, "x.y")


def test_a_file_of_job_definitions_loads_only_the_batch_model():
    code = f"""
import sys
from batchwright.model.service_models import loader
from batchwright.stackfile.load import load_stack_text
asked, real = [], loader().load_service_model
loader().load_service_model = lambda service, kind: asked.append(service) or real(service, kind)
load_stack_text("stack: a\\njobDefinitions: {{a: {{containerProperties: {CONTAINER}}}}}")
print(asked, "difflib" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['batch'] False\n"
