"""What a rule reports, whichever command has asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from batchwright.model.desired import Source
from batchwright.model.values import Kind, Path


class Level(StrEnum):
    """A hazard is certain. Whatever rests on a guess is a note."""

    HAZARD = "hazard"
    NOTE = "note"


class Rule(StrEnum):
    # Of a region. What has stopped all work comes first, and what only costs money or clutter last.
    QUEUE_UNUSABLE = "queue-unusable"
    QUEUE_BLOCKED = "queue-blocked"
    MISSING_REVISION = "missing-revision"
    MISSING_QUEUE = "missing-queue"
    QUEUE_DISABLED = "queue-disabled"
    SUBMISSION_REFUSED = "submission-refused"
    JOB_CANNOT_START = "job-cannot-start"
    ENVIRONMENT_INVALID = "environment-invalid"
    ENVIRONMENT_DISABLED = "environment-disabled"
    TEMPLATE_MISSING = "template-missing"
    INSTANCE_TYPE_REFUSED = "instance-type-refused"
    NO_GPU_DRIVERS = "no-gpu-drivers"
    UNUSED_DISK = "unused-disk"
    AMAZON_LINUX_2 = "amazon-linux-2"
    IMAGE_OUTDATED = "image-outdated"
    STALE_REVISION = "stale-revision"
    TEMPLATE_NOT_APPLIED = "template-not-applied"
    IDLE_CAPACITY = "idle-capacity"
    TAGS_LOST = "tags-lost"
    IDENTICAL_REVISIONS = "identical-revisions"
    UNUSED_REVISIONS = "unused-revisions"
    UNUSED_NAMES = "unused-names"
    # Only of a change:
    REVISION_DEREGISTERED = "revision-deregistered"
    EMPTY_BLOCK = "empty-block"
    ENVIRONMENT_UNDER_QUEUE = "environment-under-queue"
    ENVIRONMENT_UNDER_JOBS = "environment-under-jobs"
    UPDATE_ENDS_JOBS = "update-ends-jobs"
    QUEUE_DELETED = "queue-deleted"
    MACHINE_DELETED = "state-machine-deleted"
    NAME_CLASH = "name-clash"
    DEPENDENCY_DELETED = "dependency-deleted"
    UPDATE_REFUSED = "update-refused"
    EXPORTED_REVISION = "exported-revision"


class Subject(NamedTuple):
    """The resource or the caller that a finding is about, and the field of its request."""

    sort: Kind | Source | None
    name: str
    path: Path = ()


@dataclass(frozen=True)
class Finding:
    """`address` is the subject in the reader's own terms. `at_risk` is the evidence."""

    level: Level
    rule: Rule
    address: str
    cause: str
    remedy: str
    at_risk: Sequence[str] = ()
    subject: Subject = field(default=Subject(None, ""), repr=False)


def hazard_if(condition: object) -> Level:
    return Level.HAZARD if condition else Level.NOTE
