import pytest

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Unknown
from tests.stackfile.support import FakeLookups, address, error, errors, load, request

JOB = """
jobDefinitions:
  a:
    containerProperties:
      vcpus: 1
      memory: 128
      image: """


def output(expression, before="", **options):
    return load(f"{before}\noutputs:\n  x: {expression}", **options).outputs["x"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("${{ vars.count }}", 3),
        ("${{vars.count}} jobs", "3 jobs"),
        ("${{ vars.version }}", "1.10"),
        ("${{ vars.net }}", {"subnets": ["a", "b"]}),
        ("${{ vars.net.subnets[1] }}", "b"),
        ("${{ vars.image }}", "app:1.10"),
        ("${{ env.RAW }}", "${{ vars.count }}"),
        ("$${{ vars.count }} ${HOME} }}", "${{ vars.count }} ${HOME} }}"),
    ],
)
def test_values(expression, value):
    variables = 'vars: {count: 3, version: 1.10, net: {subnets: [a, b]}, image: "app:${{ vars.version }}"}'
    assert output(expression, variables, environ={"RAW": "${{ vars.count }}"}) == value


def test_a_given_variable_wins_and_takes_its_defaults_type():
    defaults = "vars: {count: 3, tag: latest, unused: '${{ env.GONE }} ${{ vars.other }}'}"
    given = {"count": "4", "tag": "5", "new": "${{ x }}", "other": "x"}
    value = output("['${{ vars.count }}', '${{ vars.tag }}', '${{ vars.new }}']", defaults, variables=given)
    assert value == [4, "5", "${{ x }}"]


def test_an_unknown_given_variable_is_an_error():
    message = error("vars: {image: x}", variables={"imgae": "y"})
    assert message == "s.yaml: --var imgae is not a variable of this file. Did you mean 'image'?"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("${{ vars.imag }}", "Did you mean 'image'?"),
        ("${{ vars.required }}", "Pass --var required=VALUE"),
        ("${{ env.GONE }}", "GONE is not set"),
        ("${{ IMAGE }}", "Write ${{ vars.IMAGE }}"),
        ("${{ var.image }}", "Did you mean 'vars'?"),
        ("${{ vars.image", "not closed"),
        ("a${{ vars.list }}", "a list cannot be a part of a text"),
        ("${{ vars.list[5] }}", "has no item 5"),
        ("${{ vars.loop }}", "circular reference: vars.loop -> vars.loop"),
        ("${{ aws.acount }}", "Did you mean 'account'?"),
        ("${{ jobQueues.gone.arn }}", "there is no jobQueues.gone"),
        ("${{ schedulingPolicies.p }}", "names no attribute"),
        ("${{ schedulingPolicies.p.id }}", "no attribute 'id'"),
        ("${{ tfstate.net.outputs.x }}", "there is no tfstate source 'net'"),
    ],
)
def test_bad_expressions(expression, words):
    before = (
        "vars: {image: x, required: , list: [a], loop: ['${{ vars.loop }}']}\nschedulingPolicies: {p: {}}"
    )
    assert words in error(f"{before}\noutputs:\n  x: {expression}")


@pytest.mark.parametrize("form", ["[{}]", "'{}'"])
def test_variables_cannot_multiply_without_limit(form):
    quote = '"' if form.startswith("[") else ""
    levels = "".join(
        f"  v{n + 1}: {form.format(', '.join([f'{quote}${{{{ vars.v{n} }}}}{quote}'] * 10))}\n"
        for n in range(12)
    )
    assert "more than the limit" in errors("vars:\n  v0: x\n" + levels + "outputs: {x: '${{ vars.v12 }}'}")[0]


def test_aws_is_asked_lazily_and_once():
    aws = FakeLookups({"/prod/ami": "ami-1"})
    load("region: eu-central-1", connect=aws.connect)
    assert aws.calls == []
    expression = "${{ aws.account }} ${{ aws.account }} ${{ ssm./${{ vars.env }}/ami }} ${{ ssm./prod/ami }}"
    value = output(expression, "region: eu-central-1\nvars: {env: prod}", connect=aws.connect)
    assert value == "012345678901 012345678901 ami-1 ami-1"
    assert aws.calls == [("connect", "eu-central-1"), ("account",), ("parameter", "/prod/ami")]


def test_looked_up_text_can_be_a_list():
    text = """
        computeEnvironments:
          a:
            computeResources:
              type: FARGATE
              maxvCpus: ${{ ssm.size }}
              subnets: ${{ cloudformation.net.Subnets }}
              securityGroupIds: ${{ vars.groups }}
    """
    stack = load(text, variables={"groups": '["sg-a"]'}, connect=FakeLookups({"size": "8"}).connect)
    assert request(stack, "computeEnvironments.a")["computeResources"] == {
        "type": "FARGATE",
        "maxvCpus": 8,
        "subnets": ["subnet-1", "subnet-2"],
        "securityGroupIds": ["sg-a"],
    }


def test_offline_lookups_are_unknown_even_in_a_name():
    stack = load(f"""region: eu-central-1{JOB}${{{{ ssm./image }}}}
    jobDefinitionName: a-${{{{ aws.account }}}}
outputs: {{region: "${{{{ aws.region }}}}", name: "${{{{ jobDefinitions.a.name }}}}"}}""")
    resource = stack.resources[address("jobDefinitions.a")]
    assert resource.name == "a"
    assert isinstance(resource.request["containerProperties"]["image"], Unknown)
    assert isinstance(stack.outputs["name"], Unknown)
    assert stack.outputs["region"] == "eu-central-1"


def test_each_missing_value_has_its_line_and_a_failure_to_connect_is_told_once():
    text = "outputs:\n  a: ${{ ssm./a }}\n  b: ${{ ssm./b }}\n  c: ${{ cloudformation.net.Vcp }}"
    found = errors(text, connect=FakeLookups().connect)
    assert [message.split(": ")[0] for message in found] == ["s.yaml:3", "s.yaml:4", "s.yaml:5"]

    def refuse(region):
        raise BatchwrightError(Problem("No AWS region is set"))

    assert error(text, connect=refuse) == "s.yaml:3: No AWS region is set"


def test_the_region_cannot_need_aws():
    assert "cannot come from a lookup" in error("region: ${{ ssm./region }}", connect=FakeLookups().connect)


def test_secrets_are_listed_on_what_uses_them():
    text = f"""vars: {{token: "${{{{ ssm./secret/a }}}}"}}{JOB}busybox
      command: ["--token=${{{{ vars.token }}}}", "${{{{ ssm./plain }}}}"]
schedulingPolicies: {{hunter2: {{}}}}
outputs: {{b: "${{{{ ssm./secret/b }}}}"}}"""
    stack = load(
        text, connect=FakeLookups({"/secret/a": "hunter2", "/secret/b": "other", "/plain": "p"}).connect
    )
    assert [resource.secrets for resource in stack.resources.values()] == [{"hunter2"}, set()]
    assert stack.secrets == {"hunter2", "other"}


@pytest.mark.parametrize(
    "secret", ["hunter2 <x>", 'hunter2\'s\n"x"', "hunter2 " * 40, '{"a": hunter2}', "a,hunter2 x"]
)
def test_no_message_shows_a_secret(secret):
    text = """
        vars: {s: "${{ ssm./secret/a }}"}
        jobDefinitions:
          a:
            jobDefinitionName: ${{ vars.s }}
            type: ${{ vars.s }}
            platformCapabilities: ${{ vars.s }}
            timeout: ${{ vars.s }}
            containerProperties: {image: "x/${{ vars.s }}", vcpus: "${{ vars.s }}", memory: 4}
    """
    messages = "\n".join(errors(text, connect=FakeLookups({"/secret/a": secret}).connect))
    assert "a name cannot hold a secret" in messages
    assert "hunter2" not in messages
