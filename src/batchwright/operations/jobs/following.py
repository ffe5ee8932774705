"""Follows a job to its end, with the logs of every attempt, array child, node and container."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, cast

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.diagnosis import failure
from batchwright.diagnosis.job import diagnose
from batchwright.diagnosis.report import Code, Diagnosis, FailureGroup, masked
from batchwright.model import masking
from batchwright.model.demand import containers_of
from batchwright.model.desired import Stack
from batchwright.model.messages import CONTROL, spell_out
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.values import Json, name_in
from batchwright.operations.jobs.secrets import secrets_of
from batchwright.runner.results import Event, OnEvent

if TYPE_CHECKING:
    from types_boto3_batch.type_defs import JobDetailTypeDef

_FIRST_DIAGNOSIS, _NEXT_DIAGNOSIS = timedelta(seconds=15), timedelta(minutes=1)
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 5.0
_LOG_DELAY = timedelta(seconds=5)  # a job's last lines reach CloudWatch after it has ended
_VISIBLE_WITHIN = timedelta(seconds=30)  # a new job may not be described at once (QL4)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_CONTROL = re.compile(rf"(?![\t\n\u2028\u2029]){CONTROL.pattern}")  # a log keeps its tabs and lines


@dataclass(frozen=True)
class LogLine:
    """`source` tells the streams of a job apart, such as "child 3, attempt 2". `text` is safe to print."""

    source: str
    time: datetime
    text: str


@dataclass(frozen=True)
class Job:
    """As last seen. `exit_code` is that of the container, or of the first child or node that failed."""

    id: str
    status: str = "SUBMITTED"
    reason: str = ""
    exit_code: int | None = None
    warnings: tuple[Problem, ...] = ()
    interrupted: bool = False
    children: Mapping[str, int] = field(default_factory=dict)  # an array's, by status
    failures: tuple[FailureGroup, ...] = ()
    diagnosis: Diagnosis | None = None  # why it is waiting, or has failed
    left_to_retry: int = 0  # of an array's failed indexes, those that this retry leaves without a success

    @property
    def finished(self) -> bool:
        return self.status in jobs.FINISHED

    @property
    def ok(self) -> bool:
        return self.status == "SUCCEEDED"


OnLog = Callable[[LogLine], None]


class Follower:
    def __init__(
        self,
        aws: Aws,
        in_region: Callable[[str], Aws],
        job_id: str,
        stack: Stack,
        on_log: OnLog | None,
        tell: OnEvent,
    ) -> None:
        self._aws = aws
        self._in_region = in_region
        self._id = name_in(job_id)
        self._stack = stack
        self._secrets = masking.by_line(stack.secrets)
        self._on_log = on_log
        self._tell = tell
        self._job = cast("JobDetailTypeDef", {"status": "SUBMITTED"})  # until AWS describes it
        self._parts: dict[str, JobDetailTypeDef] = {}  # its children or nodes; or the job itself
        self._ended: dict[str, datetime] = {}
        self._closed: set[str] = set()
        self._streams: dict[tuple[str, str], jobs.LogStream] = {}
        self._warnings: dict[Problem, None] = {}
        self._progress = ""
        self._diagnosis: Diagnosis | None = None
        self._diagnose_at = aws.clock.now() + _FIRST_DIAGNOSIS

    def follow(self, *, to_the_end: bool = True, is_new: bool = False) -> Job:
        """If this is stopped or fails, the job itself goes on."""
        try:
            self._await_first_sight(is_new)
            pause = _FIRST_PAUSE
            while True:
                has_news = self._read()
                is_over = self._job["status"] in jobs.FINISHED and self._closed >= self._parts.keys()
                if is_over or not to_the_end:
                    return self._outcome()
                self._explain_the_wait()
                is_lively = has_news or self._job["status"] in jobs.FINISHED
                pause = _FIRST_PAUSE if is_lively else min(pause * 1.5, _LONGEST_PAUSE)
                self._aws.sleep(pause)
                if self._job["status"] not in jobs.FINISHED:
                    self._job = next(iter(jobs.describe(self._aws, [self._id])), self._job)
        except Stopped:
            return self._outcome(interrupted=True)
        except AwsError as error:
            if not is_new:
                raise
            remedy = f"Follow it with `batchwright logs {self._id}`."
            raise BatchwrightError(
                [*error.problems, Problem("The job was submitted, and goes on", remedy)]
            ) from error

    def _explain_the_wait(self) -> None:
        """Each cause is told once."""
        if self._job["status"] not in ("PENDING", "RUNNABLE"):
            self._diagnosis = None
        elif self._aws.clock.now() >= self._diagnose_at:
            last, found = self._diagnosis, self._diagnose()
            self._diagnosis, self._diagnose_at = found, self._aws.clock.now() + _NEXT_DIAGNOSIS
            if found.code == Code.NOT_STUCK or (last and (last.code, last.fix) == (found.code, found.fix)):
                return
            lines = [str(Problem(found.cause, found.fix))]
            if found.blocked:
                lines += (f"  {line}" for line in found.evidence)
                lines += (f"  Not checked: {what}" for what in found.unchecked)
            for line in lines:
                self._tell(Event("waiting", self._id, self._clean(line)))

    def _diagnose(self) -> Diagnosis:
        return masked(diagnose(self._aws, dict(self._job)), self._secrets)

    def _await_first_sight(self, is_new: bool) -> None:
        deadline = self._aws.clock.now() + _VISIBLE_WITHIN
        while not (found := jobs.describe(self._aws, [self._id])):
            if not is_new or self._aws.clock.now() > deadline:
                cause = f"There is no job {self._id} in {self._aws.region}"
                remedy = "Check the id and the region. Batch forgets a job about a week after it ends."
                raise BatchwrightError(cause, remedy)
            self._aws.sleep(_FIRST_PAUSE)
        self._secrets = masking.by_line(secrets_of(self._aws, self._stack, found))
        self._job = found[0]

    def _read(self) -> bool:
        """Whether anything has happened since the last time."""
        progress, self._progress = self._progress, self._clean(_progress_of(self._job))
        has_news = progress != self._progress
        if has_news and self._job["status"] not in jobs.FINISHED:
            self._tell(Event("waiting", self._id, self._progress))
        if ids := _part_ids(self._job):
            moving = [part_id for part_id in ids if part_id not in self._ended]
            self._parts |= {part["jobId"]: part for part in jobs.describe(self._aws, moving)}
        else:
            self._parts[self._id] = self._job
        for part_id, part in self._parts.items():
            if part_id not in self._closed:
                is_complete = self._is_complete(part)
                has_news |= self._read_logs(part, is_complete)
                if is_complete:
                    self._closed.add(part_id)
        return has_news

    def _is_complete(self, part: "JobDetailTypeDef") -> bool:
        """Whether it ended so long ago that all its lines have arrived."""
        if part["status"] not in jobs.FINISHED:
            return False
        now = self._aws.clock.now()
        stopped = _moment(part["stoppedAt"]) if "stoppedAt" in part else now
        ended = self._ended.setdefault(part["jobId"], min(now, stopped))
        return self._on_log is None or now - ended >= _LOG_DELAY

    def _read_logs(self, part: "JobDetailTypeDef", is_last_time: bool) -> bool:
        if self._on_log is None:
            return False
        if "eksProperties" in part:
            self._warn("Batch keeps no logs of an EKS job", "Read them with kubectl.")
        has_news = False
        for source, container, name in _streams_of(part, self._id):
            for event in self._new_events(container, name, is_last_time):
                has_news = True
                text = masking.redact(event.get("message", ""), self._secrets)
                for line in re.split(r"\r\n|[\r\n]", text.rstrip("\r\n")):
                    self._on_log(LogLine(source, _moment(event["timestamp"]), self._clean(line)))
        return has_news

    def _new_events(self, container: Json, name: str, is_last_time: bool) -> Iterator[Json]:
        configuration = container.get("logConfiguration", {})
        if (driver := configuration.get("logDriver", "awslogs")) != "awslogs":
            self._warn(f"The job's logs go to {driver}, and not to CloudWatch", "Read them there.")
            return
        options = configuration.get("options", {})
        group = options.get("awslogs-group", jobs.DEFAULT_LOG_GROUP)
        if (group, name) not in self._streams:
            region = options.get("awslogs-region") or self._aws.region
            aws = self._aws if region == self._aws.region else self._in_region(region)
            self._streams[group, name] = jobs.LogStream(aws, group, name)
        try:
            yield from self._streams[group, name].new_events()
        except AwsError as error:  # the job's outcome matters more than its logs
            if error.denied:
                self._warn("The logs cannot be read: logs:GetLogEvents was denied", error.problems[0].remedy)
            elif is_last_time:
                self._warn(f"Logs in {group} are missing: {error.problems[0].cause}", "")

    def _warn(self, cause: str, remedy: str) -> None:
        self._warnings[Problem(self._clean(cause), remedy)] = None

    def _clean(self, text: str) -> str:
        """Colours are dropped, and any other control character is spelled out."""
        return spell_out(masking.redact(_COLOUR.sub("", text), self._secrets), _CONTROL)

    def _outcome(self, interrupted: bool = False) -> Job:
        status = self._job["status"]
        failed = [part for part in self._parts.values() if part["status"] == "FAILED"]
        containers = [container for part in failed for container in failure.essential_containers(part)]
        codes = (container["exitCode"] for container in containers if container.get("exitCode"))
        reasons = [self._job.get("statusReason"), *(container.get("reason") for container in containers)]
        summary = jobs.children_by_status(self._job)
        groups = failure.grouped(failed) if summary else ()
        return Job(
            id=self._id,
            status=status,
            reason=self._clean("; ".join(list(dict.fromkeys(filter(None, reasons)))[:3])),
            exit_code=0 if status == "SUCCEEDED" else next(codes, None) if status == "FAILED" else None,
            warnings=tuple(self._warnings),
            interrupted=interrupted,
            children=summary,
            failures=tuple(replace(group, reason=self._clean(group.reason)) for group in groups),
            diagnosis=self._diagnose() if status == "FAILED" and not interrupted else self._diagnosis,
        )


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _progress_of(job: "JobDetailTypeDef") -> str:
    details = [f"{number} {status}" for status, number in jobs.children_by_status(job).items()]
    if (attempts := failure.attempts_of(job)) and job["status"] != "RUNNING":
        details.append(f"attempt {len(attempts)} failed")
    if job["status"] == "RUNNABLE" and job.get("statusReason"):  # why Batch cannot place it
        details.append(job["statusReason"])
    return f"{job['status']} ({', '.join(details)})" if details else str(job["status"])


def _part_ids(job: "JobDetailTypeDef") -> list[str]:
    job_id = job["jobId"]
    if ":" in job_id or "#" in job_id:
        return []
    children = [f"{job_id}:{index}" for index in range(job.get("arrayProperties", {}).get("size", 0))]
    return children or [f"{job_id}#{n}" for n in range(job.get("nodeProperties", {}).get("numNodes", 0))]


def _streams_of(part: "JobDetailTypeDef", followed_id: str) -> Iterator[tuple[str, Json, str]]:
    """The source, container and name of each stream, oldest first. The current attempt is not yet listed."""
    containers = containers_of(part)
    by_name = {container.get("name"): container for container in containers}
    place = part["jobId"].removeprefix(followed_id).replace(":", "child ").replace("#", "node ")
    seen = set()
    attempts: list[Mapping[str, Any]] = [*part.get("attempts", ()), part]
    for number, attempt in enumerate(attempts, 1):
        for container in containers_of(attempt):
            name = container.get("logStreamName")
            if name and name not in seen:
                seen.add(name)
                which = container.get("name") if len(containers) > 1 else ""
                source = ", ".join(filter(None, (place, which, f"attempt {number}" if number > 1 else "")))
                yield source, by_name.get(container.get("name"), next(iter(containers), {})), name
