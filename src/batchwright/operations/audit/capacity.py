"""Environments and queues that run no jobs, or that cost money for none (CE19, CE23, OP3)."""

from collections.abc import Iterator, Mapping, Sequence

from batchwright.aws.client import Aws
from batchwright.check.findings import Finding, Level, Rule, hazard_if
from batchwright.diagnosis.job import of_queue
from batchwright.diagnosis.report import Diagnosis
from batchwright.kinds.compute_environment.request import resources_of, template_in, template_uses
from batchwright.kinds.launch_template.api import one_version
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.values import Json
from batchwright.model.words import count, count_jobs, listed
from batchwright.operations.audit.region import Region, members_of

_Versions = Mapping[tuple[str, str], Json | None]  # by template and version. None if it is gone.


def findings(region: Region) -> Iterator[Finding]:
    environments = region.environments or {}
    queues = [queue for queue in (region.queues or {}).values() if not queue.is_temporary]
    stopped = [] if region.environments is None else [q for q in queues if _runs_nothing(q, environments)]
    versions = _template_versions(region, list(environments.values()))
    for live in environments.values():
        yield from _state(region, live, stopped)
        yield from _idle(region, live)
        for use in () if _is_on_its_way_out(live) else template_uses(live.data):
            yield from _template(live, use, versions)
    yield from (_stopped(region, queue, environments) for queue in stopped)
    yield from _blocked(region, [queue for queue in queues if queue not in stopped and members_of(queue)])


def _address(live: Live) -> str:
    return f"compute environment {live.name}"


def _takes_jobs(environment: Live | None) -> bool:
    return environment is not None and environment.enabled and environment.status != "INVALID"


def _runs_nothing(queue: Live, environments: Mapping[str, Live]) -> bool:
    """A queue for SageMaker lists no compute environment."""
    members = [environments.get(name) for name in members_of(queue)]
    is_for_services = bool(queue.data.get("serviceEnvironmentOrder"))
    return queue.status == "INVALID" or not (is_for_services or any(map(_takes_jobs, members)))


def _is_on_its_way_out(live: Live) -> bool:
    return live.owner is not None and bool(
        live.is_superseded or live.removed_at or tags.UNPROVED in live.tags
    )


def _is_needed(region: Region, queue: Live) -> bool:
    """A job that stands for others may stand for some that wait."""
    return queue.enabled or any(
        not job.running or job.count > 1 for job in region.holders.jobs_in(queue.name)
    )


def _state(region: Region, live: Live, stopped: Sequence[Live]) -> Iterator[Finding]:
    queues = region.fleet.queues_of(live)
    at_risk = [f"job queue {queue.name}" for queue in queues]
    if live.status == "INVALID":
        cause = f"It is INVALID, and starts no jobs. AWS says: {live.status_reason or 'nothing'}"
        remedy = "Restore what AWS names and update it, or give its queues a new environment."
        level = hazard_if(not _is_on_its_way_out(live))
        yield Finding(level, Rule.ENVIRONMENT_INVALID, _address(live), cause, remedy, at_risk)
    elif not live.enabled and queues and not _is_on_its_way_out(live):
        level = hazard_if(any(queue in stopped and _is_needed(region, queue) for queue in queues))
        cause = "It is disabled while a queue lists it, and starts no jobs. A failed delete leaves one so."
        remedy = (
            "Enable it. If it is meant to go, give its queues another, and take it off them once it is idle."
        )
        yield Finding(level, Rule.ENVIRONMENT_DISABLED, _address(live), cause, remedy, at_risk)


def _stopped(region: Region, queue: Live, environments: Mapping[str, Live]) -> Finding:
    def state_of(name: str) -> str:
        live = environments.get(name)
        return f"{name} is {'gone' if live is None else 'INVALID' if live.enabled else 'disabled'}"

    if queue.status == "INVALID":
        cause = f"It is INVALID. AWS says: {queue.status_reason or 'nothing'}."
    else:
        cause = (
            f"It has no usable environment: {listed(map(state_of, members_of(queue))) or 'it lists none'}."
        )
    jobs = region.holders.jobs_in(queue.name)
    cause += f" It has {count_jobs(jobs)}." if jobs else ""
    remedy = "Enable or mend one of its environments, or add one that works."
    return Finding(
        hazard_if(_is_needed(region, queue)), Rule.QUEUE_UNUSABLE, f"job queue {queue.name}", cause, remedy
    )


def _blocked(region: Region, queues: Sequence[Live]) -> Iterator[Finding]:
    def head_of(aws: Aws, name: str) -> Diagnosis | None:
        return of_queue(aws.noting_denials(region.gaps), name)

    with_jobs = {job.queue for job in region.scan.jobs}
    names = [queue.name for queue in queues if queue.name in with_jobs or region.scan.gaps]
    for name, head in region.ask_each("the heads of queues", head_of, names).items():
        if head and head.blocked:
            cause = f"{head.job_name} ({head.job_id}), at its head, will not start. {head.cause}."
            remedy = f"{head.fix} `batchwright why {head.job_id}` has the evidence.".lstrip()
            yield Finding(Level.HAZARD, Rule.QUEUE_BLOCKED, f"job queue {name}", cause, remedy)


def _version_in(use: Json) -> str:
    return str(use.get("version") or "$Default")


def _template_versions(region: Region, environments: Sequence[Live]) -> _Versions:
    uses = (use for live in environments for use in template_uses(live.data))
    wanted = {(template_in(use), version) for use in uses for version in ("$Latest", _version_in(use))}
    return region.ask_each("launch templates", lambda aws, pair: one_version(aws, *pair), sorted(wanted))


def _template(live: Live, use: Json, versions: _Versions) -> Iterator[Finding]:
    template, given = template_in(use), _version_in(use)
    if (template, given) not in versions or (template, "$Latest") not in versions:
        return  # a gap
    meant, latest = versions[template, given], versions[template, "$Latest"]
    if meant is None or latest is None:
        what = f"version {given} of its launch template" if latest else "its launch template"
        cause = f"It will turn INVALID, since {what} {template} is gone."
        if live.status != "INVALID":
            remedy = "Update it to a template version that exists, or give its queues a new environment."
            yield Finding(Level.HAZARD, Rule.TEMPLATE_MISSING, _address(live), cause, remedy)
        return
    name, number, newest = latest["LaunchTemplateName"], meant["VersionNumber"], latest["VersionNumber"]
    if number < newest:
        how = f"version {number}" if given.isdecimal() else f"at most the default version, {number},"
        cause = f"It is on {how} of the launch template {name}, and the latest is {newest}."
    elif newest > 1 and not given.isdecimal():
        cause = (
            f"It may be behind the launch template {name}, which has {newest} versions: Batch resolves "
            f"`{given}` only when it creates or rebuilds an environment, and does not say to which."
        )
    else:
        return
    remedy = (
        "Give it the version's number. That replaces its instances, so allow for jobs in its update policy."
    )
    yield Finding(Level.NOTE, Rule.TEMPLATE_NOT_APPLIED, _address(live), cause, remedy)


def _idle(region: Region, live: Live) -> Iterator[Finding]:
    least = resources_of(live.data).get("minvCpus") or 0
    if not least or region.fleet.context.scan(Need.JOBS).gaps:
        return
    in_use = sum(job.vcpus for job in region.fleet.jobs_on(live) if job.running)
    if in_use < least:
        cause = f"minvCpus keeps {count(least, 'vCPU')} running and paid for, and jobs use {in_use:g} now."
        remedy = "Set minvCpus to 0, unless jobs must start without waiting for an instance."
        yield Finding(Level.NOTE, Rule.IDLE_CAPACITY, _address(live), cause, remedy)
