"""Opens the stack file and the connections to AWS, for whichever operation asks."""

import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from batchwright.aws.client import Aws
from batchwright.aws.lookups import AwsLookups
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.operations.surveys import with_grace, with_lock_wait
from batchwright.runner.survey import require_allowed_account
from batchwright.stackfile.assembly import Given, Purpose
from batchwright.stackfile.load import StackFile

DEFAULT_FILE = "batchwright.yaml"


@dataclass
class Workspace:
    """Without a `file`, it is read from standard input. `region` overrides the file's."""

    file: Path | None
    variables: Mapping[str, str]
    stage: str | None
    region: str | None
    lock_wait: timedelta | None
    new_connection: Callable[[str | None], Aws]
    _piped: StackFile | None = None  # standard input can be read only once
    _connections: dict[str | None, Aws] = field(default_factory=dict)
    _connecting: threading.Lock = field(default_factory=threading.Lock)

    @property
    def directory(self) -> Path:
        return self.file.parent if self.file else Path()

    def has_no_file(self) -> bool:
        """A missing file that was asked for by name is an error all the same."""
        return self.file == Path(DEFAULT_FILE) and not Path(DEFAULT_FILE).exists()

    def open(self, grace: timedelta | None = None, purpose: Purpose = Purpose.DEPLOY) -> tuple[Aws, Stack]:
        stack = with_lock_wait(with_grace(self.load(purpose), grace), self.lock_wait)
        return self.connect(stack.region), stack

    def open_to_operate(self) -> tuple[Aws, Stack]:
        return self.open(purpose=Purpose.OPERATE)

    def open_if_there(self) -> tuple[Aws, Stack]:
        stack = Stack("") if self.has_no_file() else self.load(Purpose.OPERATE)
        aws = self.connect(stack.region)
        require_allowed_account(aws, stack)
        return aws, stack

    def read(self) -> StackFile:
        if self.file is not None:
            return StackFile.at(self.file)
        if sys.stdin is None or sys.stdin.isatty():
            raise BatchwrightError(
                Problem("Nothing is piped to `-f -`", "Pipe the stack file in, or name it.")
            )
        self._piped = self._piped or StackFile.piped(sys.stdin.buffer)
        return self._piped

    def load(
        self, purpose: Purpose = Purpose.DEPLOY, lookups: Callable[[Aws], AwsLookups] | None = None
    ) -> Stack:
        def connect(region: str | None) -> AwsLookups:
            aws = self.connect(region)
            return lookups(aws) if lookups else AwsLookups(aws, self.in_region)

        return self.read().load(Given(self.variables, connect=connect, stage=self.stage, purpose=purpose))

    def validate(self) -> tuple[Problem, ...]:
        return self.read().validate(Given(self.variables, stage=self.stage))

    def connect(self, region_in_file: str | None) -> Aws:
        return self.in_region(self.region or region_in_file)

    def in_region(self, region: str | None) -> Aws:
        with self._connecting:
            if region not in self._connections:
                self._connections[region] = self.new_connection(region)
            return self._connections[region]
