"""Keeps every test on this machine: dummy keys, no metadata service, a loopback endpoint."""

import os

import pytest

if not os.environ.get("BATCHWRIGHT_SCRATCH_ACCOUNT"):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        CHECKPOINT_DISABLE="1",
    )


@pytest.fixture
def make_world(tmp_path):
    """Takes the sandbox's switches."""
    from tests.world import World

    return lambda **switches: World(tmp_path, **switches)


@pytest.fixture
def world(make_world):
    return make_world()
