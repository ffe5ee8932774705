"""What a plan leaves for its apply, which Terraform runs in another provider process.

The notes are files in Terraform's data directory, and hold names and ids only. They are no state: without
them a create of a name that exists is refused, unless it meets the delete of the old address.

Each alias of the provider is a process too. Those that were at work at the same time made one plan.
"""

import hashlib
import json
import os
import platform
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from batchwright.operations.single.claims import NameClaim

_PLANS_KEPT = 100  # every command starts each configured provider several times
_BETWEEN_PLANS = 3600 * 10**9  # of one command. Its process id may be used again later.


class _Note(NamedTuple):
    """Of one process. The times are in nanoseconds."""

    claims: dict[str, NameClaim]
    began: int = 0
    ended: int = 0


class Notes:
    """For one provider process. Each has a file of its own, in which a name's last line counts."""

    def __init__(self, directory: Path | None) -> None:
        # They sort by age, and those of one Terraform command end alike. In containers the process id is the
        # same each time, and only the host's name differs.
        command = _digest(f"{platform.node()} {os.getppid()}")
        self.plan_id = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}-{command}"
        self.refreshed: set[str] = set()  # the names that this process has read, and not planned yet
        self._directory = directory
        self._plans: dict[str, _Note] = {}
        self._has_written = False
        self._lock = threading.Lock()

    @staticmethod
    def of_this_workspace() -> "Notes":
        """Terraform starts a provider in its own working directory, with its own environment."""
        data = Path(os.environ.get("TF_DATA_DIR") or ".terraform")
        workspace = os.environ.get("TF_WORKSPACE") or _text(data / "environment").strip() or "default"
        return Notes(data.absolute() / "batchwright" / _digest(workspace) if data.is_dir() else None)

    def write(self, name: str, find: Callable[[], NameClaim]) -> NameClaim:
        """Returns the claim. It is found under the lock, so that a name's last line is its latest."""
        with self._lock, suppress(OSError):
            claim = find()
            if self._directory is None:
                return claim
            if not self._has_written:
                self._has_written = True
                self._directory.mkdir(parents=True, exist_ok=True)
                for old in self._other_plans()[_PLANS_KEPT:]:
                    (self._directory / f"{old}.plan").unlink(missing_ok=True)
            with (self._directory / f"{self.plan_id}.plan").open("a", encoding="utf-8") as file:
                file.write(json.dumps([name, as_json(claim), time.time_ns()]) + "\n")
        return claim

    def of_plan(self, plan_id: str | None, name: str) -> dict[str, NameClaim]:
        """What the processes that made a plan had found by its end. It is empty if the note is missing.

        Terraform plans a create again during the apply, and so it does the delete of a deposed object. Those
        come with this process's own id, so the latest plan of that name stands in for theirs.
        """
        with self._lock:
            others = self._other_plans()
            if plan_id == self.plan_id:
                plan_id = next((other for other in others if name in self._read(other).claims), None)
            if plan_id is None or plan_id not in others:
                return {}
            own, found = self._read(plan_id), dict[str, NameClaim]()
            for note in map(self._read, others):
                if note.began <= own.ended and own.began <= note.ended:
                    found |= {key: found.get(key, NameClaim()) | claim for key, claim in note.claims.items()}
            return found

    def was_seen_by_this_command(self, name: str) -> bool:
        """A `destroy` begins with an ordinary plan, in other processes. No other command plans twice."""
        command = self.plan_id.rpartition("-")[2]
        with self._lock:
            earlier = (self._read(one) for one in self._other_plans() if one.endswith(f"-{command}"))
            began = int(self.plan_id.partition("-")[0])
            lately = (note for note in earlier if began - _BETWEEN_PLANS < note.ended < began)
            return any(name in note.claims for note in lately)

    def begin_create(self, name: str, instance: str) -> str:
        """Returns the instance to create. After a create that was not confirmed, it is that one's."""
        if self._directory is None:
            return instance
        file = self._directory / f"{_digest(name)}.create"
        with self._lock, suppress(OSError):
            if (begun := _text(file)).isalnum():
                return begun
            self._directory.mkdir(parents=True, exist_ok=True)
            file.write_text(instance, encoding="utf-8")
        return instance

    def confirm_create(self, name: str) -> None:
        if self._directory is not None:
            with suppress(OSError):
                (self._directory / f"{_digest(name)}.create").unlink()

    def _other_plans(self) -> list[str]:
        """Newest first."""
        files = self._directory.glob("*.plan") if self._directory else ()
        return sorted({file.stem for file in files} - {self.plan_id}, reverse=True)

    def _read(self, plan_id: str) -> _Note:
        assert self._directory
        if plan_id not in self._plans:
            try:
                lines = list(map(json.loads, _text(self._directory / f"{plan_id}.plan").splitlines()))
                claims = {name: from_json(claim) for name, claim, _ in lines}
                self._plans[plan_id] = _Note(claims, int(plan_id.partition("-")[0]), int(lines[-1][2]))
            except (ValueError, TypeError, LookupError):
                self._plans[plan_id] = _Note({})  # a damaged note counts as a missing one
        return self._plans[plan_id]


def as_json(claim: NameClaim) -> dict[str, Any]:
    return {**vars(claim), "keepers": sorted(claim.keepers)}


def from_json(fields: dict[str, Any]) -> NameClaim:
    return NameClaim(**{**fields, "keepers": frozenset(fields["keepers"])})


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
