"""The promises, under Pulumi's own engine. Run by `make test-pulumi`."""

import json
import os
import runpy
import shlex
import signal
from pathlib import Path

import pulumi
import pytest

import batchwright.pulumi as batch
from batchwright.cli.main import main
from batchwright.model.tags import users_own
from tests import world
from tests.plugins.pulumi.driver import SCRIPT, container
from tests.plugins.pulumi.engine import Project, find_program
from tests.plugins.terraform.conftest import account, sandbox, served
from tests.plugins.terraform.workspace import until

__all__ = ["account", "sandbox", "served"]

pytestmark = pytest.mark.pulumi_engine

EXAMPLE = Path(__file__).parents[3] / "examples" / "pulumi"
CHECK = ("preview", "--json", "--show-sames", "--show-replacement-steps")


@pytest.fixture
def project(tmp_path, sandbox, served):
    return Project(tmp_path, sandbox, served)


@pytest.fixture
def check(project, sandbox, capsys):
    """Returns the hazards in what the engine prints for the project's program."""

    def check(*options):
        file = project.directory / "preview.json"
        file.write_text(project.run(*CHECK))
        capsys.readouterr()
        main(["check", str(file), "--output", "json", *options], connection={"session": sandbox.session("c")})
        report = json.loads(capsys.readouterr().out)
        assert report["errors"] == []
        return {(item["rule"], item["address"].rpartition("::")[2]) for item in report["hazards"]}

    return check


def pipeline(image="busybox:1", strategy="BEST_FIT_PROGRESSIVE", role=None, wait="1s"):
    """With `role`, the environment has a service role of that name, which the stand-in makes."""

    def program():
        import pulumi_aws as aws

        made = role and aws.iam.Role("service", name=role, assume_role_policy="{}")
        spot = batch.ComputeEnvironment(
            "spot",
            name="spot",
            type="MANAGED",
            service_role=made and made.arn,
            compute_resources={
                "type": "EC2",
                "allocation_strategy": strategy,
                "max_vcpus": 16,
                "instance_types": ["m6i"],
                "instance_role": "ecsInstanceRole",
                "subnets": ["subnet-1"],
                "security_group_ids": ["sg-1"],
                "launch_template": {"launch_template_name": "worker", "version": "$Latest"},
            },
            timeouts={"update": wait, "delete": wait},
        )
        order = [{"order": 1, "compute_environment": spot.arn}]
        batch.JobQueue(
            "main",
            name="main",
            state="ENABLED",
            priority=1,
            compute_environment_orders=order,
            timeouts={"delete": wait},
        )
        align = batch.JobDefinition(
            "align", name="align", type="container", container_properties=container(image)
        )
        pulumi.export("definition", align.arn)
        pulumi.export("environment", spot.physical_name)

    return program


def test_every_revision_of_the_example_is_born_with_its_tags(project, sandbox):
    project.program = lambda: runpy.run_path(str(EXAMPLE / "__main__.py")) and None
    project.configure(
        subnet="subnet-1",
        securityGroup="sg-1",
        executionRole=world.ROLE,
        aws__region="eu-west-1",
        aws__defaultTags='{"tags": {"env": "dev"}}',
    )
    project.run("preview")
    assert project.writes == [] and "5 to create" in project.printed
    project.up()
    for image in "bc":
        project.up("--config", f"image={image}")
        assert project.writes == ["RegisterJobDefinition"]
    born = [call.params["tags"] for call in sandbox.writes() if call.operation == "RegisterJobDefinition"]
    tags = {"cost-centre": "genomics", "pulumi:Stack": "dev", "env": "dev", "owning_team": "pipelines"}
    assert list(map(users_own, born)) == [tags] * 3
    assert project["project-dev"]["definition"].endswith("eu-west-1:123456789012:job-definition/align:3")

    project.run("refresh", "--yes", "--skip-preview", "--expect-no-changes")
    project.assert_no_changes()
    project.run("destroy", "--yes", "--skip-preview")
    client = sandbox.client("batch", region="eu-west-1")
    assert client.describe_job_definitions(status="ACTIVE")["jobDefinitions"] == []
    assert client.describe_compute_environments()["computeEnvironments"] == []


def test_running_work_survives_a_new_image_and_a_new_template(project, account, sandbox):
    account.publish_template("one")
    project.configure(batchwright__retention='{"keep": 1, "grace": "0s"}')
    project.program = pipeline()
    project.up()
    account.point_machine_at(project["align"]["arn"])
    finish = account.start_execution()

    account.publish_template("two")
    project.program = pipeline("busybox:2")
    project.run("up", "--yes")
    assert "align:1 stays active: 1 running execution" in project.printed
    successor, draining = account.members()
    assert (draining, sandbox.environments[successor].template_version) == ("spot", 2)
    assert project["project-dev"]["environment"] == project["spot"]["physicalName"] == successor
    project.assert_no_changes()

    assert finish() == "SUCCEEDED"
    account.batch.deregister_job_definition(jobDefinition="align:2")  # by hand
    project.up("--refresh")
    assert list(account.environments()) == account.members() == [successor]
    assert account.revisions()[3]["containerProperties"]["image"] == "busybox:2"
    assert sandbox.casualties == []


def test_an_up_that_is_killed_leaves_nothing_behind(project, account, sandbox):
    account.publish_template("one")

    def kill(when):
        with project.start("up", "--yes", "--skip-preview") as process:
            until(when)
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        project.run("cancel", "--yes")  # its lock

    project.program = pipeline()
    kill(account.environments)
    project.up()
    assert (list(account.environments()), list(account.revisions())) == (["spot"], [1])

    job = account.run_job()
    project.program = pipeline(strategy="BEST_FIT", wait="1h")
    kill(lambda: len(account.environments()) == 2)
    project.program = pipeline(strategy="BEST_FIT")
    project.up()
    successor, draining = account.members()
    assert (draining, account.job_status(job)) == ("spot", "RUNNING")
    assert sorted(account.environments()) == ["spot", successor]
    assert project["spot"]["arn"].endswith(successor) and sandbox.casualties == []


def test_a_role_is_not_deleted_from_under_a_job(project, account, sandbox, check):
    account.publish_template("one")
    project.program = pipeline(role="old")
    project.up()
    job = account.run_job()
    project.program = pipeline(role="new", strategy="BEST_FIT")
    assert check() == {("dependency-deleted", "service")}
    for options in ((), ("--refresh",)):
        assert "spot still has 1 running job, and uses a role" in project.up(*options, fails=True)
        assert "role/old" in project.stored and account.members()[1] == "spot"

    sandbox.finish_job(job)
    project.up()
    assert "role/old" not in project.stored and "spot" not in account.environments()

    job = account.run_job()
    project.run("destroy", "--yes", "--skip-preview", fails=True)
    project.run("refresh", "--yes", "--skip-preview")
    assert project["spot"] and project["service"]
    sandbox.finish_job(job)
    project.run("destroy", "--yes", "--skip-preview")
    assert (account.environments(), account.queues(), sandbox.casualties) == ({}, {}, [])


def test_a_secret_is_neither_shown_nor_stored(project, account):
    def with_password(password, memory="512"):
        def program():
            document = json.loads(container(environment=[{"name": "KEY", "value": password}]))
            document["resourceRequirements"][1]["value"] = memory
            text = pulumi.Output.secret(json.dumps(document))
            tags = {"owner": pulumi.Output.secret("hunter-tag")}
            batch.JobDefinition("align", name="align", type="container", container_properties=text, tags=tags)

        return program

    def run(*arguments, **options):
        project.run(*arguments, **options)
        assert "hunter" not in project.printed + project.stored

    project.program = with_password("hunter1")
    run("up", "--yes", "--diff")
    by_hand = world.definition(container={"environment": [{"name": "KEY", "value": "hunter2"}]})
    account.batch.register_job_definition(jobDefinitionName="align", **by_hand)
    run("refresh", "--yes", "--diff")
    project.program = with_password("hunter3")
    run("up", "--yes", "--diff")
    assert account.revisions()[3]["containerProperties"]["environment"][0]["value"] == "hunter3"
    project.program = with_password("hunter3", memory="hunter4")
    run("preview", "--diff", fails=True)


def test_an_import_writes_nothing(project, account):
    account.batch.register_job_definition(jobDefinitionName="align", **world.definition())
    account.batch.create_scheduling_policy(name="fair")
    # The command starts a language host, and YAML's is the one at hand.
    (project.directory / "Pulumi.yaml").write_text("name: project\nruntime: yaml\n")
    project.configure(batchwright__region="us-east-1")
    project.run("import", "batchwright:index:SchedulingPolicy", "fair", "fair", "--yes")
    assert project.writes == [] and "name: fair" in project.printed

    def program():
        batch.SchedulingPolicy("fair", name="fair", opts=pulumi.ResourceOptions(protect=True))
        options = pulumi.ResourceOptions(import_="align")
        batch.JobDefinition(
            "align", options, name="align", type="container", container_properties=container()
        )
        pulumi.export("read", batch.JobDefinition.get("other", "align").revision)

    project.program = program
    project.run("up", "--yes")
    assert (project.writes, project["project-dev"]) == ([], {"read": 1})
    project.assert_no_changes()


def written_for_pulumi_aws(batch, image="busybox:1", vcpus=16, opts=None):
    environment = batch.ComputeEnvironment(
        "spot",
        batch.ComputeEnvironmentArgs(
            name="spot",
            type="MANAGED",
            compute_resources=batch.ComputeEnvironmentComputeResourcesArgs(
                type="FARGATE", max_vcpus=vcpus, subnets=["subnet-1"], security_group_ids=["sg-1"]
            ),
        ),
        opts,
    )
    order = batch.JobQueueComputeEnvironmentOrderArgs(order=1, compute_environment=environment.arn)
    batch.JobQueue(
        "main", name="main", state="ENABLED", priority=1, compute_environment_orders=[order], opts=opts
    )
    return batch.JobDefinition(
        "align",
        name="align",
        type="container",
        container_properties=container(image),
        retry_strategy=batch.JobDefinitionRetryStrategyArgsDict(attempts=2),
        opts=opts,
    )


def test_check_reads_what_the_engine_prints_for_pulumi_aws(project, check):
    import pulumi_aws as aws

    def with_a_machine(**changes):
        def program():
            align = written_for_pulumi_aws(aws.batch, **changes)
            for name, pin in (("by-arn", align.arn), ("by-id", align.id)):
                text = pin.apply(lambda pin: json.dumps(world.wait_then(world.submit_task(pin))))
                aws.sfn.StateMachine(name, name=name, role_arn=world.ROLE, definition=text)

        return program

    project.program = with_a_machine()
    assert check("--offline") == set()
    project.up()
    assert check("--offline") == set()
    project.program = with_a_machine(image="busybox:2", vcpus=32)
    assert check("--offline") == {
        ("revision-deregistered", "align"),
        ("stale-revision", "by-id"),
        ("environment-under-queue", "spot"),
    }


def test_that_program_works_with_only_the_import_changed_and_its_own_provider(project, sandbox):
    import pulumi_aws as aws

    def with_a_provider(**settings):
        def program():
            tags = aws.ProviderDefaultTagsArgs(tags={"team": "data"})
            provider = aws.Provider("eu", region="eu-west-1", default_tags=tags, **settings)
            written_for_pulumi_aws(batch, opts=pulumi.ResourceOptions(provider=provider))

        return program

    project.configure(aws__region="us-west-2", aws__profile="not-for-explicit-providers")
    for name, value in {"access_key": "testing", "shared_config_files": ["other"]}.items():
        project.program = with_a_provider(**{name: value})
        project.run("preview", fails=True)
        assert f"because it sets {name}" in project.printed

    def with_a_role():
        role = aws.ProviderAssumeRoleArgs(role_arn=world.ROLE, external_id=pulumi.Output.secret("hunter2"))
        with_a_provider(assume_roles=[role])()

    project.program = with_a_role
    project.environment["STAND_IN_ACCOUNT"] = "999999999999"
    project.up(fails=True)
    assert "Use credentials for 999999999999" in project.printed
    assert {call.operation for call in sandbox.writes()} <= {"AssumeRole"}

    del project.environment["STAND_IN_ACCOUNT"]
    project.run("up", "--yes")
    (queue,) = sandbox.client("batch", region="eu-west-1").describe_job_queues()["jobQueues"]
    assert users_own(queue["tags"]) == {"team": "data"} and "hunter2" not in project.stored
    assert any(call.operation == "AssumeRole" for call in sandbox.calls)
    project.run("preview", "--expect-no-changes")


YAML = """
name: project
runtime: yaml
config:
  image: {type: string, default: "busybox:1"}
resources:
  small:
    type: batchwright:ComputeEnvironment
    properties:
      type: MANAGED
      computeResources: {type: FARGATE, maxVcpus: 16, subnets: [subnet-1], securityGroupIds: [sg-1]}
  main:
    type: batchwright:JobQueue
    properties:
      name: main
      state: ENABLED
      priority: 1
      computeEnvironmentOrders: [{order: 1, computeEnvironment: "${small.arn}"}]
  align:
    type: batchwright:JobDefinition
    properties:
      name: align
      type: container
      containerProperties:
        fn::toJSON: {image: "${image}", vcpus: 1, memory: 512}
outputs:
  revision: ${align.revision}
  environment: ${small.physicalName}
"""


def test_a_yaml_program_is_typed_by_the_served_schema(tmp_path, sandbox, served, account):
    find_program("pulumi-language-yaml")
    project = Project(tmp_path, sandbox, served, YAML)
    project.configure(batchwright__region="us-east-1")
    project.up()
    project.up("--config", "image=busybox:2")
    assert project["project-dev"] == {"revision": 2, "environment": account.members()[0]}

    (tmp_path / "Pulumi.yaml").write_text(YAML.replace("maxVcpus", "maxCpus"))
    project.run("preview", fails=True)
    assert "Existing properties are: maxVcpus" in project.printed


def test_the_move_from_pulumi_aws_and_the_handover_are_as_the_manual_says(project, account, capsys):
    import pulumi_aws as aws

    def align(module, **options):
        def program():
            opts = pulumi.ResourceOptions(**options)
            module.JobDefinition(
                "align", opts, name="align", type="container", container_properties=container()
            )

        return program

    account.batch.register_job_definition(
        jobDefinitionName="align", type="container", containerProperties=json.loads(container())
    )
    project.program = align(aws.batch, retain_on_delete=True)
    project.up()
    stored = project.stored
    (project.directory / "export.json").write_text(project.run("stack", "export", "--show-secrets"))
    main(
        [
            "import",
            "--stack",
            "s",
            "--from-pulumi",
            str(project.directory / "export.json"),
            "--offline",
            "--output",
            "json",
        ]
    )
    (command,) = [
        line for line in json.loads(capsys.readouterr().out)["handover"].splitlines() if line[0] != "#"
    ]
    project.run(*shlex.split(command)[1:])
    assert "aws:batch" in stored and project["align"] is None

    project.up()
    project.program = align(batch, import_="align")
    assert "[retain]" in project.up() and project.writes == []
    project.program = align(batch)
    project.assert_no_changes()
    project.configure(batchwright__defaultTags='{"team": "data"}')  # its first change makes it ours
    project.up()
    project.up("--replace", "**::align")
    assert list(account.revisions()) == [1]


def test_the_provider_is_found_by_its_path_and_follows_autonaming(tmp_path, sandbox, served, account):
    plugins = {"providers": [{"name": "batchwright", "path": str(SCRIPT.parent)}]}
    project = Project(
        tmp_path, sandbox, served, json.dumps({"name": "project", "runtime": "python", "plugins": plugins})
    )
    project.environment["PATH"] = os.defpath
    project.run("config", "set", "--path", "pulumi:autonaming.mode", "verbatim")
    project.program = lambda: (
        batch.JobDefinition("align", type="container", container_properties=container()) and None
    )
    project.up()
    assert list(account.revisions()) == [1]
