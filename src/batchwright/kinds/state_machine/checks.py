"""Rules for a state machine. The language itself is AWS's to validate; these are the usual slips."""

import re

from batchwright.kinds.identifiers import has_placeholder_word, has_template_syntax, looks_unfilled
from batchwright.kinds.state_machine.typed_fields import typed_fields
from batchwright.model.fields import Field, json_size
from batchwright.model.values import is_known

_LARGEST_DEFINITION = 1024 * 1024
_ANY_ERROR = ("States.ALL", "States.TaskFailed")
BATCH_TASK = re.compile(r":states:::(aws-sdk:)?batch:submitJob")  # (SF9)
_SUBSTITUTION = re.compile(r"\$\{[\w.:-]+\}")


def check(request: Field) -> None:
    definition, role = request["definition"], request["roleArn"]
    is_placeholder = has_template_syntax(role.text) or has_placeholder_word(role.text)  # told already
    if role.text and not role.text.startswith("arn:") and not is_placeholder:
        remedy = "Write arn:aws:iam::${{ aws.account }}:role/NAME."
        role.error(f"Step Functions needs the role's ARN, not {role.text!r}", remedy)
    if (size := json_size(definition.value)) > _LARGEST_DEFINITION:  # (SF13)
        cause = f"the definition is {size:,} bytes, and AWS allows {_LARGEST_DEFINITION:,}"
        definition.error(cause, "Move a part of it to another state machine.")
    description, publish = request["versionDescription"], request["publish"]
    if description.given and (publish.missing or publish.value is False):
        description.error("versionDescription needs `publish: true`", "Add that, or remove it.")
    if isinstance(definition.value, dict):
        _check_graph(definition, is_express=request["type"].text == "EXPRESS")
        _check_types(definition)


def _check_types(definition: Field) -> None:
    """The stack file has already read "30" as 30, so this is text that is no number at all."""
    for found in typed_fields(definition.value):
        value, place = found.holder[found.key], definition.at(found.path)
        tell = place.warn if found.is_for_batch else place.error  # how strictly a task is read is not known
        if found.type != "text" and isinstance(value, str) and not value.lstrip().startswith("{%"):
            expected = "a number" if found.type == "number" else "true or false"
            remedy = "Give it a value under `substitutions`." if "${" in value else f"Write only {expected}."
            tell(f"{found.key} must be {expected}, not {value!r}", remedy)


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
    # To a Pass state or a Lambda function, a key called JobQueue means nothing in particular.
    is_only_data = state["Type"].text == "Pass" or (resource.given and "batch" not in str(resource.value))
    names = ("JobDefinition", "JobQueue", "JobDefinition.$", "JobQueue.$")
    given = [*state.among("Resource"), *state["Parameters"].among(*names), *state["Arguments"].among(*names)]
    for field in given:
        text = str(field.value)
        tell = field.warn if is_only_data and field.name != "Resource" else field.error
        if found := _SUBSTITUTION.findall(text):
            cause = f"{field.name} holds the unfilled placeholder {', '.join(dict.fromkeys(found))}"
            tell(cause, "Give it a value under `substitutions`.")
        elif field.name.endswith("$") or text.startswith("{%"):
            continue
        elif has_template_syntax(field.value):
            tell(f"{field.name} holds an unfilled placeholder: {text!r}", "Fill it in.")
        elif looks_unfilled(field.value):
            field.warn(f"{field.name} looks like an unfilled placeholder: {text!r}", "Fill it in.")
    if is_express and resource.text.endswith((".sync", ".sync:2", ".waitForTaskToken")):  # (SF7)
        resource.error("an EXPRESS state machine cannot wait for a task", "Use `type: STANDARD`.")
    error = "Batch.BatchException" if "aws-sdk" in resource.text else "Batch.AWSBatchException"
    if BATCH_TASK.search(resource.text) and not _retries(state["Retry"], error):  # (SF12)
        remedy = (
            f"Add Retry: [{{ErrorEquals: [{error}], IntervalSeconds: 30, MaxAttempts: 3, BackoffRate: 2}}]."
        )
        which = "" if state["Retry"].missing else f" for {error}"
        state.warn(f"the Batch task {name!r} has no Retry{which}, so a throttled submit fails it", remedy)


def _retries(retriers: Field, error: str) -> bool:
    """The first retrier that matches decides. What is not known may."""
    for retrier in retriers:
        names = retrier["ErrorEquals"]
        matches = any(name.text in (error, *_ANY_ERROR) or "TooMany" in name.text for name in names)
        if matches or not is_known(names.value):
            return retrier["MaxAttempts"].number != 0
    return not isinstance(retriers.value, list | None)
