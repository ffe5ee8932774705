"""Keeps every test on this machine: dummy keys, no metadata service, a loopback endpoint.

Only a test marked `real_aws` gets the caller's own settings back, and only with a scratch account named.
"""

import gc
import os

import pytest

from tests import botocore_memory

OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
# These start first, so that no worker is left with one of them after the others have finished.
LONGEST = ("tests/cli/test_kill.py", "tests/simulation/", "tests/test_docs.py")
_CALLERS_OWN = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
os.environ.update(OFFLINE, CHECKPOINT_DISABLE="1")


def pytest_configure():
    # Modules and API models are millions of objects that live to the end. With Python's own thresholds,
    # looking for garbage among them takes a third of the time.
    gc.set_threshold(500_000)
    botocore_memory.install()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


def pytest_runtest_logstart():
    # What outlives its test is nearly always there for good, so it is looked at only once.
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _scratch_account(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("real_aws") and os.environ.get("BATCHWRIGHT_SCRATCH_ACCOUNT"):
            for name in OFFLINE:
                patch.delenv(name)
            for name, value in _CALLERS_OWN.items():
                patch.setenv(name, value)
        yield


@pytest.fixture
def make_world(tmp_path):
    """Takes the sandbox's switches."""
    from tests.world import World

    return lambda **switches: World(tmp_path, **switches)


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def cloudformation(monkeypatch):
    from tests.cloudformation import CloudFormation

    return CloudFormation(monkeypatch)
