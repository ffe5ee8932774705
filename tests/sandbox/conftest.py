from datetime import datetime

import pytest

from batchwright.sandbox import ManualClock, Sandbox
from tests.sandbox.support import Aws

PYTHON_TYPES = {
    "string": str,
    "boolean": bool,
    "integer": int,
    "long": int,
    "float": float,
    "double": float,
    "timestamp": datetime,
}


def assert_fits(shape, value, where):
    if shape.type_name == "structure":
        for key, item in value.items():
            assert key in shape.members, f"{where}.{key} is not in the API"
            assert_fits(shape.members[key], item, f"{where}.{key}")
    elif shape.type_name == "list":
        assert isinstance(value, list), where
        for item in value:
            assert_fits(shape.member, item, where)
    elif shape.type_name == "map":
        for item in value.values():
            assert_fits(shape.value, item, where)
    else:
        assert isinstance(value, PYTHON_TYPES.get(shape.type_name, object)), where


def check_reply(parsed, model, **_):
    if "Error" not in parsed and model.output_shape:
        reply = {key: value for key, value in parsed.items() if key != "ResponseMetadata"}
        assert_fits(model.output_shape, reply, model.name)


@pytest.fixture(scope="session")
def shared_sandbox():
    """Clients are slow to make, so the tests share them. Every reply must fit the API's shapes."""
    sandbox = Sandbox(ManualClock())
    for service in ("batch", "stepfunctions", "ec2", "events", "scheduler", "pipes", "ecs", "logs"):
        sandbox.client(service).meta.events.register("after-call", check_reply)
    return sandbox


@pytest.fixture
def aws(shared_sandbox):
    aws = Aws(shared_sandbox)
    aws.restart()
    return aws


@pytest.fixture
def sandbox(aws):
    return aws.sandbox


@pytest.fixture(params=[False, True], ids=["off", "on"])
def switch(request):
    return request.param
