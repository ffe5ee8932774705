"""Judges another tool's plan, with the engine's own scan of what is running. It only reads."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.errors import NoRegionError
from batchwright.aws.scans import Reach, Scanner
from batchwright.findings.changes.evidence import Evidence, Question, Topic
from batchwright.findings.changes.judge import blind_spots, judge
from batchwright.findings.changes.revisions import current_revision
from batchwright.findings.verdict import Verdict
from batchwright.foreign.planned import Location, PlannedChange, Role, ToolPlan
from batchwright.kinds.compute_environment import reliances
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.kinds.registry import KINDS
from batchwright.model.desired import LeftOut, Source
from batchwright.model.live import Live
from batchwright.model.masking import redact_problems
from batchwright.model.observed import Scan, Use, UseOf
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.region.capacity import Capacity
from batchwright.region.region import Region

_OR_OFFLINE = "Or pass --offline to judge the file alone."


def check_online(
    plan: ToolPlan, left_out: LeftOut, *, region: str | None = None, **connection: Any
) -> Verdict:
    """Each resource is looked for in its own region, unless `region` is given. `connection` is for `Aws`."""
    located = (change.location.region for change in plan.changes if change.location.region)
    home = Aws(region=region or plan.region or next(located, None), **connection)
    account = _account_of(home)
    unasked = Evidence()
    judge(plan, unasked)
    gaps = blind_spots(plan)
    others = sorted({change.location.account or account for change in plan.changes} - {account})
    unseen = {location.account for location in unasked.questions}
    if others and (unseen.intersection(others) or all(c.location.account != account for c in plan.changes)):
        cause = (
            f"These credentials are for account {account}, but the plan has resources in {', '.join(others)}"
        )
        gaps.append(Problem(cause, f"Use credentials for that account. {_OR_OFFLINE}"))
    by_region = defaultdict[str, list[Location]](list)
    for location in unasked.questions:
        if location.account in (None, account):
            by_region[region or location.region or home.region].append(location)
    regions = {}
    for name, locations in by_region.items():
        aws = home if name == home.region else Aws(region=name, **connection)
        asked = {question for location in locations for question in unasked.questions[location]}
        seen = _with_reliances(aws, _read(aws, asked, left_out), asked)
        for location in locations:
            cause = f"--region is {name}, but the plan has resources in {location.region}"
            elsewhere = [] if location.region in (None, name) else [Problem(cause, "Leave --region out.")]
            regions[location] = replace(seen, gaps=[*seen.gaps, *elsewhere])
            gaps += regions[location].gaps
    findings = judge(plan, Evidence(regions))
    return Verdict(plan.tool, findings, redact_problems(gaps, plan.secrets), online=True)


def _account_of(aws: Aws) -> str:
    try:
        aws.region  # noqa: B018
        return aws.account
    except NoRegionError as error:
        remedy = f"Pass --region, or set AWS_REGION. {_OR_OFFLINE}"
        raise BatchwrightError(replace(error.problems[0], remedy=remedy)) from error
    except BatchwrightError as error:
        problems = (replace(p, remedy=f"{p.remedy} {_OR_OFFLINE}".lstrip()) for p in error.problems)
        raise BatchwrightError(problems) from error


@contextmanager
def _failing_into(gaps: list[Problem]) -> Iterator[None]:
    try:
        yield
    except BatchwrightError as error:
        gaps += error.problems


def _every(aws: Aws, kind: Kind, gaps: list[Problem]) -> list[Live]:
    with _failing_into(gaps):
        return KINDS[kind].reader(aws).find()
    return []


def _read(aws: Aws, asked: Collection[Question], left_out: LeftOut) -> Region:
    scanner, gaps = Scanner(aws), list[Problem]()
    environments, queues = (
        _every(aws, kind, gaps) if Topic.FLEET in asked else []
        for kind in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE)
    )
    sources = [one for one in asked if isinstance(one, Source)]
    scan = scanner.holders(Reach.without(left_out, sources)) if sources else Scan()
    uses, unread = _last_uses(aws, scanner, scan, [one for one in asked if isinstance(one, PlannedChange)])
    placed = scanner.jobs(queues)
    gaps += [*(scan.gaps or unread), *placed.gaps]
    region = Region(aws.account, aws.region, Capacity(environments, queues), scan, gaps=gaps)
    return replace(region, read_at=aws.clock.now(), placed=placed, uses=uses)


def _with_reliances(aws: Aws, seen: Region, asked: Collection[Question]) -> Region:
    of_environments, of_revisions, gaps = {}, {}, list(seen.gaps)
    for live in seen.capacity.environments.values() if Topic.ENVIRONMENT_RELIANCES in asked else ():
        if seen.jobs_on(live.name) or live.is_superseded or live.removed_at:
            of_environments[live.name] = reliances.of(live.data)
            with _failing_into(gaps):
                of_environments[live.name] |= reliances.in_full(aws, live.data, exists=True)
    if Topic.REVISION_RELIANCES in asked:
        with _failing_into(gaps):
            of_revisions = definition_reliances.of_revisions(aws, seen.holders.revisions_at_work())
    return replace(seen, environment_reliances=of_environments, revision_reliances=of_revisions, gaps=gaps)


def _last_uses(
    aws: Aws, scanner: Scanner, scan: Scan, going: Collection[PlannedChange]
) -> tuple[dict[tuple[Kind, str], Use], list[Problem]]:
    """The last use of what the plan deletes or deregisters. `scan` shows which of that exists."""

    def arn(kind: Kind, name: str) -> str:
        return KINDS[kind].arn(aws.partition, aws.region, aws.account, name)

    def named(role: Role) -> set[str | None]:
        return {change.old_name for change in going if change.role is role}

    now, gaps = aws.clock.now(), list[Problem]()
    queues = _every(aws, Kind.JOB_QUEUE, gaps) if named(Role.QUEUE) else []
    if gaps:
        return {}, gaps
    found = {
        (Kind.JOB_QUEUE, queue.name): scanner.use_of_queue(queue, now)
        for queue in queues
        if queue.name in named(Role.QUEUE)
    }
    is_express = {h.machine: h.express for h in scan.holders if h.source is Source.STATE_MACHINES}
    for name in sorted(is_express.keys() & named(Role.MACHINE)):
        machine = UseOf(arn(Kind.STATE_MACHINE, name), is_express=is_express[name])
        found[Kind.STATE_MACHINE, name] = scanner.use_of_machine(machine, now)
    definitions = [change for change in going if change.role is Role.JOB_DEFINITION]
    whole = {change.old_name for change in definitions if change.deletes}
    single = {(change.old_name, current_revision(change)) for change in definitions}
    active = (holder.revision for holder in scan.holders if holder.source is None and holder.revision)
    if keys := [
        (Kind.JOB_DEFINITION, f"{name}:{n}") for name, n in active if name in whole or (name, n) in single
    ]:
        found |= dict.fromkeys(keys, scanner.use_of_revisions([arn(*key) for key in keys], now, now))
    uses = {key: one.uses[arn(*key)] for key, one in found.items() if arn(*key) in one.uses}
    return uses, list(dict.fromkeys(gap for one in found.values() for gap in one.gaps))
