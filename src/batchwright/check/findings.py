"""What a check or an audit reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from batchwright.foreign.planned import Tool
from batchwright.model.problems import Problem


class Level(StrEnum):
    HAZARD = "hazard"
    NOTE = "note"


class Rule(StrEnum):
    REVISION_DEREGISTERED = "revision-deregistered"
    STALE_REVISION = "stale-revision"
    EMPTY_BLOCK = "empty-block"
    TEMPLATE_NOT_APPLIED = "template-not-applied"
    ENVIRONMENT_UNDER_QUEUE = "environment-under-queue"
    ENVIRONMENT_UNDER_JOBS = "environment-under-jobs"
    UPDATE_ENDS_JOBS = "update-ends-jobs"
    QUEUE_DELETED = "queue-deleted"
    MACHINE_DELETED = "state-machine-deleted"
    NAME_CLASH = "name-clash"
    DEPENDENCY_DELETED = "dependency-deleted"
    UPDATE_REFUSED = "update-refused"
    EXPORTED_REVISION = "exported-revision"
    # Of an audit, which also has STALE_REVISION and TEMPLATE_NOT_APPLIED:
    MISSING_REVISION = "missing-revision"
    MISSING_QUEUE = "missing-queue"
    QUEUE_DISABLED = "queue-disabled"
    QUEUE_UNUSABLE = "queue-unusable"
    QUEUE_BLOCKED = "queue-blocked"
    ENVIRONMENT_INVALID = "environment-invalid"
    ENVIRONMENT_DISABLED = "environment-disabled"
    TEMPLATE_MISSING = "template-missing"
    IDLE_CAPACITY = "idle-capacity"
    TAGS_LOST = "tags-lost"
    IDENTICAL_REVISIONS = "identical-revisions"
    UNUSED_REVISIONS = "unused-revisions"


@dataclass(frozen=True)
class Finding:
    """`remedy` quotes addresses and no value, so that it never needs masking."""

    level: Level
    rule: Rule
    address: str
    cause: str
    remedy: str
    at_risk: Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
    """With `gaps`, something could not be read, and the lack of a hazard proves nothing."""

    tool: Tool | None  # None for an audit
    findings: Sequence[Finding]
    gaps: Sequence[Problem]
    online: bool

    @property
    def hazards(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is Level.HAZARD]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is Level.NOTE]


def hazard_if(condition: object) -> Level:
    return Level.HAZARD if condition else Level.NOTE
