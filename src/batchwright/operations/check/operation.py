"""`check`: reads whichever tool's plan it is given, and judges it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from batchwright.findings.changes.evidence import Evidence
from batchwright.findings.changes.judge import blind_spots, judge
from batchwright.findings.verdict import Verdict
from batchwright.foreign.files import SavedChangeSet, Template, read_plan
from batchwright.foreign.planned import ToolPlan
from batchwright.model.desired import LeftOut
from batchwright.model.masking import redact_problems
from batchwright.model.problems import BatchwrightError

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


@dataclass(frozen=True)
class Asked:
    """The fields from `before` to `old_parameters` are for CloudFormation. `before` implies offline."""

    file: Path | BinaryIO | None
    offline: bool = False
    before: Path | None = None
    stacks: Sequence[str] = ()
    change_set: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    old_parameters: Mapping[str, str] = field(default_factory=dict)
    left_out: LeftOut = field(default_factory=LeftOut)


def check(asked: Asked, region: str | None, connection: Mapping[str, Any]) -> Verdict:
    """`connection` is for `Aws`."""
    _require_sound(asked)

    @cache
    def connect(region_in_app: str | None) -> "Aws":
        from batchwright.aws.client import Aws

        return Aws(region=region or region_in_app, **connection)

    is_a_file = asked.file is not None and not (isinstance(asked.file, Path) and asked.file.is_dir())
    found = read_plan(asked.file) if asked.file and is_a_file else None
    if not isinstance(found, ToolPlan):
        found = _of_cloudformation(asked, found, region, connect)
    elif asked.before or asked.stacks or asked.parameters:
        cause = "--before, --stack and --parameter are for CloudFormation, and this is a plan"
        raise BatchwrightError(cause, "Leave them out.")
    if asked.offline or asked.before:
        return check_offline(found)
    from batchwright.operations.check.online import check_online

    return check_online(found, asked.left_out, region=region, **connection)


def _require_sound(asked: Asked) -> None:
    stacks, change_set = asked.stacks, asked.change_set
    mistakes = {
        "Stacks are given as a list": isinstance(stacks, str),
        "Give a FILE to check, or --change-set": not (asked.file or change_set),
        "--change-set goes without FILE, --before, --offline and --parameter": change_set
        and (asked.file or asked.before or asked.offline or asked.parameters),
        "A change set's name needs one --stack": change_set
        and (stacks[1:] or not (stacks or change_set.startswith("arn:"))),
        "--stack reads AWS, so it goes without --before and --offline": stacks
        and (asked.before or asked.offline),
        "--before-parameter goes with --before": asked.old_parameters and not asked.before,
        "--stack cannot be empty": "" in stacks,
    }
    if mistake := next((text for text, is_made in mistakes.items() if is_made), None):
        raise BatchwrightError(mistake, "See `batchwright check --help`.")


def check_offline(plan: ToolPlan) -> Verdict:
    gaps = redact_problems(blind_spots(plan), plan.secrets)
    return Verdict(plan.tool, judge(plan, Evidence()), gaps, online=False)


def _of_cloudformation(
    asked: Asked,
    found: Template | SavedChangeSet | None,
    region: str | None,
    connect: Callable[[str | None], "Aws"],
) -> ToolPlan:
    from batchwright.foreign.cloudformation import reading

    if asked.change_set:
        return reading.of_change_set(asked.change_set, next(iter(asked.stacks), None), connect)
    path = asked.file if isinstance(asked.file, Path) else Path("standard input")
    if isinstance(found, SavedChangeSet):
        if asked.offline or asked.before:
            cause = "a saved change set leaves out the templates, so the check would be incomplete"
            remedy = "Check it online, or give the two templates: NEW --before OLD."
            raise BatchwrightError(cause, remedy, str(path))
        return reading.of_change_set(found.id, None, connect)
    new = reading.Proposal(path, found.text if found else None, asked.parameters)
    if asked.before:
        return reading.against_files(new, reading.Proposal(asked.before, None, asked.old_parameters), region)
    if asked.offline:
        remedy = "Give the template or the cdk.out folder that is deployed, with --before."
        raise BatchwrightError("there is nothing to compare it with offline", remedy, str(path))
    return reading.against_deployed(new, asked.stacks, connect)
