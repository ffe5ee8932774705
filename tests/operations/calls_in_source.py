"""Every AWS call that the source can make, as IAM actions. A call that cannot be read is an error."""

import ast
from pathlib import Path

import batchwright
from batchwright.aws.errors import iam_action
from batchwright.kinds.registry import KINDS
from batchwright.model.service_models import loader
from batchwright.model.tasks import TAG, UNTAG

SOURCE = Path(batchwright.__file__).parent
SERVICES = {info.service for info in KINDS.values()}
# The calls whose service or operation is a variable, and what stands in for each here.
PERFORMS_A_STEP = ("service", "step.operation")
PASSES_ITS_ARGUMENTS_ON = ("service", "operation")
CREATES = "rules.create_operation"


def actions_in_source():
    files = (path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] != "sandbox")
    return {action for path in files for action in actions_in(path.read_text(), path.name)}


def actions_in(text, file=""):
    tree = ast.parse(text)
    constants = {"TAG": TAG, "UNTAG": UNTAG} | {
        ast.unparse(node.targets[0]): node.value.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }

    def literal(node):
        value = node.value if isinstance(node, ast.Constant) else constants.get(ast.unparse(node))
        assert isinstance(value, str), f"{file}:{node.lineno}: {ast.unparse(node)} is not a literal"
        return value

    for node in ast.walk(tree):
        if not isinstance(node, ast.Call):
            continue
        name = ast.unparse(node.func).rpartition(".")[2]
        assert name != "create_client" or file in ("client.py", "connections.py"), f"{file} makes a client"
        operation = next((word.value for word in node.keywords if word.arg == "operation"), None)
        if name in ("Step", "replace") and (operation or name == "Step"):
            operation = operation or node.args[1]
            if ast.unparse(operation) == CREATES:
                yield from (iam_action(info.service, info.create_operation) for info in KINDS.values())
            elif literal(operation) not in (TAG, UNTAG):
                yield from _in_its_services(literal(operation))
        elif name == "_listed" and file == "trigger_scan.py":
            yield iam_action(literal(node.args[1]), literal(node.args[2]))
        elif name in ("call", "call_with", "items", "pages") and len(node.args) > 1:
            words = tuple(map(ast.unparse, node.args[:2]))
            passes_on = file in ("client.py", "trigger_scan.py") and words == PASSES_ITS_ARGUMENTS_ON
            if passes_on or (file, words) == ("writes.py", PERFORMS_A_STEP):
                continue
            yield iam_action(literal(node.args[0]), literal(node.args[1]))


def _in_its_services(operation):
    services = [s for s in SERVICES if operation in loader().load_service_model(s, "service-2")["operations"]]
    assert services, operation
    return [iam_action(service, operation) for service in services]
