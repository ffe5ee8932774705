"""Short ways to load a stack and to read what came of it."""

from pathlib import Path
from textwrap import dedent

import pytest

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Deferred, Kind, Ref
from batchwright.stackfile.assembly import Given
from batchwright.stackfile.load import StackFile, load_stack_text

ROLE = "arn:aws:iam::123456789012:role/demo"
CONTAINER = "{image: busybox, vcpus: 1, memory: 128}"
FARGATE = "{computeResources: {type: FARGATE, maxvCpus: 4, subnets: [subnet-1], securityGroupIds: [sg-a]}}"


def load(text, directory=Path(), variables=None, environ=None, connect=None):
    """`text` follows `stack: demo`, so that after an opening line break its first line is line 2."""
    whole = "stack: demo\n" + dedent(text).removeprefix("\n")
    return load_stack_text(
        whole, directory, variables or {}, environ=environ or {}, connect=connect, file="s.yaml"
    )


def errors(text, *args, **options):
    with pytest.raises(BatchwrightError) as caught:
        load(text, *args, **options)
    return [str(problem) for problem in caught.value.problems]


def error(text, *args, **options):
    (only,) = errors(text, *args, **options)
    return only


def address(text):
    kind, key = text.split(".")
    return Address(Kind(kind), key)


def request(stack, text):
    return stack.resources[address(text)].request


def ref(text, typed=False):
    target, _, attribute = text.rpartition(".")
    return Deferred((Ref(address(target), attribute),), typed)


class FakeLookups:
    """Pass `connect` to the loader. A parameter under /secret/ is a SecureString."""

    def __init__(self, parameters=None, objects=None):
        self.parameters, self.objects, self.calls = parameters or {}, objects or {}, []

    def connect(self, region):
        self.calls.append(("connect", region))
        return self

    def account(self):
        self.calls.append(("account",))
        return "012345678901"

    def region(self):
        return "eu-west-1"

    def partition(self):
        return "aws"

    def parameter(self, name):
        self.calls.append(("parameter", name))
        if name not in self.parameters:
            raise BatchwrightError(Problem(f"the SSM parameter {name} does not exist", "Check its name."))
        return self.parameters[name], name.startswith("/secret/")

    def stack_outputs(self, name):
        self.calls.append(("stack", name))
        return {"Subnets": "subnet-1, subnet-2", "Vpc": "vpc-1"}

    def read_object(self, s3_url):
        self.calls.append(("object", s3_url))
        return self.objects[s3_url]


def load_stack(path):
    return StackFile.at(path).load(Given({}, {}, None))
