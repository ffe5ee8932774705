import pytest

from batchwright.plugins.terraform.install import install
from batchwright.sandbox import Sandbox, Switches, serve
from tests.plugins.terraform.account import Account
from tests.plugins.terraform.workspace import Workspace


@pytest.fixture
def sandbox():
    """On the real clock, and with the harsher reading of what detaching an environment does."""
    return Sandbox(switches=Switches(detach_kills_jobs=True, old_definition_seconds=0))


@pytest.fixture
def served(sandbox):
    with serve(sandbox) as served:
        yield served


@pytest.fixture
def account(sandbox):
    return Account(sandbox)


@pytest.fixture
def workspace(tmp_path, sandbox, served):
    return Workspace(tmp_path / "work", sandbox, served, [install(tmp_path / "a mirror")])
