import json

import pytest

from batchwright.sandbox import CasualtyCause
from tests.sandbox.support import SYNC, chain, refused, task, wait, without

LAMBDA = {"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke"}
REQUEST = task("job:1")["Parameters"]
UNPINNED = without(REQUEST, "JobDefinition")


def jsonpath(expression):
    return {"Type": "Task", "Resource": SYNC, "Parameters": UNPINNED | {"JobDefinition.$": expression}}


def jsonata(arguments):
    return {"Type": "Task", "Resource": SYNC, "QueryLanguage": "JSONata", "Arguments": arguments}


def definition_of(aws, execution):
    return json.loads(aws.states.describe_state_machine_for_execution(executionArn=execution)["definition"])


@pytest.mark.parametrize(
    "states",
    [
        [task("job:1")],
        [task("job:1", "arn:aws:states:::batch:submitJob")],
        [task("job:1", "arn:aws:states:::aws-sdk:batch:submitJob")],
        [jsonpath("$.request.JobDefinition")],
        [jsonpath("States.Format('{}:{}', $.name, $$.Execution.Input.numbers[0])")],
        [{"Type": "Task", "Resource": SYNC, "InputPath": "$.request"}],
        [{"Type": "Pass", "Result": "job:1", "ResultPath": "$.a.b"}, jsonpath("$.a.b")],
        [{"Type": "Pass", "Assign": {"pin": "job:1"}}, jsonata(UNPINNED | {"JobDefinition": "{% $pin %}"})],
        [jsonata(UNPINNED | {"JobDefinition": "{% $states.input.name & ':' & $string(1) %}"})],
        [jsonata("{% $states.input.request %}")],
        [jsonata("{% $merge([$states.input.request, {'JobName': $uppercase('a')}]) %}")],
        [jsonata("{% {'JobName': 'a', 'JobQueue': 'main', 'JobDefinition': 'job:1'} %}")],
        [{"Type": "Parallel", "Branches": [chain(wait(5), prefix="A"), chain(task("job:1"), prefix="B")]}],
        [{"Type": "Map", "ItemsPath": "$.numbers", "Iterator": chain(task("job:1"), prefix="A")}],
    ],
)
def test_every_way_of_writing_a_batch_task_submits_its_revision(aws, sandbox, states):
    aws.stack()
    aws.register()
    machine = aws.create_machine(chain(*states, {"Type": "Succeed"}))
    data = {"name": "job", "numbers": [1], "request": REQUEST}
    execution = aws.start(machine, data)
    aws.advance(3700)
    assert aws.execution(execution)["status"] == "SUCCEEDED"
    assert [job.revision.number for job in sandbox.jobs.values()] == [1]
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    execution = aws.start(machine, data)
    aws.advance(60)
    assert aws.execution(execution)["error"] == "Batch.ClientException"


@pytest.mark.parametrize("state", [LAMBDA, jsonata("{% $uuid() %}")])
def test_at_a_state_that_cannot_run_it_stays_running_until_stopped(aws, state):
    execution = aws.start(aws.create_machine(chain(state)))
    aws.advance(30 * 86400)
    assert aws.execution(execution)["status"] == "RUNNING"
    aws.states.stop_execution(executionArn=execution)
    assert aws.execution(execution)["status"] == "ABORTED"


def in_jsonata(expression):
    return {"QueryLanguage": "JSONata", "Output": f"{{% {expression} %}}"}


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"InputPath": "$.items[?(@.n > 1)].n"}, [2]),
        ({"InputPath": "$.items[*].n"}, [1, 2]),
        ({"InputPath": "$['a*b']"}, None),
        ({"InputPath": "$.absent"}, "States.Runtime"),
        ({"Result": 3, "ResultPath": "$.items[0].n", "OutputPath": "$.items"}, [{"n": 3}, {"n": 2}]),
        ({"Result": 3, "ResultPath": "$.text.inner"}, "States.ResultPathMatchFailure"),
        (in_jsonata("$sum($states.input.items.n)"), 3),
        (in_jsonata("$states.input.`a*b`"), None),
        (in_jsonata("$states.input.absent"), "States.QueryEvaluationError"),
        (in_jsonata("'a' + 1"), "States.QueryEvaluationError"),
        (in_jsonata("($f := function() {$f()}; $f())"), "States.QueryEvaluationError"),
    ],
)
def test_paths_and_expressions(aws, fields, outcome):
    data = {"items": [{"n": 1}, {"n": 2}], "a*b": None, "text": "x"}
    execution = aws.start(aws.create_machine(chain({"Type": "Pass", **fields})), data)
    aws.advance(1)
    ended = aws.execution(execution)
    assert (ended.get("error") or json.loads(ended["output"])) == outcome


def test_a_failed_job_is_retried_then_caught(aws, sandbox):
    aws.stack()
    aws.register("bad", "false")
    recovery = {
        "Retry": [{"ErrorEquals": ["States.TaskFailed"], "MaxAttempts": 2}],
        "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "S1"}],
    }
    execution = aws.start(
        aws.create_machine(chain(task("bad") | recovery, {"Type": "Fail", "Error": "Gave.Up"}))
    )
    aws.advance(60)
    assert (aws.execution(execution)["error"], len(sandbox.jobs)) == ("Gave.Up", 3)


def test_an_endless_loop_ends_at_the_history_limit(aws):
    execution = aws.start(
        aws.create_machine({"StartAt": "A", "States": {"A": {"Type": "Pass", "Next": "A"}}})
    )
    aws.advance(86400)
    assert aws.execution(execution)["redriveStatusReason"] == "Execution history event limit exceeded"


def test_an_execution_keeps_the_definition_that_it_started_with(aws):
    machine = aws.create_machine(chain(wait(100)))
    old = aws.start(machine)
    aws.advance(5)
    update = aws.update_machine(machine, chain(wait(200)))
    just_after = aws.start(machine)
    aws.advance(1)
    new = aws.start(machine)
    assert [definition_of(aws, one) for one in (old, just_after, new)] == [
        chain(wait(s)) for s in (100, 100, 200)
    ]
    before, after = (aws.states.describe_state_machine_for_execution(executionArn=one) for one in (old, new))
    assert "revisionId" not in before and before["updateDate"] < update["updateDate"]
    assert (after["revisionId"], after["updateDate"]) == (update["revisionId"], update["updateDate"])


@pytest.mark.parametrize("setting", [{"old_definition_seconds": 0}, {"old_definition_chance": 0}])
def test_an_update_may_apply_at_once(aws, setting):
    aws.restart(**setting)
    machine = aws.create_machine(chain(wait(100)))
    aws.update_machine(machine, chain(wait(200)))
    assert definition_of(aws, aws.start(machine)) == chain(wait(200))


def test_a_redrive_resumes_on_the_original_definition_for_two_weeks(aws, sandbox):
    aws.stack()
    machine = aws.create_machine(chain(wait(600), task("job:1")))
    execution = aws.start(machine)
    aws.advance(700)
    aws.states.stop_execution(executionArn=execution)
    assert sandbox.executions[execution].jobs[0].status == "FAILED"
    aws.update_machine(machine, chain(wait(1)))
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    aws.advance(14 * 86400)
    assert aws.execution(execution)["redriveStatus"] == "REDRIVABLE"
    aws.states.redrive_execution(executionArn=execution)
    aws.advance(1)
    assert aws.causes() == [("execution", CasualtyCause.DEREGISTERED)]
    aws.advance(14 * 86400)
    with refused("ExecutionNotRedrivable"):
        aws.states.redrive_execution(executionArn=execution)


def test_finished_executions_are_listed_by_when_they_stopped(aws):
    aws.restart(page_size_cap=2)
    machine = aws.create_machine(chain({"Type": "Wait", "SecondsPath": "$.s"}))
    slow, quick, middle, _ = (aws.start(machine, {"s": seconds}) for seconds in (30, 10, 20, 999))
    aws.advance(60)
    pages = aws.states.get_paginator("list_executions").paginate(
        stateMachineArn=machine, statusFilter="SUCCEEDED"
    )
    assert list(pages.search("executions[].executionArn")) == [slow, middle, quick]


def test_versions_and_aliases_keep_their_definition(aws):
    machine = aws.create_machine(chain(wait(100)), publish=True)
    version = aws.states.publish_state_machine_version(stateMachineArn=machine, revisionId="INITIAL")
    version = version["stateMachineVersionArn"]
    assert version == f"{machine}:1"
    routes = [{"stateMachineVersionArn": version, "weight": 100}]
    alias = aws.states.create_state_machine_alias(name="live", routingConfiguration=routes)[
        "stateMachineAliasArn"
    ]
    aws.update_machine(machine, chain(wait(200)), publish=True)
    aws.advance(5)
    execution = aws.start(alias)
    assert definition_of(aws, execution) == chain(wait(100))
    assert json.loads(aws.states.describe_state_machine(stateMachineArn=version)["definition"]) == chain(
        wait(100)
    )
    (listed,) = aws.states.list_executions(stateMachineArn=machine)["executions"]
    assert (listed["stateMachineVersionArn"], listed["stateMachineAliasArn"]) == (version, alias)
    with refused("ConflictException"):
        aws.states.delete_state_machine_version(stateMachineVersionArn=version)
    aws.states.delete_state_machine_alias(stateMachineAliasArn=alias)
    aws.states.delete_state_machine_version(stateMachineVersionArn=version)
    (left,) = aws.states.list_state_machine_versions(stateMachineArn=machine)["stateMachineVersions"]
    assert (left["stateMachineVersionArn"], aws.execution(execution)["status"]) == (f"{machine}:2", "RUNNING")


def test_express_executions_cannot_be_seen(aws):
    with refused("InvalidDefinition"):
        aws.create_machine(chain(task("job")), type="EXPRESS")
    machine = aws.create_machine(chain(wait(1)), type="EXPRESS")
    with refused("StateMachineTypeNotSupported"):
        aws.execution(aws.start(machine))
    with refused("StateMachineTypeNotSupported"):
        aws.states.list_executions(stateMachineArn=machine)


def test_create_and_update_refuse(aws):
    machine = aws.create_machine(chain(wait(1)))
    with refused("StateMachineAlreadyExists"):
        aws.create_machine(chain(wait(2)))
    with refused("MissingRequiredParameter"):
        aws.states.update_state_machine(stateMachineArn=machine, tracingConfiguration={"enabled": True})
    with pytest.raises(aws.states.exceptions.StateMachineDoesNotExist):
        aws.update_machine(f"{machine}2", chain(wait(1)))


@pytest.mark.parametrize(
    ("definition", "result"),
    [
        (json.dumps(chain(wait(1))), "OK"),
        ("not json", "FAIL"),
        ("[]", "FAIL"),
        (json.dumps({"StartAt": "A", "States": {"A": {"Type": "Pass", "Next": "B"}}}), "FAIL"),
        (json.dumps({"StartAt": "A", "States": {"A": {"Type": "Pass"}}}), "FAIL"),
        (json.dumps(chain(task("job", "${Resource}"))), "FAIL"),
    ],
)
def test_validation(aws, definition, result):
    assert aws.states.validate_state_machine_definition(definition=definition)["result"] == result


def test_reading_executions_one_by_one_is_throttled(aws, switch):
    aws.restart(step_functions_throttles=switch)
    execution = aws.start(aws.create_machine(chain(LAMBDA)))
    for _ in range(200):
        definition_of(aws, execution)
    if switch:
        with refused("ThrottlingException"):
            definition_of(aws, execution)
        aws.advance(1)
    definition_of(aws, execution)


@pytest.mark.parametrize("kind", ["STANDARD", "EXPRESS"])
def test_versions_and_aliases_are_listed_newest_first_and_in_pages(aws, kind):
    aws.restart(page_size_cap=1)
    machine = aws.create_machine(chain(wait(1)), publish=True, type=kind)
    aws.update_machine(machine, chain(wait(2)), publish=True)
    for number, name in enumerate(["blue", "green"], 1):
        routes = [{"stateMachineVersionArn": f"{machine}:{number}", "weight": 100}]
        aws.states.create_state_machine_alias(name=name, routingConfiguration=routes)
        aws.advance(1)

    def listed(read, key, field, arn, **token):
        page = read(stateMachineArn=arn, **token)
        rest = listed(read, key, field, arn, nextToken=page["nextToken"]) if "nextToken" in page else []
        return [item[field].rpartition(":")[2] for item in page[key]] + rest

    versions = (aws.states.list_state_machine_versions, "stateMachineVersions", "stateMachineVersionArn")
    aliases = (aws.states.list_state_machine_aliases, "stateMachineAliases", "stateMachineAliasArn")
    assert listed(*versions, machine) == ["2", "1"]
    assert listed(*aliases, machine) == ["green", "blue"]
    assert listed(*aliases, f"{machine}:1") == ["blue"]
