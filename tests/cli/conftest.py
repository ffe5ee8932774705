import pytest

from batchwright.cli.main import main
from tests.cli.support import Ran, served
from tests.world import ENGINE


@pytest.fixture
def cli(world, capsys, monkeypatch):
    """Runs a command in process on the world's sandbox, after writing `stack` if it is given."""
    monkeypatch.chdir(world.file.parent)
    connection = {"session": world.sandbox.session(ENGINE), "clock": world.clock, "concurrency": 1}

    def run(*arguments, stack=None):
        world.deployment(stack)
        before = len(world.sandbox.writes(ENGINE))
        status = main(arguments, connection=connection)
        writes = [call.operation for call in world.sandbox.writes(ENGINE)[before:]]
        return Ran(status, *capsys.readouterr(), writes)

    return run


@pytest.fixture
def wire(tmp_path):
    with served(tmp_path) as wire:
        yield wire
