"""Judges another tool's plan, with the engine's own scan of what is running. It only reads."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from batchwright.findings.changes.evidence import Evidence, Questions
from batchwright.findings.changes.judge import blind_spots, judge
from batchwright.findings.verdict import Verdict
from batchwright.foreign.planned import Location, ToolPlan
from batchwright.kinds.compute_environment import reliances
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.kinds.registry import KINDS
from batchwright.model.desired import LeftOut
from batchwright.model.live import Live
from batchwright.model.masking import redact_problem, redact_problems
from batchwright.model.observed import Scan
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.operations.check.uses import last_uses
from batchwright.region.capacity import Capacity
from batchwright.region.region import Region, Reliances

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
        seen = _read(aws, Questions(sources, going, any(q.fleet for q in asked.values())), left_out)
        seen = _with_reliances(aws, seen, asked.values())
        for location in asked:
            cause = f"--region is {name}, but the plan has resources in {location.region}"
            elsewhere = [] if location.region in (None, name) else [Problem(cause, "Leave --region out.")]
            regions[location] = replace(seen, gaps=[*seen.gaps, *elsewhere])
            gaps += regions[location].gaps
    masked = dict.fromkeys(redact_problem(gap, plan.secrets) for gap in gaps)
    return Verdict(plan.tool, judge(plan, Evidence(regions)), tuple(masked), online=True)


def _account_of(aws: "Aws") -> str:
    from batchwright.aws.errors import NoRegionError

    try:
        aws.region  # noqa: B018
        return aws.account
    except NoRegionError as error:
        remedy = f"Pass --region, or set AWS_REGION. {_OR_OFFLINE}"
        raise BatchwrightError(replace(error.problems[0], remedy=remedy)) from error
    except BatchwrightError as error:
        problems = (replace(p, remedy=f"{p.remedy} {_OR_OFFLINE}".lstrip()) for p in error.problems)
        raise BatchwrightError(problems) from error


def _with_reliances(aws: "Aws", seen: Region, asked: Collection[Questions]) -> Region:
    of_environments, of_revisions, gaps = {}, {}, list(seen.gaps)
    for live in seen.capacity.environments.values() if any(one.reliances for one in asked) else ():
        if seen.jobs_on(live.name) or live.is_superseded or live.removed_at:
            of_environments[live.name] = reliances.of(live.data)
            try:
                of_environments[live.name] |= reliances.in_full(aws, live.data, exists=True)
            except BatchwrightError as error:
                gaps += error.problems
    if any(one.revision_reliances for one in asked):
        try:
            of_revisions = definition_reliances.of_revisions(aws, seen.holders.revisions_at_work())
        except BatchwrightError as error:
            gaps += error.problems
    return replace(seen, reliances=Reliances(of_environments, of_revisions), gaps=gaps)


def _read(aws: "Aws", asked: Questions, left_out: LeftOut) -> Region:
    from batchwright.aws.scans import Reach, Scanner

    scanner, gaps = Scanner(aws), list[Problem]()

    def every(kind: Kind) -> list[Live]:
        try:
            return KINDS[kind].reader(aws).find() if asked.fleet else []
        except BatchwrightError as error:
            gaps.extend(error.problems)
            return []

    environments, queues = every(Kind.COMPUTE_ENVIRONMENT), every(Kind.JOB_QUEUE)
    scan = scanner.holders(Reach.without(left_out, asked.sources)) if asked.sources else Scan()
    uses, unread = last_uses(aws, scanner, scan, asked.going)
    placed = scanner.jobs(queues)
    gaps += [*(scan.gaps or unread), *placed.gaps]
    region = Region(aws.account, aws.region, Capacity(environments, queues), scan, gaps=gaps)
    return replace(region, read_at=aws.clock.now(), placed=placed, uses=uses)
