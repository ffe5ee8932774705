"""Judges another tool's plan, with the engine's own scan of what is running. It only reads."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from batchwright.check.evidence import Evidence, Questions, Region, Reliances
from batchwright.check.findings import Verdict
from batchwright.check.judge import blind_spots, judge
from batchwright.check.uses import with_uses
from batchwright.foreign.planned import Location, ToolPlan
from batchwright.kinds.compute_environment import reliances
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options
from batchwright.model.desired import LeftOut, Stack
from batchwright.model.live import Live
from batchwright.model.masking import redact_problem, redact_problems
from batchwright.model.memory import Memory
from batchwright.model.observed import Need, Observed, Scan
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.region.holders import Holders

if TYPE_CHECKING:
    from batchwright.aws.client import Aws

_OR_OFFLINE = "Or pass --offline to judge the file alone."


def check_offline(plan: ToolPlan) -> Verdict:
    return Verdict(
        plan.tool, judge(plan, Evidence()), redact_problems(blind_spots(plan), plan.secrets), online=False
    )


def check_online(
    plan: ToolPlan, left_out: LeftOut, *, region: str | None = None, **connection: Any
) -> Verdict:
    """Each resource is looked for in its own region, unless `region` is given. `connection` is for `Aws`."""
    from batchwright.aws.client import Aws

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

    by_region: dict[str, dict[Location, Questions]] = {}
    for location, questions in unasked.questions.items():
        if location.account in (None, account):
            by_region.setdefault(region or location.region or home.region, {})[location] = questions
    regions = {}
    for name, asked in by_region.items():
        aws = home if name == home.region else Aws(region=name, **connection)
        sources = {source for questions in asked.values() for source in questions.sources}
        going = {change for questions in asked.values() for change in questions.going}
        scan, fleet = _read(aws, Questions(sources, going, any(q.fleet for q in asked.values())), left_out)
        relied_on, unread = _reliances(aws, scan, fleet, asked.values())
        gaps += [*scan.gaps, *unread]
        for location in asked:
            is_elsewhere = location.region not in (None, name)
            if is_elsewhere:
                cause = f"--region is {name}, but the plan has resources in {location.region}"
                gaps.append(Problem(cause, "Leave --region out."))
            regions[location] = Region(scan, fleet, relied_on, not (scan.gaps or unread or is_elsewhere))
    masked = dict.fromkeys(redact_problem(gap, plan.secrets) for gap in gaps)
    return Verdict(plan.tool, judge(plan, Evidence(regions)), tuple(masked), online=True)


def _account_of(aws: "Aws") -> str:
    try:
        aws.region  # noqa: B018
    except BatchwrightError as error:
        first = error.problems[0]
        remedy = "Pass --region, or set AWS_REGION." if "--region" in first.remedy else first.remedy
        raise BatchwrightError(replace(first, remedy=f"{remedy} {_OR_OFFLINE}")) from error
    try:
        return aws.account
    except BatchwrightError as error:
        problems = (replace(p, remedy=f"{p.remedy} {_OR_OFFLINE}".lstrip()) for p in error.problems)
        raise BatchwrightError(problems) from error


def _reliances(
    aws: "Aws", scan: Scan, fleet: Fleet, asked: Collection[Questions]
) -> tuple[Reliances, list[Problem]]:
    of_environments, of_revisions, gaps = {}, {}, list[Problem]()
    for live in fleet.environments.values() if any(one.reliances for one in asked) else ():
        if fleet.jobs_on(live) or live.is_superseded or live.removed_at:
            of_environments[live.name] = reliances.of(live.data)
            try:
                of_environments[live.name] |= reliances.in_full(aws, live.data, exists=True)
            except BatchwrightError as error:
                gaps += error.problems
    if any(one.revision_reliances for one in asked):
        try:
            of_revisions = definition_reliances.of_revisions(aws, Holders(scan).revisions_at_work())
        except BatchwrightError as error:
            gaps += error.problems
    return Reliances(of_environments, of_revisions), gaps


def _read(aws: "Aws", asked: Questions, left_out: LeftOut) -> tuple[Scan, Fleet]:
    from batchwright.aws.scans import Reach, Scanner

    scanner, gaps = Scanner(aws), list[Problem]()

    def every(kind: Kind) -> list[Live]:
        try:
            return KINDS[kind].reader(aws).find() if asked.fleet else []
        except BatchwrightError as error:
            gaps.extend(error.problems)
            return []

    environments, queues = every(Kind.COMPUTE_ENVIRONMENT), every(Kind.JOB_QUEUE)
    holders = scanner.holders(Reach.without(left_out, asked.sources)) if asked.sources else Scan()
    holders = with_uses(aws, scanner, holders, asked.going)
    placed = scanner.jobs(queues)
    scan = replace(holders, gaps=list(dict.fromkeys([*gaps, *holders.gaps, *placed.gaps])))
    return scan, fleet_of(aws, environments, queues, placed)


def fleet_of(aws: "Aws", environments: Iterable[Live], queues: Iterable[Live], placed: Scan) -> Fleet:
    """Everyone's, seen from no stack."""
    resources = {
        Kind.COMPUTE_ENVIRONMENT: {live.name: [live] for live in environments},
        Kind.JOB_QUEUE: {live.name: [live] for live in queues},
    }
    observed = Observed(aws.partition, aws.region, aws.account, resources, {Need.JOBS: placed})
    return Fleet(Context(KINDS, Stack(""), observed, Options(), Memory(), aws.clock.now()))
