"""The provider's calls one by one, against the real engine."""

import copy
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from batchwright.aws.client import Aws
from batchwright.cli.main import main as cli
from batchwright.model import masking
from batchwright.model.tags import SENSITIVE, users_own
from batchwright.model.values import UNKNOWN
from batchwright.plugins import connections
from batchwright.sandbox import AwsError, ManualClock, Sandbox, Switches
from tests import world
from tests.plugins.terraform.driver import Provider, Refusal, definition, environment, queue
from tests.plugins.terraform.workspace import CALLER

POD = {
    "host_network": False,
    "containers": [
        {
            "image": "busybox:1",
            "command": ["true"],
            "env": [{"name": "A", "value": "1"}],
            "resources": [{"limits": {"cpu": "1", "memory": "512Mi"}}],
            "security_context": [{"run_as_user": 0, "read_only_root_file_system": True}],
            "volume_mounts": [{"name": "scratch", "mount_path": "/scratch"}],
        }
    ],
    "image_pull_secret": [{"name": "registry"}],
    "metadata": [{"labels": {"team_name": "data"}}],
    "volumes": [{"name": "scratch", "empty_dir": [{"size_limit": "1Gi"}]}],
}
RETRY = [{"attempts": 2, "evaluate_on_exit": [{"action": "retry", "on_exit_code": "137"}]}]
TEMPLATE = [{"launch_template_name": "worker"}]
LIMIT = {"action": "CANCEL", "max_time_seconds": 600, "state": "RUNNABLE"}
SHARES = [{"share_identifier": "A", "weight_factor": 0.1}]
CONTAINER = json.loads(definition()["container_properties"])
TASKS = {"taskProperties": [{"containers": [CONTAINER]}]}
NODES = {"numNodes": 2, "mainNode": 0, "nodeRangeProperties": [{"targetNodes": "0:", "container": CONTAINER}]}
CLUSTER = {
    "eks_cluster_arn": "arn:aws:eks:us-east-1:123456789012:cluster/lab",
    "kubernetes_namespace": "jobs",
}
FARGATE = {"type": "FARGATE", "allocation_strategy": None, "instance_type": [], "instance_role": None}
FULL = {
    "ecs": ("job_definition", definition(container_properties=None, ecs_properties=json.dumps(TASKS))),
    "nodes": (
        "job_definition",
        definition(type="multinode", container_properties=None, node_properties=json.dumps(NODES)),
    ),
    "unmanaged": ("compute_environment", {"name": "own", "type": "UNMANAGED", "service_role": "BatchRole"}),
    "fargate": (
        "compute_environment",
        environment({**FARGATE, "min_vcpus": 0}, name="fargate", state="DISABLED"),
    ),
    "cluster": ("compute_environment", environment(name="cluster", eks_configuration=[CLUSTER])),
    "empty policy": ("scheduling_policy", {"name": "fair", "fair_share_policy": [{}], "tags": {}}),
    "container": ("job_definition", definition(retry_strategy=RETRY, parameters={"a": "b"}, tags={"c": "d"})),
    "eks": (
        "job_definition",
        definition(container_properties=None, eks_properties=[{"pod_properties": [POD]}]),
    ),
    "environment": (
        "compute_environment",
        environment(
            {
                "launch_template": TEMPLATE,
                "ec2_configuration": [{"image_type": "ECS_AL2023"}],
                "tags": {"a": "b"},
            },
            name="other",
            type="managed",
            update_policy=[{"terminate_jobs_on_update": True}],
        ),
    ),
    "queue": (
        "job_queue",
        queue(
            "spot",
            job_state_time_limit_action=[{**LIMIT, "reason": "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY"}],
            timeouts={"create": "1m"},
        ),
    ),
    "policy": ("scheduling_policy", {"name": "fair", "fair_share_policy": [{"share_distribution": SHARES}]}),
}


@pytest.fixture
def sandbox(monkeypatch):
    sandbox = Sandbox(ManualClock(), Switches(detach_kills_jobs=True))

    def connect(region=None, session=None, **options):
        options.pop("profile", None)
        return Aws(region=region, session=sandbox.session(CALLER, region), clock=sandbox.clock, **options)

    monkeypatch.setattr(connections, "Aws", connect)
    return sandbox


@pytest.fixture
def provider(sandbox):
    return Provider()


@pytest.fixture
def writes_of(sandbox):
    def writes_of(action, *arguments):
        before = len(sandbox.writes(CALLER))
        action(*arguments)
        return [call.operation for call in sandbox.writes(CALLER)[before:]]

    return writes_of


def with_each_unknown(value):
    """Every copy of the value in which one part, at any depth, is unknown."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in (UNKNOWN, *with_each_unknown(value[key])):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


@pytest.mark.parametrize(("type_name", "config"), FULL.values(), ids=FULL)
def test_every_kind_converges_and_plans_with_any_part_unknown(
    provider, account, writes_of, type_name, config
):
    account.publish_template("one")
    provider.resource("compute_environment", environment())
    variants = [*with_each_unknown(config), {**config, "region": UNKNOWN}]
    resource = provider.resource(type_name)
    assert all(resource.plan(variant)["arn"] == UNKNOWN for variant in variants)

    resource.apply(config)
    stored = resource.state
    assert (resource.changes(config), resource.state) == (set(), stored)
    assert writes_of(lambda: [resource.plan(variant) for variant in variants]) == []

    imported = provider.resource(type_name).import_(resource["arn"])
    assert writes_of(imported.apply, config) == []
    assert (imported.changes(config), imported["arn"]) == (set(), resource["arn"])


def test_a_respelling_is_no_change(provider):
    align = provider.resource("job_definition", definition())
    container = {**json.loads(definition()["container_properties"]), "environment": [], "volumes": None}
    assert align.changes(definition(container_properties=json.dumps(container, indent=1))) == set()
    assert align.changes(definition(propagate_tags=False, timeout=[{}])) == {"propagate_tags", "timeout"}
    assert align.changes(definition(tags={"a": "b"})) == {"tags", "tags_all"}
    assert align.changes(definition("busybox:2")) == {"container_properties", "arn", "revision"}


def test_desired_vcpus_and_update_policy_never_make_a_change(provider, sandbox):
    def config(number):
        return environment(
            {"desired_vcpus": number}, update_policy=[{"job_execution_timeout_minutes": number}]
        )

    spot = provider.resource("compute_environment", config(1))
    sandbox.move_desired_vcpus("spot", 8)
    assert spot.changes(config(2)) == set()
    assert spot["compute_resources"][0]["desired_vcpus"] == 1


@pytest.mark.parametrize("version", [None, "$Default"])
def test_a_new_default_template_version_is_rolled_out(provider, account, sandbox, version):
    account.publish_template("one")
    config = environment({"launch_template": [{**TEMPLATE[0], "version": version}]})
    spot = provider.resource("compute_environment", config)
    account.publish_template("two")
    assert spot.changes(config) == set()

    account.ec2.modify_launch_template(LaunchTemplateName="worker", DefaultVersion="2")
    spot.apply(config)
    assert sandbox.environments["spot"].template_version == 2
    assert spot["compute_resources"][0]["launch_template"][0]["version"] == (version or "2")
    assert spot.changes(config) == set()


def test_ignoring_all_changes_keeps_what_terraform_leaves_out(provider, account):
    account.publish_template("one")
    account.publish_template("two")
    pinned = {"launch_template": [{**TEMPLATE[0], "version": "2"}]}
    spot = provider.resource(
        "compute_environment", environment(pinned, service_role=world.CUSTOM_SERVICE_ROLE)
    )
    assert spot.changes(environment({"launch_template": TEMPLATE}, name=None)) == set()


def test_a_refresh_shows_only_the_real_drift(provider, account):
    provider.configure(default_tags=[{"tags": {"project": "genomes"}}])
    spot = provider.resource("compute_environment", environment(type="managed", tags={"team": "data"}))
    before = spot.state
    account.batch.update_compute_environment(computeEnvironment="spot", computeResources={"maxvCpus": 4})
    account.batch.tag_resource(resourceArn=spot["arn"], tags={"owner": "me"})
    account.sandbox.advance(5)
    provider.configure(default_tags=[{"tags": {"project": "proteins"}}])
    assert spot.refresh() == {
        **before,
        "compute_resources": [{**before["compute_resources"][0], "max_vcpus": 4}],
        "tags": {"team": "data", "owner": "me"},
        "tags_all": {"team": "data", "owner": "me", "project": "genomes"},
    }


def test_retention_follows_the_settings_and_never_makes_a_plan(provider, account, sandbox, writes_of):
    provider.configure(retention=[{"keep": "1", "grace": "1h"}])
    align = provider.resource("job_definition", definition())
    align.apply(definition("busybox:2"))
    sandbox.advance(7200)
    assert align.changes(definition("busybox:2")) == set()
    align.apply(definition("busybox:3"))
    assert list(account.revisions()) == [2, 3]

    provider.configure(retention=[{"keep": "2", "grace": "0s"}])
    assert align.changes(definition("busybox:3")) == {"tags_all"}  # `prune` reads it from the revision
    for number in (4, 5, 6):
        align.apply(definition(f"busybox:{number}", deregister_on_new_revision=False))
    assert list(account.revisions()) == [2, 3, 4, 5, 6]


def test_two_environments_of_a_queue_are_replaced_at_once_under_a_job(provider, account, sandbox):
    provider.configure(when_busy="leave")  # the queue has room for only one of the two successors
    names = ("spot", "steady")
    pools = [provider.resource("compute_environment", environment(name=name)) for name in names]
    main = provider.resource("job_queue", queue(*names))
    provider.resource("job_definition", definition())
    job, together = account.run_job(), threading.Barrier(2)

    def replace(pool):
        together.wait()
        pool.apply(
            environment({"allocation_strategy": "BEST_FIT"}, name=pool["name"], timeouts={"update": "1s"})
        )

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(replace, pools))
    assert account.job_status(job) == "RUNNING"
    sandbox.finish_job(job)
    for pool in (*pools, *pools):
        pool.apply(environment({"allocation_strategy": "BEST_FIT"}, name=pool["name"]))
    assert account.members() == [pool["arn"].rpartition("/")[2] for pool in pools]
    assert set(account.environments()) == set(account.members())
    assert (main.changes(queue(*names)), sandbox.casualties) == (set(), [])


@pytest.mark.parametrize(("timeouts", "has_gone"), [(None, True), ({"update": "1s"}, False)])
def test_the_providers_wait_counts_unless_the_resource_has_its_own(provider, account, timeouts, has_gone):
    provider.configure(wait="2h")
    spot = provider.resource("compute_environment", environment())
    provider.resource("job_queue", queue("spot"))
    provider.resource("job_definition", definition())
    account.run_job()  # for an hour
    spot.apply(environment({"allocation_strategy": "BEST_FIT"}, timeouts=timeouts))
    assert ("spot" not in account.environments()) == has_gone


def test_a_wait_that_is_no_duration_is_refused(provider):
    with pytest.raises(Refusal, match="wait is not a duration"):
        provider.configure(wait="soon")


def test_with_leave_deleting_a_busy_queue_warns_and_kills_nothing(provider, account, sandbox):
    provider.configure(when_busy="leave")
    spot = provider.resource("compute_environment", environment())
    main = provider.resource("job_queue", queue("spot"))
    align = provider.resource("job_definition", definition())
    job = account.run_job()
    main.plan(None)
    assert "main stays for now: 1 unfinished job" in provider.warnings[-1]
    for resource in (main, spot, align):
        resource.apply(None)
        assert resource.state is None
    assert (account.job_status(job), sandbox.casualties) == ("RUNNING", [])


def test_a_failed_replacement_keeps_the_old_environment_and_the_old_state(provider, account, sandbox):
    spot = provider.resource("compute_environment", environment())
    provider.resource("job_queue", queue("spot"))
    sandbox.invalidate_next_environment()
    with pytest.raises(Refusal, match="spot stays in service"):
        spot.apply(environment({"allocation_strategy": "BEST_FIT"}))
    assert list(account.environments()) == account.members() == ["spot"]
    assert spot.changes(environment()) == set()


def test_a_create_that_fails_after_its_write_still_returns_the_state(provider, sandbox):
    sandbox.invalidate_next_environment()

    def refuse_deletes(call):
        if call.operation in ("UpdateComputeEnvironment", "DeleteComputeEnvironment"):
            raise AwsError("AccessDeniedException", "no", 403)

    sandbox.before_call.append(refuse_deletes)
    with pytest.raises(Refusal, match="INVALID"):
        provider.resource("compute_environment", environment())
    assert b"compute-environment/spot" in provider.response.new_state.msgpack


def test_a_namesake_is_refused_unless_it_is_this_stacks(provider, account, writes_of):
    account.batch.register_job_definition(jobDefinitionName="theirs", **world.definition())
    with pytest.raises(Refusal, match="Import it"):
        provider.resource("job_definition", definition(name="theirs"))

    provider.resource("job_definition", definition())
    with pytest.raises(Refusal, match="belongs to the stack provider:terraform"):
        Provider(stack="other").resource("job_definition", definition())
    Provider(stack="other").resource("job_definition", definition(name="labelled"))
    lost_state = Provider(stack="other")
    assert writes_of(lost_state.resource, "job_definition", definition(name="labelled")) == ["TagResource"]


def test_regions(provider, sandbox):
    here = provider.resource("job_definition", definition())
    there = provider.resource("job_definition", definition(region="eu-west-1"))
    assert (here["region"], there["arn"].split(":")[3]) == ("us-east-1", "eu-west-1")
    assert [call.region for call in sandbox.writes(CALLER)] == ["us-east-1", "eu-west-1"]
    assert there.changes(definition()) == set()

    provider.configure(region="eu-west-2")
    here.plan(definition())
    assert here.planning.requires_replace[0].steps[0].attribute_name == "region"


@pytest.mark.parametrize(
    ("names", "replaced"),
    [({"name_prefix": "pool-"}, False), ({"name_prefix": "other-"}, True), ({"name": "pool"}, True)],
)
def test_only_another_name_is_a_replacement_in_terraforms_eyes(provider, names, replaced):
    pool = provider.resource("compute_environment", environment(name=None, name_prefix="pool-"))
    planned = pool.plan(environment({"allocation_strategy": "BEST_FIT"}, **{"name": None, **names}))
    assert (bool(pool.planning.requires_replace), planned["arn"]) == (replaced, UNKNOWN)
    assert (planned["name"] == pool["name"]) != replaced


def test_unknown_settings_plan_without_asking_aws(provider, sandbox):
    align = provider.resource("job_definition", definition())
    provider.configure(profile=UNKNOWN)
    calls = len(sandbox.calls)
    assert {"arn", "revision"} <= align.changes(definition())
    assert not align.planning.requires_replace and len(sandbox.calls) == calls


def test_moving_version_5_state_writes_nothing(provider, account, writes_of):
    arn = account.batch.create_compute_environment(
        computeEnvironmentName="spot", **world.environment(resources={"maxvCpus": 16})
    )["computeEnvironmentArn"]
    account.sandbox.advance(5)
    queue_arn = account.batch.create_job_queue(jobQueueName="main", **world.queue(arn))["jobQueueArn"]
    account.sandbox.advance(5)
    unset = {"bid_percentage": 0, "image_id": "", "min_vcpus": 0, "desired_vcpus": 8, "launch_template": []}
    stored = environment(unset, id="spot", arn=arn, state="ENABLED", compute_environment_name="spot", tags={})
    del stored["name"]
    spot = provider.resource("compute_environment").move(stored, source="aws")
    assert spot.changes(environment({"min_vcpus": 0, "desired_vcpus": 0})) == set()

    main = provider.resource("job_queue").move(queue(id=queue_arn, arn=queue_arn, compute_environments=[arn]))
    assert writes_of(main.apply, queue(arn)) == []
    with pytest.raises(Refusal, match="Only an aws_batch_job_queue"):
        main.move(stored, "aws_batch_compute_environment")

    ours = spot.state
    assert spot.move(ours, source="example.test/a/batchwright").state == ours


def test_the_zeros_that_the_aws_provider_sent_make_no_revision(provider, account, writes_of):
    container = {"image": "busybox:1", "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}
    zeros = {"securityContext": {"privileged": False, "runAsUser": 0, "runAsGroup": 7}}
    pod = {"containers": [{**container, **zeros}], "shareProcessNamespace": False}
    pod["volumes"] = [{"name": "tmp", "emptyDir": {"medium": "", "sizeLimit": "1Gi"}}]
    made = account.batch.register_job_definition(
        jobDefinitionName="align", type="container", eksProperties={"podProperties": pod}, tags={"a": "b"}
    )["jobDefinitionArn"]
    block = {**container, "resources": [container["resources"]], "security_context": [{"run_as_group": 7}]}
    volume = {"name": "tmp", "empty_dir": [{"size_limit": "1Gi"}]}
    config = definition(
        container_properties=None,
        eks_properties=[{"pod_properties": [{"containers": [block], "volumes": [volume]}]}],
        tags={"a": "b"},
    )
    align = provider.resource("job_definition").move({**config, "id": made, "arn": made, "revision": 1})
    assert (writes_of(align.apply, config), align["id"]) == ([], "align")
    assert users_own(account.revisions()[1]["tags"]) == align["tags_all"]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (definition(container_properties='{"image": hunter2}'), "JSON"),
        (
            definition(container_properties='{"image": "a", "memory": "hunter2"}'),
            "memory must be a whole number",
        ),
        (definition(container_properties='{"imagee": "hunter2"}'), "unknown key 'imagee'"),
        (definition("hunter2 x"), "white space"),
        (definition(retry_strategy=[{"attempts": 424242}]), "attempts"),
        (definition(tags={"aws:x": "hunter2"}), "reserved prefix"),
        (definition(name="a b"), "not a valid job definition name"),
        (definition(name=""), "name is empty"),
        (environment(name_prefix="pool-"), "Both name and name_prefix"),
        (environment(timeouts={"update": "hunter2"}), "not a duration"),
    ],
)
def test_bad_input_is_refused_without_a_call_and_without_its_value(provider, sandbox, config, said):
    with pytest.raises(Refusal, match=said) as refusal:
        provider.resource(
            "compute_environment" if "compute_resources" in config else "job_definition", config
        )
    assert "hunter2" not in str(refusal.value) and "424242" not in str(refusal.value)
    assert provider.response.diagnostics[0].attribute.steps and sandbox.calls == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"retention": [{"keep": "0"}]}, "whole number from 1"),
        ({"retention": [{"grace": "soon"}]}, "a number and a unit"),
        ({"retention": [{"scan": ["everything"]}]}, "stateMachines"),
        ({"stack": "a b"}, "stack label"),
        ({"assume_role": [{"role_arn": world.ROLE, "duration": "long"}]}, "not a duration"),
    ],
)
def test_bad_settings_are_refused(settings, said):
    with pytest.raises(Refusal, match=said):
        Provider(**settings)


def test_an_import_leaves_out_what_an_apply_filled_from_a_secret(provider, account):
    held = world.passing(DB="hunter2")
    tag = masking.sensitive_tag(held, ["hunter2"])
    account.batch.register_job_definition(jobDefinitionName="align", tags={SENSITIVE: tag}, **held)
    imported = provider.resource("job_definition").import_("align")
    assert "hunter2" not in repr([imported.state, imported.refresh()])
    imported.apply(definition(container_properties=json.dumps(held["containerProperties"])))
    assert imported["revision"] == 1
    assert imported.refresh()["container_properties"]


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_revision_that_is_left_when_ours_is_deregistered_is_not_claimed(provider, account, is_imported):
    if is_imported:
        for image in ("theirs", "busybox:1"):
            account.batch.register_job_definition(jobDefinitionName="align", **world.definition(image))
        align = provider.resource("job_definition").import_("align")
    else:
        align = provider.resource("job_definition", definition())
        account.batch.register_job_definition(jobDefinitionName="align", **world.definition("theirs"))
    account.batch.deregister_job_definition(jobDefinition=align["arn"])
    stale, theirs = (align.state, align.private), account.revisions()

    assert align.refresh() is None
    with pytest.raises(Refusal, match="Import it"):
        provider.resource("job_definition", definition("busybox:2"))
    align.state, align.private = stale  # a destroy that does not refresh
    align.apply(None)
    with pytest.raises(Refusal, match="Import it"):  # as after a taint
        provider.resource("job_definition", definition("busybox:2"))
    assert account.revisions() == theirs


def test_a_definition_whose_tags_were_stripped_is_still_ours(provider, account):
    align = provider.resource("job_definition", definition())
    account.batch.untag_resource(resourceArn=align["arn"], tagKeys=list(account.revisions()[1]["tags"]))
    align.apply(definition("busybox:2"))
    assert align["revision"] == 2


def test_a_strategy_that_the_aws_provider_sent_in_lower_case_is_no_change(provider, account, writes_of):
    config = environment({"allocation_strategy": "best_fit_progressive", "max_vcpus": 64})
    given = world.environment(strategy="best_fit_progressive")
    account.batch.create_compute_environment(computeEnvironmentName="spot", **given)
    account.sandbox.advance(5)
    spot = provider.resource("compute_environment").import_("spot")
    assert writes_of(spot.apply, config) == []


def test_importing_what_does_not_exist_says_so(provider):
    with pytest.raises(Refusal, match="There is no job queue main in eu-west-1"):
        provider.resource("job_queue").import_("main@eu-west-1")


def test_a_rollout_warns_of_a_busy_queue_that_the_aws_provider_may_manage(provider, account):
    spot = provider.resource("compute_environment", environment())
    provider.resource("job_definition", definition())
    account.batch.create_job_queue(jobQueueName="main", **world.queue("spot"))
    account.sandbox.advance(5)
    account.run_job()
    spot.apply(environment({"allocation_strategy": "BEST_FIT"}))
    assert any("its next update detaches spot" in text for text in provider.warnings)
    assert account.members() == [spot["arn"].rpartition("/")[2], "spot"]


def test_prune_without_a_file_finishes_a_drain_and_a_deletion(sandbox, account, tmp_path, monkeypatch):
    provider = Provider(stack="lab")
    spot = provider.resource("compute_environment", environment())
    provider.resource("job_queue", queue("spot"))
    side = provider.resource("job_queue", queue("spot", name="side"))
    provider.resource("job_definition", definition())
    job, changed = account.run_job("side"), environment({"allocation_strategy": "BEST_FIT"})
    spot.apply(changed)
    side.apply(None)
    assert (len(account.environments()), sorted(account.queues())) == (2, ["main", "side"])

    sandbox.finish_job(job)
    assert "status" in spot.changes(changed)
    monkeypatch.chdir(tmp_path)
    sandbox.advance(8 * world.DAY)  # until then, its last job holds the queue
    assert cli(["prune", "--yes"], connection={"session": sandbox.session(), "clock": sandbox.clock}) == 0
    assert (list(account.environments()), list(account.queues())) == (account.members(), ["main"])
    assert (spot.changes(changed), sandbox.casualties) == (set(), [])


def test_a_warning_hides_a_value_that_a_status_reason_repeats(provider, sandbox):
    config = environment({"placement_group": "hunter2"})
    spot = provider.resource("compute_environment", config)
    sandbox.invalidate_environment("spot", "CLIENT_ERROR - No group is named hunter2")
    spot.plan(config)
    assert "No group is named (hidden)" in str(provider.warnings)
    assert "hunter2" not in str(provider.warnings)


@pytest.mark.parametrize(("code", "status"), [("ClientException", 400), ("AccessDeniedException", 403)])
def test_a_warning_hides_a_value_that_a_refusal_repeats(provider, sandbox, code, status):
    spot = provider.resource("compute_environment", environment(tags={"key": "hunter2"}))
    provider.resource("job_queue", queue("spot"))

    def refuse(call):
        if call.operation == "ListJobs":
            raise AwsError(code, "Not with hunter2", status)

    sandbox.before_call.append(refuse)
    spot.plan(environment({"instance_type": ["c6i"]}, tags={"key": "hunter2"}))
    assert "Not with (hidden)" in str(provider.warnings)
    assert "hunter2" not in str(provider.warnings)


def test_bad_credentials_name_the_setting_and_no_flag(provider, sandbox):
    def refuse(call):
        raise AwsError("ExpiredToken", "It has expired", 403)

    sandbox.before_call.append(refuse)
    with pytest.raises(Refusal, match="Sign in again, set the provider's `profile`, or set AWS_ACCESS"):
        provider.resource("job_definition", definition())
