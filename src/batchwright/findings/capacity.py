"""Environments and queues that run no jobs, or that cost money for none (CE19, CE23, OP3)."""

from collections.abc import Iterator, Sequence

from batchwright.findings.finding import Finding, Level, Rule, Subject, hazard_if
from batchwright.kinds.compute_environment.request import resources_of
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.values import Json, Kind, Path
from batchwright.model.words import count, count_jobs, listed
from batchwright.region.capacity import takes_jobs
from batchwright.region.region import Region


def findings(region: Region) -> Iterator[Finding]:
    stopped = stopped_queues(region)
    yield from (_stopped(region, queue) for queue in stopped)
    for name, why in region.blocked.items():
        yield about(region.capacity.queues[name], Level.HAZARD, Rule.QUEUE_BLOCKED, why.cause, why.remedy)
    # In a file or a plan, an environment that is disabled, warm or on an old version is so by choice.
    for live in region.capacity.environments.values() if region.read_at else ():
        yield from _state(region, live, stopped)
        yield from _idle(region, live)
        for use in () if is_on_its_way_out(live) else template_uses(live.data):
            yield from _template(region, live, use)


def about(
    live: Live,
    level: Level,
    rule: Rule,
    cause: str,
    remedy: str,
    path: Path = (),
    queues: Sequence[Live] = (),
) -> Finding:
    def address(one: Live) -> str:
        return f"{'job queue' if one.kind is Kind.JOB_QUEUE else 'compute environment'} {one.name}"

    subject = Subject(live.kind, live.name, path)
    return Finding(level, rule, address(live), cause, remedy, [*map(address, queues)], subject)


def stopped_queues(region: Region) -> list[Live]:
    def may_take_jobs(name: str) -> bool:
        live = region.environment(name)
        return takes_jobs(live) if live else not region.would_show(Kind.COMPUTE_ENVIRONMENT, name)

    def runs_nothing(queue: Live) -> bool:
        names = [name for _, name in queue.environment_order]
        # A queue for SageMaker lists no compute environment, and a plan may not show a queue's list.
        has_other_means = queue.data.get("serviceEnvironmentOrder") or not (names or region.read_at)
        return queue.status == "INVALID" or not (has_other_means or any(map(may_take_jobs, names)))

    return [
        queue for queue in region.capacity.queues.values() if not queue.is_temporary and runs_nothing(queue)
    ]


def is_on_its_way_out(live: Live) -> bool:
    return live.owner is not None and bool(
        live.is_superseded or live.removed_at or tags.UNPROVED in live.tags
    )


def _is_needed(region: Region, queue: Live) -> bool:
    """A job that stands for others may stand for some that wait."""
    return queue.enabled or any(
        not job.running or job.stands_for > 1 for job in region.holders.jobs_in(queue.name)
    )


def _state(region: Region, live: Live, stopped: Sequence[Live]) -> Iterator[Finding]:
    queues = region.capacity.queues_of(live)
    if live.status == "INVALID":
        cause = f"It is INVALID, and starts no jobs. AWS says: {live.status_reason or 'nothing'}"
        remedy = "Restore what AWS names and update it, or give its queues a new environment."
        level = hazard_if(not is_on_its_way_out(live))
        yield about(live, level, Rule.ENVIRONMENT_INVALID, cause, remedy, queues=queues)
    elif not live.enabled and queues and not is_on_its_way_out(live):
        level = hazard_if(any(queue in stopped and _is_needed(region, queue) for queue in queues))
        cause = "It is disabled while a queue lists it, and starts no jobs. A failed delete leaves one so."
        remedy = (
            "Enable it. If it is meant to go, give its queues another, and take it off them once it is idle."
        )
        yield about(live, level, Rule.ENVIRONMENT_DISABLED, cause, remedy, queues=queues)


def _stopped(region: Region, queue: Live) -> Finding:
    def state_of(name: str) -> str:
        live = region.environment(name)
        return f"{name} is {'gone' if live is None else 'INVALID' if live.enabled else 'disabled'}"

    if queue.status == "INVALID":
        cause = f"It is INVALID. AWS says: {queue.status_reason or 'nothing'}."
    else:
        states = listed(state_of(name) for _, name in queue.environment_order)
        cause = f"It has no usable environment: {states or 'it lists none'}."
    jobs = region.holders.jobs_in(queue.name)
    cause += f" It has {count_jobs(jobs)}." if jobs else ""
    remedy = "Enable or mend one of its environments, or add one that works."
    return about(queue, hazard_if(_is_needed(region, queue)), Rule.QUEUE_UNUSABLE, cause, remedy)


def _template(region: Region, live: Live, use: Json) -> Iterator[Finding]:
    template, given, versions = template_in(use), version_in(use), region.templates
    if (template, given) not in versions or (template, "$Latest") not in versions:
        return  # it has not been read
    meant, latest = versions[template, given], versions[template, "$Latest"]
    if meant is None or latest is None:
        what = f"version {given} of its launch template" if latest else "its launch template"
        cause = f"It will turn INVALID, since {what} {template} is gone."
        if live.status != "INVALID":
            remedy = "Update it to a template version that exists, or give its queues a new environment."
            yield about(live, Level.HAZARD, Rule.TEMPLATE_MISSING, cause, remedy)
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
    yield about(live, Level.NOTE, Rule.TEMPLATE_NOT_APPLIED, cause, remedy)


def _idle(region: Region, live: Live) -> Iterator[Finding]:
    least = resources_of(live.data).get("minvCpus") or 0
    if not least or region.placed is None or region.placed.gaps:
        return
    if (in_use := sum(job.vcpus for job in region.jobs_on(live.name))) < least:
        cause = f"minvCpus keeps {count(least, 'vCPU')} running and paid for, and jobs use {in_use:g} now."
        remedy = "Set minvCpus to 0, unless jobs must start without waiting for an instance."
        yield about(live, Level.NOTE, Rule.IDLE_CAPACITY, cause, remedy)
