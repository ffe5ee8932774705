"""Rules for a job definition as a whole. Those for its containers are in `containers` and `fargate`."""

import re

from batchwright.kinds.job_definition import containers, fargate
from batchwright.kinds.job_queue.fit import all_environments, may_run_otherwise, misfit_among
from batchwright.model.demand import demand_of
from batchwright.model.fields import Field, Siblings, json_size
from batchwright.model.values import Kind

_LARGEST_REQUEST = 24 * 1024
_BODIES = ("containerProperties", "ecsProperties", "eksProperties", "nodeProperties")
_TARGET_NODES = re.compile(r"([0-9]{1,9})|([0-9]{0,9}):([0-9]{0,9})")


def check(request: Field) -> None:
    platform = _platform(request["platformCapabilities"])
    bodies = request.among(*_BODIES)
    _check_bodies(request, bodies, platform)
    for body in bodies:
        _check_body(body, platform)
    _check_retries(request["retryStrategy"])  # (JD18)
    request["timeout"]["attemptDurationSeconds"].within(60)
    request["schedulingPriority"].within(0, 9999)
    if (size := json_size(request.value)) > _LARGEST_REQUEST:  # (JD14)
        cause = f"the definition is {size:,} bytes, and AWS allows {_LARGEST_REQUEST:,}"
        request.error(cause, "Move long scripts and settings into the image or S3.")


def _platform(capabilities: Field) -> str:
    """Empty if it is unknown, or more than one."""
    if capabilities.missing:
        return "EC2"
    names = {capability.text for capability in capabilities}
    return names.pop() if len(names) == 1 else ""


def _check_bodies(request: Field, bodies: list[Field], platform: str) -> None:
    """(JD17)"""
    kind, names = request["type"].text, [body.name for body in bodies]
    if len(bodies) > 1:
        bodies[1].error(f"a job definition cannot have {' and '.join(names)} together", "Keep one of them.")
    elif kind == "multinode":
        request["nodeProperties"].require("a multinode definition", "Add it, or use `type: container`.")
    elif kind == "container" and names == ["nodeProperties"]:
        request["type"].error("nodeProperties needs `type: multinode`", "Change the type.")
    elif not bodies and all(request[name].missing for name in _BODIES):
        cause = "a job definition needs containerProperties, ecsProperties, eksProperties or nodeProperties"
        request.error(cause, "Add one of them.")
    if "nodeProperties" in names and platform in ("FARGATE", "MANAGED_INSTANCES"):
        request["platformCapabilities"].error(f"multinode jobs do not run on {platform}", "Use EC2.")
    elif "containerProperties" in names and platform == "MANAGED_INSTANCES":
        request["containerProperties"].error("MANAGED_INSTANCES needs ecsProperties", "Use ecsProperties.")
    if "eksProperties" in names:
        if platform not in ("EC2", ""):
            request.refuse(["platformCapabilities"], "with eksProperties")
        elif request["platformCapabilities"].given:
            request["platformCapabilities"].warn("EKS jobs take no platformCapabilities", "Remove it.")
        if request["propagateTags"].value is True:
            request.refuse(["propagateTags"], "with eksProperties")


def _check_body(body: Field, platform: str) -> None:
    if body.name == "nodeProperties":
        _check_nodes(body)
    elif body.name == "eksProperties":
        containers.check_pod(body["podProperties"])
    elif body.name == "ecsProperties":
        tasks = body["taskProperties"]
        tasks.at_most(1)
        for task in tasks:
            containers.check_task(task, platform)
            fargate.check_task(task, list(task["containers"]), platform)
    else:
        if body.name == "containerProperties":
            body["image"].require("a container")
            containers.check_is_sized(body, platform)
        containers.check_container(body, body["volumes"], platform)
        fargate.check_task(body, [body], platform)


def _check_retries(strategy: Field) -> None:
    rules = strategy["evaluateOnExit"]
    strategy["attempts"].within(1, 10)
    rules.at_most(5)
    if rules.given:
        strategy["attempts"].require("evaluateOnExit", "Add it, from 1 to 10.")
    for rule in rules:
        code = rule["onExitCode"]
        if code.text and not re.fullmatch(r"-?[0-9]*\*?", code.text):
            code.error(f"onExitCode cannot be {code.text!r}", "Write one code in digits; it may end with *.")


def _check_nodes(nodes: Field) -> None:
    """(JD17, RB11)"""
    count, ranges = nodes["numNodes"].number, nodes["nodeRangeProperties"]
    nodes["numNodes"].within(1)
    ranges.require("a multinode definition")
    for node_range in ranges:
        for body in node_range.among("container", "ecsProperties", "eksProperties"):
            _check_body(body, "EC2")
    if count is None or count < 1:
        return
    last = int(count) - 1
    nodes["mainNode"].within(0, last)
    spans = [_span(node_range["targetNodes"], last) for node_range in ranges]
    if spans and None not in spans:
        uncovered = 0
        for start, end in sorted(filter(None, spans)):
            if start <= uncovered:
                uncovered = max(uncovered, end + 1)
        if uncovered <= last:
            ranges.error(f"no range covers node {uncovered}", f"Cover every node from 0 to {last}.")


def _span(target: Field, last: int) -> tuple[int, int] | None:
    if not isinstance(target.value, str):
        return None
    if match := _TARGET_NODES.fullmatch(target.value):
        start, end = int(match[1] or match[2] or 0), int(match[1] or match[3] or last)
        if start <= end <= last:
            return start, end
    target.error(f"targetNodes cannot be {target.value!r}", f"Write a range within 0:{last}, such as `0:`.")
    return None


def check_among(request: Field, siblings: Siblings) -> None:
    environments = all_environments(siblings)
    if environments and (why := misfit_among(demand_of(request.value), environments)):
        definitions = siblings.by_kind[Kind.JOB_DEFINITION]
        if any(may_run_otherwise(one, siblings) for one in definitions if one.request is request.value):
            return
        body = next(iter(request.among(*_BODIES)), request)
        body.warn(f"its jobs can start in no queue of this stack: {why.cause}", why.remedy)
