"""Rules for a state machine. The language itself is AWS's to validate; these are the usual slips."""

import re

from batchwright.resources.checks.common import has_placeholder
from batchwright.resources.checks.fields import Field, json_size

_LARGEST_DEFINITION = 1024 * 1024
_BATCH_TASK = re.compile(r":states:::(aws-sdk:)?batch:submitJob")  # (SF9)
_SUBSTITUTION = re.compile(r"\$\{[\w.:-]+\}")


def check(request: Field) -> None:
    definition, role = request["definition"], request["roleArn"]
    if role.text and not role.text.startswith("arn:") and not has_placeholder(role.text):
        remedy = "Write arn:aws:iam::${{ aws.account }}:role/NAME."
        role.error(f"Step Functions needs the role's ARN, not {role.text!r}", remedy)
    if (size := json_size(definition.value)) > _LARGEST_DEFINITION:  # (SF13)
        cause = f"the definition is {size:,} bytes, and AWS allows {_LARGEST_DEFINITION:,}"
        definition.error(cause, "Move a part of it to another state machine.")
    if request["versionDescription"].given and (
        request["publish"].missing or request["publish"].value is False
    ):
        request["versionDescription"].error(
            "versionDescription needs `publish: true`", "Add that, or remove it."
        )
    if isinstance(definition.value, dict):
        _check_graph(definition, is_express=request["type"].text == "EXPRESS")


def _check_graph(graph: Field, *, is_express: bool) -> None:
    states = graph["States"]
    graph["StartAt"].require("a definition or branch", "Name its first state.")
    states.require("a definition or branch")
    if not isinstance(states.value, dict):
        if states.given:
            states.error("States must be a mapping", "Write each state under its name.")
        return
    targets = [graph["StartAt"]]
    for name in states.value:
        state = states[name]
        targets += [state["Next"], state["Default"]]
        targets += [rule["Next"] for rule in (*state["Choices"], *state["Catch"])]
        _check_task(state, name, is_express=is_express)
        for inner in (*state["Branches"], *state.among("ItemProcessor", "Iterator")):  # (SF11)
            _check_graph(inner, is_express=is_express)
    if not any("${" in name for name in states.value):
        for target in targets:
            if target.text and states.value and target.text not in states.value:
                target.error(f"there is no state {target.text!r}", "Name a state of the same branch.")


def _check_task(state: Field, name: str, *, is_express: bool) -> None:
    resource = state["Resource"]
    names = ("JobDefinition", "JobQueue", "JobDefinition.$", "JobQueue.$")
    for field in (
        *state.among("Resource"),
        *state["Parameters"].among(*names),
        *state["Arguments"].among(*names),
    ):
        text = str(field.value)
        if found := _SUBSTITUTION.findall(text):
            cause = f"{field.name} holds the unfilled placeholder {', '.join(dict.fromkeys(found))}"
            field.error(cause, "Give it a value under `substitutions`.")
        elif not field.name.endswith("$") and not text.startswith("{%") and has_placeholder(field.value):
            field.error(f"{field.name} holds an unfilled placeholder: {text!r}", "Fill it in.")
    if is_express and resource.text.endswith((".sync", ".sync:2", ".waitForTaskToken")):  # (SF7)
        resource.error("an EXPRESS state machine cannot wait for a task", "Use `type: STANDARD`.")
    if _BATCH_TASK.search(resource.text) and state["Retry"].missing:  # (SF12)
        error = "Batch.BatchException" if "aws-sdk" in resource.text else "Batch.AWSBatchException"
        remedy = (
            f"Add Retry: [{{ErrorEquals: [{error}], IntervalSeconds: 30, MaxAttempts: 3, BackoffRate: 2}}]."
        )
        state.warn(f"the Batch task {name!r} has no Retry, so a throttled submit fails it", remedy)
