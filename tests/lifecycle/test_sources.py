"""Every source of holders is read alike: a form that holds in one holds in all."""

import json

import pytest
from botocore.exceptions import EndpointConnectionError

from tests.lifecycle.test_holders import KEY, messages, stack, their_machine
from tests.world import (
    AT_ONCE,
    ENGINE,
    ROLE,
    definition,
    environment,
    passing,
    queue,
    submit_task,
    subscriber,
    wait_then,
)

BATCH = "arn:aws:batch:us-east-1:123456789012"
SUBMIT = "arn:aws:scheduler:::aws-sdk:batch:submitJob"


def request(variables):
    pairs = [{"Name": name, "Value": value} for name, value in variables.items()]
    job = {"JobName": "head", "JobQueue": "main", "JobDefinition": "align"}
    return {**job, "ContainerOverrides": {"Environment": pairs}}


def a_job(world, variables):
    world.submit(told=variables)


def a_definition(world, variables):
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(**variables))


def a_machine(world, variables):
    their_machine(world, submit_task("align", Parameters=request(variables)))


def a_machine_s_parameters(world, variables):
    task = submit_task("align")
    task["Parameters"]["Parameters"] = {k: int(v) if v.isdecimal() else v for k, v in variables.items()}
    their_machine(world, task)


def an_execution_s_input(world, variables):
    task = submit_task("align")
    task["Parameters"]["Parameters.$"] = "$"
    their_machine(world, task)
    world.start("theirs", input=json.dumps(variables))


def a_schedule(world, variables):
    world.scheduler.create_schedule(
        Name="theirs",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": SUBMIT, "RoleArn": ROLE, "Input": json.dumps(request(variables))},
    )


def a_rule(world, variables):
    events = world.sandbox.client("events")
    events.put_rule(Name="theirs", ScheduleExpression="rate(1 day)")
    function = "arn:aws:lambda:us-east-1:123456789012:function:theirs"
    events.put_targets(Rule="theirs", Targets=[{"Id": "1", "Arn": function, "Input": json.dumps(variables)}])


def a_pipe(world, variables):
    job = {"JobDefinition": "align", "JobName": "head", "Parameters": variables}
    world.pipes.create_pipe(
        Name="theirs",
        RoleArn=ROLE,
        Source="arn:aws:sqs:us-east-1:123456789012:in",
        Target=f"{BATCH}:job-queue/main",
        TargetParameters={"BatchJobParameters": job},
    )


def a_subscriber(world, variables):
    world.eventbridgev2.create_subscriber(**subscriber("theirs", request(variables)))


def a_function(world, variables):
    world.create_function(**variables)


def a_queue_s_tags(world, variables):
    world.batch.create_job_queue(jobQueueName="theirs", **queue("spot"), tags=variables)


SOURCES = [
    *(a_job, a_definition, a_machine, a_machine_s_parameters, an_execution_s_input, a_schedule),
    *(a_rule, a_pipe, a_subscriber, a_function, a_queue_s_tags),
]
# Each form names a definition and a queue of its own, so that one deploy tries them all.
FORMS = {
    "arn": {"A": f"{BATCH}:job-definition/arn:1", "A_QUEUE": f"{BATCH}:job-queue/arn-queue"},
    "pin": {"B": "pin:1", "DefaultTaskQueue": "pin-queue"},
    "apart": {"CHILD": "apart", "CHILD_REV": "1", "C": "--queue=apart-queue"},
    "versioned": {"F": "versioned", "JOB_DEFINITION_VERSION": "1", "F_QUEUE": "versioned-queue"},
    "joined": {"SUBMIT_TO": "joined-queue/joined:1"},
    "unnamed": {"D": "/data/unnamed-queue", "E": "s3://bucket/unnamed-queue/x"},
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_form_holds_from_every_source(world, source):
    def every(image, queues):
        file = stack(queues=["main", *queues])
        file["jobDefinitions"] |= {name: definition(f"image:v{image}") for name in FORMS}
        return file

    world.apply(every(1, [f"{name}-queue" for name in FORMS]))
    source(world, {name: value for form in FORMS.values() for name, value in form.items()})
    world.advance(5)
    world.apply(every(2, []))
    held = {name: (1 in world.active(name), f"{name}-queue" in world.queues()) for name in FORMS}
    assert held == {name: (name != "unnamed",) * 2 for name in FORMS}


def test_a_name_joined_to_its_queue_s_holds_a_removed_definition(world):
    world.apply(stack(queues=("main", "side")))
    world.submit(told={"SUBMIT_TO": "side/child"})
    world.apply(stack(child="renamed"))
    assert (world.active("child"), world.queues()["side"]["state"]) == ([1], "ENABLED")


def test_a_tag_that_the_whole_stack_has_does_not_keep_its_namesake(world):
    world.apply(stack(queues=("genomes",), tags={"project": "genomes", "app": "child"}))
    world.apply(stack(queues=("main",), child="renamed", tags={"project": "genomes", "app": "child"}))
    assert (list(world.queues()), world.active("child")) == (["main"], [])


@pytest.mark.parametrize("value", ["github.com/acme/child", "jobs for child"])
def test_nor_does_one_with_the_name_among_its_words(world, value):
    world.apply(stack(tags={"about": value}))
    world.apply(stack(child="renamed", tags={"about": value}))
    assert world.active("child") == []


def test_but_one_that_says_where_to_submit_does(world):
    world.apply(stack(queues=("main", "side"), tags={"DefaultTaskQueue": "side"}))
    world.apply(stack(tags={"DefaultTaskQueue": "side"}))
    assert world.queues()["side"]["state"] == "ENABLED"


def test_queues_whose_tags_name_each_other_go_together(world):
    def pair(workflows, tasks):
        queues = {
            workflows: queue("spot", tags={"DefaultTaskQueue": tasks}),
            tasks: queue("spot", tags={"WorkflowQueue": workflows}),
        }
        return stack(jobQueues=queues)

    world.apply(pair("heads", "tasks"))
    world.submit(600, "heads")
    world.apply(pair("new-heads", "new-tasks"))
    assert "tasks" in world.queues()
    world.advance(700)
    world.prune()
    assert list(world.queues()) == ["new-heads", "new-tasks"]
    assert world.deployment().destroy().ok


def test_a_queue_that_is_retagged_lets_go_in_the_same_apply(world):
    def named(tasks):
        heads = queue("spot", tags={"DefaultTaskQueue": tasks})
        return stack(jobQueues={"heads": heads, tasks: queue("spot")})

    world.apply(named("old"))
    world.apply(named("new"))
    assert list(world.queues()) == ["heads", "new"]


def test_a_function_is_named_and_its_other_values_are_not(world, cli):
    world.apply(stack(1))
    world.create_function(DEFINITION=f"{BATCH}:job-definition/child:1", PASSWORD="hunter2")
    ran = [cli("apply", "--yes", stack=stack(2)), cli("revisions", "child"), cli("audit")]
    assert ["function submitter" in one.out for one in ran] == [True] * 3
    assert ("hunter2" in str(ran), world.active("child")) == (False, [1, 2])
    world.apply(stack(2, retention={**AT_ONCE, "scan": ["jobs"]}))
    assert world.active("child") == [2]


def test_a_function_s_old_version_holds_only_while_an_alias_routes_to_it(world):
    functions = world.sandbox.client("lambda")
    world.apply(stack(1))
    world.create_function(DEFINITION="child:1")
    functions.publish_version(FunctionName="submitter")
    functions.create_alias(FunctionName="submitter", Name="live", FunctionVersion="1")
    functions.update_function_configuration(FunctionName="submitter", Environment={"Variables": {"A": "b"}})
    assert "function submitter:live" in messages(world.apply(stack(2)))
    functions.update_alias(FunctionName="submitter", Name="live", FunctionVersion="$LATEST")
    world.prune()
    assert world.active("child") == [2]


def test_a_function_on_a_later_page_holds(world):
    world.apply(stack(1))
    for number in range(120):
        world.create_function(f"f{number:03}", DEFINITION="child:1" if number == 119 else "other")
    world.sandbox.calls.clear()
    world.apply(stack(2), prune="always")
    assert world.active("child") == [1, 2]
    assert "ListAliases" not in {call.operation for call in world.sandbox.calls}


def test_a_subscriber_keeps_the_machine_that_it_starts(world):
    machine = {"roleArn": ROLE, "definition": wait_then(submit_task("align"))}
    world.apply(stack(stateMachines={"flow": machine}))
    made = world.eventbridgev2.create_subscriber(**subscriber("theirs", target=world.machine_arn("flow")))
    assert "subscriber theirs" in messages(world.apply(stack()))
    world.eventbridgev2.delete_subscriber(SubscriberArn=made["SubscriberArn"])
    world.prune()
    assert list(world.sandbox.machines) == []


def test_functions_and_subscribers_are_read_over_http(wire):
    def file(image):
        return {"stack": "s", "retention": AT_ONCE, "jobDefinitions": dict.fromkeys("ab", definition(image))}

    wire.write(file("image:one"))
    wire.run("apply", "--yes")
    wire.sandbox.client("eventbridgev2").create_subscriber(**subscriber("one", {"JobDefinition": "a:1"}))
    function = {"Role": ROLE, "Code": {}, "Environment": {"Variables": {"DEFINITION": "b:1"}}}
    wire.sandbox.client("lambda").create_function(FunctionName="two", **function)
    wire.write(file("image:two"))
    said = wire.run("plan").out
    assert "a:1 stays active: subscriber one" in said and "b:1 stays active: function two" in said


def test_a_region_without_subscribers_has_no_such_holders(world):
    def unreachable(call):
        if call.service == "eventbridgev2":
            raise EndpointConnectionError(endpoint_url="https://eventsv2.invalid")

    world.sandbox.before_call.append(unreachable)
    for image in (1, 2):
        result = world.deployment(
            stack(image, computeEnvironments={"spot": environment()}), region="sa-east-1"
        ).apply()
    assert "deregister child:1" in [note.message for note in result.done]


def locked_function(world):
    world.create_function("theirs", KEY, DEFINITION="other")


def locked_bus(world):
    world.sandbox.client("events").create_event_bus(Name="theirs", KmsKeyIdentifier=KEY)


@pytest.mark.parametrize(
    ("make", "noun", "setting", "names_kms"),
    [
        (locked_function, "function", "ignoreFunctions", True),
        (locked_bus, "event bus", "ignoreBuses", True),
        (locked_bus, "event bus", "ignoreBuses", False),
    ],
)
def test_what_has_another_team_s_key_is_named_and_can_be_left_out(make_world, make, noun, setting, names_kms):
    world = make_world(bus_denial_names_kms=names_kms)
    rules = {"alert": {"eventPattern": {"source": ["aws.batch"]}}}
    make(world)
    world.sandbox.deny_key(KEY, ENGINE)
    world.apply(stack(1, rules=rules))
    result = world.apply(stack(2, rules=rules))
    (failure,) = world.deployment().prune().failures
    assert f"The {noun} theirs cannot be read" in failure.cause
    assert "kms:Decrypt" in failure.remedy and f"retention.{setting}" in failure.remedy
    assert (failure in result.warnings, result.plan.is_complete, world.active("child")) == (
        True,
        True,
        [1, 2],
    )
    world.apply(stack(2, rules=rules, retention={**AT_ONCE, setting: ["the*"]}))
    assert world.active("child") == [2]
