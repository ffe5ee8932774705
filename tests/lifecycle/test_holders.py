"""What needs a revision, a queue or a machine: by name or ARN, in a definition or an override."""

import json
from datetime import timedelta

import pytest
from botocore.exceptions import EndpointConnectionError

from batchwright import BatchwrightError
from tests.world import (
    AT_ONCE,
    ENGINE,
    ROLE,
    WEEK,
    definition,
    environment,
    passing,
    queue,
    submit_task,
    wait_then,
)

CHILD = "${{ jobDefinitions.child.arn }}"
KEY = "arn:aws:kms:us-east-1:123456789012:key/theirs"


def stack(image=1, queues=("main",), head=None, child="child", **top):
    definitions = {"align": definition(), child: definition(f"child:v{image}")}
    return {
        "stack": "s",
        "retention": AT_ONCE,
        "computeEnvironments": {"spot": environment()},
        "jobQueues": {name: queue("spot") for name in queues},
        "jobDefinitions": {**definitions, **({"head": head} if head else {})},
        **top,
    }


def their_machine(world, task, name="theirs", **fields):
    document = json.dumps(wait_then(task))
    world.stepfunctions.create_state_machine(name=name, roleArn=ROLE, definition=document, **fields)


def messages(result):
    return " ".join(note.message for note in (*result.pending, *result.kept))


@pytest.mark.parametrize("pin", ["child:1", CHILD])
def test_a_target_does_not_hide_the_definition_that_pins_a_revision(world, pin):
    world.apply(stack(1, head=passing(CHILD=pin)))
    result = world.apply(stack(2, head=passing(CHILD=pin)), targets=["jobDefinitions.child"])
    assert world.active("child") == [1, 2]
    assert "job definition head:1" in messages(result)


def test_a_target_does_not_hide_the_definition_that_names_a_queue(world):
    world.apply(stack(queues=("main", "side"), head=passing(QUEUE="${{ jobQueues.side.arn }}")))
    world.apply(stack(head=passing(QUEUE="${{ jobQueues.main.arn }}")), targets=["jobQueues.side"])
    assert world.queues()["side"]["state"] == "ENABLED"


def test_another_tool_s_definition_holds_too(world):
    world.apply(stack(1))
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(CHILD="child:1"))
    world.apply(stack(2))
    assert world.active("child") == [1, 2]
    assert world.deployment().revisions("child").revisions[1].holders == ("job definition theirs:1",)


@pytest.mark.parametrize(
    "text",
    [
        "side",
        "--queue=side",
        "submit --job-queue side --yes",
        '{"queue": "side"}',
        "main,side",
        "${Q:-side}",
        '{"side": 1}',
        "-qside",
        "batch://side",
        "side@prod",
    ],
)
def test_a_running_head_job_keeps_the_queue_whose_name_it_was_given(world, text):
    world.apply(stack(queues=("main", "side"), head=passing(QUEUE=text)))
    world.submit(600, job_definition="head")
    result = world.apply(stack(queues=("main", "renamed"), head=passing(QUEUE="renamed")))
    assert world.queues()["side"]["state"] == "ENABLED"
    assert "unfinished job work" in messages(result)
    assert "by the word 'side'" in messages(result)
    world.advance(700)
    world.prune()
    assert "side" not in world.queues()


@pytest.mark.parametrize(
    "text", ["side.py", "/data/side", "sidecar", "--side", "arn:aws:sns:us-east-1:1:side"]
)
def test_part_of_another_word_holds_nothing(world, text):
    world.apply(stack(queues=("main", "side"), head=passing(ARGUMENT=text)))
    world.apply(stack(head=passing(ARGUMENT=text)))
    assert "side" not in world.queues()


def test_a_coincidence_can_be_overruled_but_an_arn_cannot(world):
    world.apply(stack(queues=("main", "side", "other")))
    arn = world.queues()["other"]["jobQueueArn"]
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(DISH="side", QUEUE=arn))
    assert "retention.ignoreWords" in messages(world.apply(stack()))
    world.apply(stack(retention={**AT_ONCE, "ignoreWords": ["side", "other"]}))
    assert list(world.queues()) == ["main", "other"]


def test_a_running_head_job_keeps_the_definition_whose_name_it_was_given(world):
    world.apply(stack(head=passing(CHILD="${{ jobDefinitions.child.name }}")))
    world.submit(600, job_definition="head")
    world.apply(stack(child="renamed", head=passing(CHILD="${{ jobDefinitions.renamed.name }}")))
    assert world.active("child") == [1]
    world.advance(700)
    world.prune()
    assert world.active("child") == []


def test_a_name_that_a_machine_passes_to_a_job_holds(world):
    world.apply(stack(queues=("main", "side")))
    task = submit_task("align")
    task["Parameters"]["ContainerOverrides"] = {"Environment": [{"Name": "QUEUE", "Value": "side"}]}
    their_machine(world, task)
    assert "state machine theirs, by the word 'side'" in messages(world.apply(stack()))


@pytest.mark.parametrize(
    "submitted_with",
    [
        {"told": {"CHILD": "child:1"}},
        {"parameters": {"child": "arn:aws:batch:us-east-1:123456789012:job-definition/child:1"}},
        {"containerOverrides": {"command": ["sh", "-c", "sleep 3600; submit child:1"]}},
        {"told": {"CHILD": "child:1"}, "arrayProperties": {"size": 2}},
    ],
)
def test_what_a_job_was_submitted_with_holds_until_it_ends(world, submitted_with):
    world.apply(stack(1))
    world.submit(**submitted_with)
    world.apply(stack(2))
    assert world.active("child") == [1, 2]
    world.advance(4000)
    world.prune()
    assert world.active("child") == [2]


def test_an_old_head_revision_keeps_a_queue_only_while_something_may_start_it(world):
    keep = {"keep": 5, "grace": "0s"}
    world.apply(
        stack(queues=("main", "side"), head=passing(QUEUE="${{ jobQueues.side.arn }}"), retention=keep)
    )
    their_machine(world, submit_task("head:1"))
    world.apply(stack(head=passing(QUEUE="${{ jobQueues.main.arn }}"), retention=keep))
    assert "side" in world.queues()
    world.stepfunctions.delete_state_machine(stateMachineArn=world.machine_arn("theirs"))
    world.prune()
    assert (list(world.queues()), world.active("head")) == (["main"], [1, 2])


def test_things_that_name_each_other_can_still_be_destroyed(world):
    machine = {"roleArn": ROLE, "definition": wait_then(submit_task("${{ jobDefinitions.head.arn }}"))}
    file = stack(head=passing(PIPELINE="nightly", NEXT="align"), stateMachines={"nightly": machine})
    file["jobDefinitions"]["align"] = passing(NEXT="head")
    world.apply(file)
    assert world.deployment().destroy().ok
    assert (world.sandbox.machines, world.active("head"), world.active()) == ({}, [], [])


def test_an_execution_that_begins_during_a_slow_scan_delays_the_sweep(world):
    task = submit_task(None)
    task["Parameters"]["JobDefinition.$"] = task["Parameters"].pop("JobDefinition") or "$.name"
    world.apply(stack(1))
    their_machine(world, task)
    world.apply(stack(2), prune=False)
    started = []

    def crawl(call):
        if call.operation == "ListPipes":
            world.advance(120)
            if "batchwright:retire" not in world.sandbox.revisions["child:1"].tags:
                started.append(world.start("theirs", input='{"name": "child:1"}'))

    world.sandbox.after_call.append(crawl)
    world.prune()
    world.advance(700)
    assert {world.execution_status(execution) for execution in started} == {"SUCCEEDED"}


def test_the_plan_and_status_name_what_still_runs_the_old_revision(world):
    world.apply(stack(1, retention={}))
    request = json.dumps({"JobName": "x", "JobQueue": "main", "JobDefinition": "child:1"})
    world.scheduler.create_schedule(
        Name="nightly",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": ROLE, "Input": request},
    )
    applied = world.apply(stack(2, retention={}))
    assert [w.cause for w in applied.warnings] == [
        "child:1, not the new revision, is still run by schedule nightly"
    ]
    for report in (world.plan(), world.deployment().status()):
        assert [w.cause for w in report.warnings] == [
            "child:1, not child:2, is still run by schedule nightly"
        ]


@pytest.mark.parametrize("pin", [CHILD, "child:${{ jobDefinitions.child.revision }}"])
def test_a_rollback_to_a_dead_pin_is_refused(world, pin):
    world.apply(stack(1, head=passing(CHILD=pin, PROXY="localhost:8080")))
    world.apply(stack(2, head=passing(CHILD=pin, PROXY="localhost:8080")))
    with pytest.raises(BatchwrightError, match=r"head:1 names child:1, which has been deregistered, so"):
        world.deployment().rollback("head", to=1)
    assert world.active("head") == [2]


@pytest.mark.parametrize("attribute", ["arn", "name"])
def test_a_rollback_to_a_queue_that_is_gone_is_refused(world, attribute):
    for name in ("side", "renamed"):
        world.apply(
            stack(queues=("main", name), head=passing(Q="${{ " + f"jobQueues.{name}.{attribute}" + " }}"))
        )
    with pytest.raises(BatchwrightError, match="the job queue side, which is gone"):
        world.deployment().rollback("head", to=1)


def test_a_pin_that_dies_during_the_review_stops_the_rollback(world):
    for image in (1, 2):
        world.apply(stack(image, head=passing(CHILD=CHILD), retention={}))

    def review(plan):
        world.batch.deregister_job_definition(jobDefinition="child:1")
        world.advance(60)
        return True

    with pytest.raises(BatchwrightError, match="child:1"):
        world.deployment().rollback("head", to=1, review=review)
    assert world.active("head") == [1, 2]


def encrypted_stranger(world):
    encryption = {"type": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyId": KEY}
    their_machine(world, submit_task("other"), "payroll", encryptionConfiguration=encryption)


def test_a_machine_that_cannot_be_decrypted_is_named_and_can_be_left_out(world):
    world.apply(stack(1, queues=("main", "side")))
    encrypted_stranger(world)
    world.sandbox.deny_key(KEY, caller=ENGINE)
    result = world.apply(stack(2))
    for text in (str(result.warnings[0]), messages(result)):
        assert all(part in text for part in ("payroll", "kms:Decrypt", "retention.ignoreMachines"))
    assert (world.active("child"), len(world.queues())) == ([1, 2], 2)
    world.apply(stack(2, retention={**AT_ONCE, "ignoreMachines": ["payroll"]}))
    assert (world.active("child"), len(world.queues())) == ([2], 1)


def test_the_stack_s_own_machine_cannot_be_left_out(world):
    machines = {"nightly": {"roleArn": ROLE, "definition": wait_then(submit_task(CHILD))}}
    retention = {**AT_ONCE, "ignoreMachines": ["nightly"]}
    world.apply(stack(1, stateMachines=machines, retention=retention))
    world.start()
    world.apply(stack(2, stateMachines=machines, retention=retention))
    assert world.active("child") == [1, 2]


def test_throttling_by_kms_only_slows_the_scan(world):
    world.apply(stack(1))
    encrypted_stranger(world)
    world.sandbox.throttle_key(KEY, calls=3)
    assert world.apply(stack(2)).warnings == ()
    assert world.active("child") == [2]


@pytest.mark.parametrize(("region", "active"), [("ca-west-1", [2]), ("eu-west-1", [1, 2])])
def test_a_service_that_the_region_lacks_holds_nothing(world, region, active):
    def no_endpoint(call):
        if call.service == "pipes":
            raise EndpointConnectionError(endpoint_url="http://127.0.0.1:9")

    world.sandbox.before_call.append(no_endpoint)
    for image in (1, 2):
        started = world.clock.now()
        assert world.deployment(stack(image), region=region).apply().ok
    revisions = world.sandbox.state(region).revisions
    assert [r.number for r in revisions if (r.name, r.status) == ("child", "ACTIVE")] == active
    assert (world.clock.now() - started < timedelta(seconds=15)) == (region == "ca-west-1")


def test_a_reply_counts_where_the_service_is_not_known_to_be(world):
    assert world.deployment(stack(1), region="ca-west-1").apply().ok
    world.sandbox.client("pipes", region="ca-west-1").create_pipe(
        Name="theirs",
        RoleArn=ROLE,
        Source="arn:aws:sqs:ca-west-1:123456789012:in",
        Target="arn:aws:batch:ca-west-1:123456789012:job-queue/main",
        TargetParameters={"BatchJobParameters": {"JobDefinition": "child:1", "JobName": "x"}},
    )
    assert "pipe theirs" in messages(world.deployment(stack(2), region="ca-west-1").apply())


@pytest.mark.parametrize("key", ["default", "next", "id", "type"])
def test_a_name_in_a_function_s_payload_holds_under_any_key(world, key):
    world.apply(stack(queues=("main", "side")))
    payload = {"FunctionName": "submit", "Payload": {"queues": {key: "side"}}}
    their_machine(
        world, {"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", "Parameters": payload}
    )
    world.apply(stack())
    assert "side" in world.queues()


def test_a_name_and_a_revision_that_are_passed_apart_are_a_pin(world):
    head = passing(CHILD="${{ jobDefinitions.child.name }}", REV="${{ jobDefinitions.child.revision }}")
    world.apply(stack(1, head=head))
    world.submit(600, job_definition="head")
    world.apply(stack(2, head=head))
    assert world.active("child") == [1, 2]
    world.advance(700)
    world.prune()
    assert world.active("child") == [2]


@pytest.mark.parametrize("is_denied", [False, True])
def test_the_input_that_an_execution_passes_on_to_a_job_holds(world, is_denied):
    world.apply(stack(1, queues=("main", "side")))
    task = submit_task("align")
    task["Parameters"]["ContainerOverrides"] = {"Environment": [{"Name": "CHILD", "Value.$": "$.child"}]}
    their_machine(world, task)
    world.start("theirs", input='{"child": "child:1", "queue": "side"}')
    world.sandbox.deny(*["states:DescribeExecution"] * is_denied, caller=ENGINE)
    world.apply(stack(2))
    assert (world.active("child"), len(world.queues())) == ([1, 2], 2)
    world.advance(700)
    world.prune()
    assert (world.active("child"), len(world.queues())) == ([2], 1)


def test_an_execution_that_computes_its_queue_during_the_grace_period_is_waited_for(world):
    world.apply(stack(queues=("main", "side")))
    task = submit_task("align")
    task["Parameters"]["JobQueue.$"] = task["Parameters"].pop("JobQueue") and "$.queue"
    their_machine(world, task)
    world.apply(stack(retention={"grace": "1h"}))
    world.advance(3500)
    execution = world.start("theirs", input='{"queue": "side"}')
    world.advance(200)
    world.prune(wait=timedelta(hours=1))
    assert world.execution_status(execution) == "SUCCEEDED"
    world.advance(WEEK)
    world.prune()
    assert list(world.queues()) == ["main"]


def test_revisions_that_pin_each_other_go_together(world):
    world.apply({"stack": "s", "jobDefinitions": {"a": passing(NEXT="b:1"), "b": passing(NEXT="a:1")}})
    assert world.deployment().destroy().ok
    assert (world.active("a"), world.active("b")) == ([], [])


def test_status_names_another_tool_s_definition_that_pins_the_old_revision(world):
    world.apply(stack(1, retention={}))
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(CHILD="child:1"))
    world.apply(stack(2, retention={}))
    assert "job definition theirs:1" in world.deployment().status().warnings[0].cause
