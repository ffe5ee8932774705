import json
from dataclasses import dataclass

import pytest

from batchwright.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def _found(self, level):
        return [(finding["rule"], finding["address"]) for finding in json.loads(self.out)[level]]

    @property
    def hazards(self):
        found = self._found("hazards")
        assert (self.status == 2) == bool(found)
        return found

    @property
    def notes(self):
        return self._found("notes")

    @property
    def is_silent(self):
        return (self.status, self.hazards, self.notes) == (0, [], [])

    def finding(self, rule):
        report = json.loads(self.out)
        (found,) = [finding for finding in report["hazards"] + report["notes"] if finding["rule"] == rule]
        return found


@pytest.fixture
def run(tmp_path, capsys):
    """Checks a document, or the bytes of a file."""

    def run(document, *options, output="json", connection=None):
        file = tmp_path / "plan.json"
        file.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
        status = main(["check", str(file), "--output", output, *options], connection=connection)
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def offline(run):
    return lambda document, **options: run(document, "--offline", **options)


@pytest.fixture
def online(run, world):
    def online(document, *options, **more):
        connection = {"session": world.sandbox.session("check"), "clock": world.clock, "workers": 1}
        outcome = run(document, *options, connection=connection, **more)
        assert world.sandbox.writes("check") == []
        return outcome

    return online
