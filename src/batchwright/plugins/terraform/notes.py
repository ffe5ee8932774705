"""What a plan leaves for its apply, which Terraform runs in another provider process.

The notes are files in Terraform's data directory, and hold names and ids only. They are no state: without
them a create of a name that exists is refused, unless it meets the delete of the old address.
"""

import hashlib
import json
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from batchwright.plugins.claims import Claim

_PLANS_KEPT = 100  # every command starts each configured provider several times


class Notes:
    """For one provider process. Each has a file of its own, in which a name's last line counts."""

    def __init__(self, directory: Path | None) -> None:
        self.plan_id = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"  # so that they sort by age
        self._directory = directory
        self._plans: dict[str, dict[str, Claim]] = {}
        self._has_written = False
        self._lock = threading.Lock()

    @staticmethod
    def of_this_workspace() -> "Notes":
        """Terraform starts a provider in its own working directory, with its own environment."""
        data = Path(os.environ.get("TF_DATA_DIR") or ".terraform")
        workspace = os.environ.get("TF_WORKSPACE") or _text(data / "environment").strip() or "default"
        return Notes(data.absolute() / "batchwright" / _digest(workspace) if data.is_dir() else None)

    def write(self, name: str, find: Callable[[], Claim]) -> Claim:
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
                file.write(json.dumps([name, as_json(claim)]) + "\n")
        return claim

    def of_plan(self, plan_id: str | None, name: str) -> dict[str, Claim]:
        """What the process that made a plan had found by its end. It is empty if the note is missing.

        Terraform plans a create again during the apply, and so it does the delete of a deposed object. Those
        come with this process's own id, so the latest plan of that name stands in for theirs.
        """
        with self._lock:
            others = self._other_plans()
            if plan_id == self.plan_id:
                return next((plan for plan in map(self._read, others) if name in plan), {})
            return self._read(plan_id) if plan_id and plan_id in others else {}

    def begin_create(self, name: str, instance: str) -> str:
        """Returns the instance to create. After a create that was not confirmed, it is that one's."""
        if self._directory is None:
            return instance
        file = self._directory / f"{_digest(name)}.create"
        if (begun := _text(file)).isalnum():
            return begun
        with suppress(OSError):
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

    def _read(self, plan_id: str) -> dict[str, Claim]:
        assert self._directory
        if plan_id not in self._plans:
            lines = _text(self._directory / f"{plan_id}.plan").splitlines()
            try:
                self._plans[plan_id] = {name: from_json(claim) for name, claim in map(json.loads, lines)}
            except (ValueError, TypeError, KeyError):
                self._plans[plan_id] = {}  # a damaged note counts as a missing one
        return self._plans[plan_id]


def as_json(claim: Claim) -> dict[str, Any]:
    return {**asdict(claim), "keepers": sorted(claim.keepers)}


def from_json(fields: dict[str, Any]) -> Claim:
    return Claim(**{**fields, "keepers": frozenset(fields["keepers"])})


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
