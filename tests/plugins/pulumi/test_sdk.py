"""The Python classes under the SDK's mocks, forwarded to the real provider process."""

import inspect
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pulumi
import pytest
from pulumi.runtime import rpc
from pulumi.runtime.proto import provider_pb2 as pb

import batchwright.pulumi as batch
from tests import world
from tests.plugins.pulumi.driver import UNKNOWN, container, environment
from tests.plugins.pulumi.mocked import run_under

EXAMPLE = Path(__file__).parents[3] / "examples" / "pulumi"
EXAMPLE_CONFIG = {"subnet": "subnet-1", "securityGroup": "sg-1", "executionRole": world.ROLE}
CLASSES = (batch.JobDefinition, batch.ComputeEnvironment, batch.JobQueue, batch.SchedulingPolicy)


class Forwarding(pulumi.runtime.Mocks):
    def __init__(self, stack, preview):
        self.stack, self.preview, self.seen = stack, preview, {}

    def call(self, args):
        raise NotImplementedError

    def new_resource(self, args):
        self.seen[args.name] = args
        type_ = args.typ.rpartition(":")[2]
        inputs = json.loads(json.dumps(args.inputs, default=lambda unknown: UNKNOWN))
        if args.typ == "pulumi:providers:batchwright":
            self.stack.configure(**inputs)
        if not args.typ.startswith("batchwright:"):
            return "id", inputs if args.typ == "pulumi:providers:aws" else {}
        if args.resource_id:
            self.stack.import_(type_, args.resource_id)
            return args.resource_id, self.stack.state[type_]["outputs"]
        outputs = self.stack.up(type_, inputs, args.name, preview=self.preview).outputs
        return outputs["name"], {key: value for key, value in outputs.items() if value != UNKNOWN}


def run(stack, program, config=None, secret_keys=(), preview=False):
    """Returns what the mocks saw, and the value of the output that `program` returns."""
    mocks = Forwarding(stack, preview)
    return mocks.seen, run_under(mocks, program, config, secret_keys, preview)


def test_every_revision_of_the_example_has_every_tag_in_the_stacks_region(aws, stack):
    def up(image, preview=False):
        config = {f"project:{key}": value for key, value in {**EXAMPLE_CONFIG, "image": image}.items()}
        config |= {"aws:region": "eu-west-1", "aws:defaultTags": '{"tags": {"env": "dev"}}'}

        def program():
            return runpy.run_path(str(EXAMPLE / "__main__.py"))["definition"].revision

        return run(stack, program, config, preview=preview)[1]

    assert up("a", preview=True) is None
    assert aws.sandbox.writes() == []
    assert [repr(up(image)) for image in "abcc"] == ["1", "2", "3", "3"]

    tags = {"cost-centre": "genomics", "pulumi:Stack": "dev", "env": "dev"}
    revisions = aws.revisions(region="eu-west-1")
    assert list(revisions) == [1, 2, 3]
    for revision in revisions.values():
        assert revision["tags"].items() >= {**tags, "owning_team": "pipelines"}.items()
        assert (revision["propagateTags"], revision["parameters"]) == (True, {"sample_id": "none"})
    client = aws.sandbox.client("batch", region="eu-west-1")
    (queue,) = client.describe_job_queues()["jobQueues"]
    (environment,) = client.describe_compute_environments()["computeEnvironments"]
    assert queue["tags"].items() >= tags.items() and environment["tags"].items() >= tags.items()
    assert queue["computeEnvironmentOrder"][0]["computeEnvironment"] == environment["computeEnvironmentArn"]


def test_either_spelling_goes_in_and_python_comes_out_with_the_users_keys_untouched(aws, stack):
    labels = {"host_network": "a", "runAsUser": "b"}
    limits = {"limits": {"cpu": "1", "memory": "512Mi"}}
    main = {"image": "a", "security_context": {"run_as_user": 7}, "resources": limits}

    def program():
        batch.register_auto_tags({"cost_centre": "auto", "arn_prefix": "auto"}, override=False)
        pod = {
            "hostNetwork": False,
            "metadata": {"labels": labels},
            "containers": [pulumi.Output.from_input(main)],
        }
        made = batch.JobDefinition(
            "eks",
            name="align",
            type="container",
            eks_properties={"pod_properties": pod},
            tags=pulumi.Output.secret({"cost_centre": "own"}),
        )
        properties = made.eks_properties.apply(lambda block: block.pod_properties)
        user = properties.apply(lambda block: repr(block.containers[0]["security_context"].run_as_user))
        return [
            properties["metadata"]["labels"],
            user,
            made.tags_all,
            made.tags_all.is_secret(),
            made.arn_prefix,
        ]

    seen, (held_labels, user, tags, is_secret, prefix) = run(stack, program)
    assert list(seen) == ["eks"]
    assert (held_labels, user, is_secret) == (labels, "7", True)
    assert tags == {"cost_centre": "own", "arn_prefix": "auto"}
    assert prefix.endswith("job-definition/align")
    held = aws.revisions()[1]["eksProperties"]["podProperties"]
    assert (held["metadata"]["labels"], held["containers"][0]["securityContext"]) == (
        labels,
        {"runAsUser": 7},
    )


def test_a_document_may_be_a_dict_and_get_reads_it_back(aws, stack):
    def program():
        document = {**json.loads(container()), "image": pulumi.Output.from_input("late:1")}
        return batch.JobDefinition("a", name="align", type="container", container_properties=document).id

    run(stack, program)
    _, text = run(stack, lambda: batch.JobDefinition.get("b", "align").container_properties)
    assert json.loads(text)["image"] == "late:1"


def test_options_name_properties_in_the_schemas_spelling(stack, monkeypatch):
    sent = []
    register = pulumi.runtime.mocks.MockMonitor.RegisterResource

    def record(monitor, request):
        sent.extend(request.ignoreChanges)
        return register(monitor, request)

    monkeypatch.setattr(pulumi.runtime.mocks.MockMonitor, "RegisterResource", record)
    ignored = ["fair_share_policy.share_distributions[0].weight_factor", "tags.tags_all", "*"]
    options = pulumi.ResourceOptions(ignore_changes=ignored)
    run(stack, lambda: batch.SchedulingPolicy("fair", options).arn, preview=True)
    assert sent == ["fairSharePolicy.shareDistributions[0].weightFactor", "tags.tags_all", "*"]


def test_one_shared_provider_carries_the_stacks_settings_and_an_explicit_one_wins(stack):
    config = {"aws:region": "eu-west-1", "aws:defaultTags": '{"a": "b"}', "batchwright:stack": "dev"}

    def program():
        own = batch.Provider("own", region="us-west-2", retention={"keep": 2})
        parent = pulumi.ComponentResource(
            "my:own:Component", "c", None, pulumi.ResourceOptions(providers=[own])
        )
        made = [batch.SchedulingPolicy("one"), batch.SchedulingPolicy("two")]
        return [
            item.urn
            for item in (*made, batch.SchedulingPolicy("child", pulumi.ResourceOptions(parent=parent)))
        ]

    seen, _ = run(stack, program, config, secret_keys=["aws:defaultTags"], preview=True)
    shared = seen["batchwright-stack-config"].inputs
    assert shared == {"region": "eu-west-1", "stack": "dev", "defaultTags": rpc.wrap_rpc_secret('{"a": "b"}')}
    assert seen["own"].inputs == {**shared, "region": "us-west-2", "retention": {"keep": 2}}
    providers = [seen[name].provider.split("::")[3] for name in ("one", "two", "child")]
    assert providers == ["batchwright-stack-config", "batchwright-stack-config", "own"]


def test_settings_that_only_pulumi_aws_would_follow_are_refused(aws, stack):
    def with_an_aws_provider():
        return batch.SchedulingPolicy(
            "p", pulumi.ResourceOptions(provider=pulumi.ProviderResource("aws", "eu"))
        )

    with pytest.raises(pulumi.RunError, match=r"batchwright\.pulumi\.Provider"):
        run(stack, with_an_aws_provider)
    with pytest.raises(pulumi.RunError, match="aws:accessKey"):
        run(stack, lambda: batch.SchedulingPolicy("p"), {"aws:accessKey": "testing"})
    assert aws.sandbox.calls == []


def test_the_served_schema_is_well_formed_and_agrees_with_the_classes(plugin):
    schema = json.loads(plugin.stub.GetSchema(pb.GetSchemaRequest()).schema)
    used = set()

    def check_type(spec):
        if "$ref" in spec:
            used.add(spec["$ref"].removeprefix("#/types/"))
        elif spec["type"] in ("array", "object"):
            check_type(spec["items" if spec["type"] == "array" else "additionalProperties"])
        else:
            assert spec["type"] in ("string", "integer", "number", "boolean")

    for owner in (*schema["resources"].values(), *schema["types"].values(), schema["provider"]):
        for properties, required in (("properties", "required"), ("inputProperties", "requiredInputs")):
            assert set(owner.get(required, ())) <= set(owner.get(properties, ()))
            assert not {"id", "urn"} & set(owner.get(properties, ()))
            for spec in owner.get(properties, {}).values():
                check_type(spec)
    assert used == set(schema["types"])
    assert set(schema["resources"]) == {f"batchwright:index:{cls.__name__}" for cls in CLASSES}

    def camel(names):
        return {name.split("_")[0] + name.title().partition("_")[2].replace("_", "") for name in names}

    for cls in (*CLASSES, batch.Provider):
        served = schema["resources"].get(f"batchwright:index:{cls.__name__}", schema["provider"])
        keywords = [p for p in inspect.signature(cls).parameters.values() if p.kind is p.KEYWORD_ONLY]
        assert camel(p.name for p in keywords) == set(served["inputProperties"])
        assert camel(p.name for p in keywords if p.default is p.empty) == set(
            served.get("requiredInputs", ())
        )
        if cls is not batch.Provider:
            outputs = [name for base in cls.__mro__[:2] for name in base.__annotations__ if name[0] != "_"]
            assert camel(outputs) == set(served["properties"])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_the_classes_load_no_botocore():
    assert python("import sys, batchwright.pulumi; print('botocore' in sys.modules)").stdout == "False\n"


def test_a_missing_extra_says_what_to_install():
    start = "from batchwright.cli.plugins import pulumi_provider; pulumi_provider()"
    result = python(f"import sys; sys.modules['pulumi'] = None; {start}")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "batchwright[pulumi]" in result.stderr


def test_every_args_class_of_pulumi_aws_is_here_with_its_fields():
    from pulumi_aws import batch as aws_batch

    assert aws_batch.JobQueue  # which loads the module
    theirs = {name: found for name, found in vars(aws_batch).items() if name.endswith("Args")}
    assert len(theirs) > 30
    for name, found in theirs.items():
        fields = set(inspect.signature(found.__init__).parameters) - {"__self__"}
        assert fields <= set(inspect.signature(getattr(batch, name)).parameters), name
        assert fields <= set(getattr(batch, f"{name}Dict").__annotations__), name


def test_the_names_of_version_6_work(aws, stack):
    def program():
        resources = batch.ComputeEnvironmentComputeResourcesArgs(
            type="FARGATE", max_vcpus=4, subnets=["subnet-1"], security_group_ids=["sg-1"]
        )
        small = batch.ComputeEnvironment(
            "small", compute_environment_name_prefix="pool-", type="MANAGED", compute_resources=resources
        )
        queue = batch.JobQueue("main", state="ENABLED", priority=1, compute_environments=[small.arn])
        return [small.compute_environment_name, queue.compute_environments]

    _, (name, members) = run(stack, program)
    assert name.startswith("pool-") and [arn.rpartition("/")[2] for arn in members] == [name]


def test_each_resource_keeps_its_own_aws_provider_and_hands_it_to_its_children(aws, stack):
    import pulumi_aws

    def program():
        west, eu = (pulumi_aws.Provider(name, region=name) for name in ("us-west-2", "eu-west-1"))
        parent = batch.SchedulingPolicy("parent", pulumi.ResourceOptions(provider=west))
        pulumi_aws.cloudwatch.LogGroup("logs", opts=pulumi.ResourceOptions(parent=parent))
        return batch.SchedulingPolicy("child", pulumi.ResourceOptions(parent=parent, provider=eu)).arn

    seen, _ = run(stack, program)
    assert "batchwright::eu-west-1" in seen["child"].provider and "aws::us-west-2" in seen["logs"].provider


def test_an_args_object_may_be_of_a_subclass_or_awaited(aws, stack):
    class Twice(batch.JobDefinitionRetryStrategyArgs):
        pass

    async def later():
        return Twice(attempts=2)

    def program():
        return batch.JobDefinition(
            "align", type="container", container_properties=container(), retry_strategy=later()
        ).retry_strategy

    assert run(stack, program)[1]["attempts"] == 2


def test_the_provider_gives_an_old_state_the_outputs_that_it_lacks(aws, stack):
    stack.up("ComputeEnvironment", environment())
    del stack.state["ComputeEnvironment"]["outputs"]["physicalName"]
    assert stack.preview("ComputeEnvironment", environment()).outputs["physicalName"] == "spot"
    assert aws.writes_of(lambda: stack.up("ComputeEnvironment", environment())) == []
    step = stack.up("ComputeEnvironment", environment())
    assert (step.op, step.outputs["physicalName"]) == ("same", "spot")


def test_the_schemas_types_have_the_names_of_pulumi_aws(plugin):
    import pulumi_aws

    schema = json.loads(plugin.stub.GetSchema(pb.GetSchemaRequest()).schema)
    names = (token.rpartition(":")[2] for token in schema["types"])
    new = {
        name for name in names if not any(hasattr(m, f"{name}Args") for m in (pulumi_aws, pulumi_aws.batch))
    }
    assert new == {"ComputeEnvironmentCanary", "ComputeEnvironmentTimeouts", "ProviderRetention"}
