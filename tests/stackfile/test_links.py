import pytest

from batchwright.model.values import Deferred
from tests.stackfile.support import CONTAINER, FARGATE, ROLE, address, error, load, ref, request

TEMPLATE = (
    "launchTemplates: {worker: {launchTemplateName: real, launchTemplateData: {keyName: k, imageId: ami-1}}}"
)
LINKED = {
    "launchTemplateId": ref("launchTemplates.worker.id"),
    "version": ref("launchTemplates.worker.version"),
}


def environment(extra):
    fields = (
        "type: EC2, maxvCpus: 4, subnets: [s], securityGroupIds: [g], instanceRole: r, instanceTypes: [m5]"
    )
    return f"computeEnvironments: {{e: {{computeResources: {{{fields}, {extra}}}}}}}\n{TEMPLATE}"


def machine(name, definition_name):
    task = f"{{Type: Task, Resource: x, Parameters: {{JobDefinition: '{definition_name}'}}, End: true}}"
    definition = f"{{StartAt: a, States: {{a: {task}}}}}"
    return f"stateMachines: {{{name}: {{roleArn: '{ROLE}', definition: {definition}}}}}\n"


@pytest.mark.parametrize(
    "spelling",
    [
        "key",
        "real",
        "arn:aws:batch:eu-west-1:123456789012:compute-environment/real",
        "${{ computeEnvironments.key.name }}",
        "${{ computeEnvironments.key.arn }}",
    ],
)
def test_a_queue_is_linked_to_its_environment_and_policy(spelling):
    stack = load(f"""
        jobQueues:
          q:
            priority: 1
            schedulingPolicyArn: fair
            computeEnvironmentOrder:
              - {{order: 1, computeEnvironment: "{spelling}"}}
              - {{order: 2, computeEnvironment: foreign}}
        computeEnvironments: {{key: {FARGATE[:-1]}, computeEnvironmentName: real}}}}
        schedulingPolicies: {{fair: , last: }}
    """)
    queue = request(stack, "jobQueues.q")
    assert [e["computeEnvironment"] for e in queue["computeEnvironmentOrder"]] == [
        ref("computeEnvironments.key.arn"),
        "foreign",
    ]
    assert queue["schedulingPolicyArn"] == ref("schedulingPolicies.fair.arn")
    assert [key for _, key in stack.resources] == ["key", "fair", "q", "last"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("launchTemplateName: worker", LINKED),
        ("launchTemplateName: real, version: $Latest", LINKED),
        ("launchTemplateName: '${{ launchTemplates.worker.name }}', version: $Default", LINKED),
        ("launchTemplateId: '${{ launchTemplates.worker.id }}'", LINKED),
        ("launchTemplateName: worker, version: 3", LINKED | {"version": "3"}),
        ("launchTemplateName: foreign", {"launchTemplateName": "foreign"}),
        (
            "overrides: [{launchTemplateName: worker, targetInstanceTypes: [m5]}]",
            {"overrides": [LINKED | {"targetInstanceTypes": ["m5"]}]},
        ),
    ],
)
def test_an_environment_follows_its_templates_versions(block, expected):
    stack = load(environment(f"launchTemplate: {{{block}}}"))
    assert request(stack, "computeEnvironments.e")["computeResources"]["launchTemplate"] == expected


def test_an_ami_in_both_places_is_a_warning():
    (warning,) = load(environment("imageId: ami-2, launchTemplate: {launchTemplateName: worker}")).warnings
    assert "an AMI is set both here and in the launch template" in warning.cause


def test_a_template_must_bring_the_groups_that_its_environment_lacks():
    text = environment("launchTemplate: {launchTemplateName: worker}").replace("securityGroupIds: [g], ", "")
    assert "neither the environment nor its launch template has security groups" in error(text)


def test_a_queue_cannot_mix_fargate_with_ec2():
    order = "[{order: 1, computeEnvironment: e}, {order: 2, computeEnvironment: f}]"
    text = environment("minvCpus: 0").replace("{e: ", f"{{f: {FARGATE}, e: ")
    assert "cannot mix EC2 and Fargate" in error(
        f"{text}\njobQueues: {{q: {{priority: 1, computeEnvironmentOrder: {order}}}}}"
    )


def test_references_wait_for_the_apply_and_names_do_not():
    stack = load(f"""
        schedulingPolicies:
          p: {{name: "${{{{ jobDefinitions.a.name }}}}-p"}}
        jobDefinitions: {{a: {{jobDefinitionName: real, containerProperties: {CONTAINER}}}}}
        outputs:
          revision: ${{{{ jobDefinitions.a.revision }}}}
          pin: ${{{{ jobDefinitions.a.name }}}}:${{{{ jobDefinitions.a.revision }}}}
    """)
    policy = stack.resources[address("schedulingPolicies.p")]
    assert (policy.name, policy.depends_on) == ("real-p", {address("jobDefinitions.a")})
    assert stack.outputs == {
        "revision": ref("jobDefinitions.a.revision", typed=True),
        "pin": Deferred(("real:", *ref("jobDefinitions.a.revision").parts)),
    }


@pytest.mark.parametrize(
    ("text", "is_linked"),
    [("a", True), ("arn:aws:batch:eu-west-1:123456789012:job-definition/a", True), ("a:3", False)],
)
def test_a_machine_comes_after_what_it_names_in_plain_text(text, is_linked):
    stack = load(machine("m", text) + f"jobDefinitions: {{a: {{containerProperties: {CONTAINER}}}}}")
    assert [key for _, key in stack.resources] == (["a", "m"] if is_linked else ["m", "a"])
    assert request(stack, "stateMachines.m")["definition"]["States"]["a"]["Parameters"] == {
        "JobDefinition": text
    }


def test_only_explicit_references_make_a_circle():
    parameters = "{m: '${{ stateMachines.m.arn }}'}"
    job = f"jobDefinitions: {{a: {{parameters: {parameters}, containerProperties: {CONTAINER}}}}}"
    assert [key for _, key in load(machine("m", "a") + job).resources] == ["m", "a"]
    message = error(machine("m", "${{ jobDefinitions.a.arn }}") + job)
    assert "circular reference: stateMachines.m -> jobDefinitions.a -> stateMachines.m" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("schedulingPolicies: {a: {name: '${{ schedulingPolicies.a.name }}'}}", "circular reference"),
        (
            "schedulingPolicies: {a: , b: {name: '${{ schedulingPolicies.a.arn }}'}}",
            "known only after an apply",
        ),
        (
            "schedulingPolicies: {a: }\ntags: {t: '${{ schedulingPolicies.a.arn }}'}",
            "tags cannot refer to a resource",
        ),
    ],
)
def test_references_that_cannot_work(text, words):
    assert words in error(text)
