"""A resource on its way into a stack file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from batchwright.kinds._old_rules import RULES
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.registry import KINDS, name_in
from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.tags import STACK
from batchwright.model.values import Address, Json, Kind, Unknown, leaves
from batchwright.stackfile.links import task_targets
from batchwright.stackfile.nodes import DEEPEST, is_deeper_than

# Stands for a value that its source marks secret.
SECRET = Unknown("(secret)")
ALL_TAGS = "batchwright:*"  # among recorded tags: all that are not listed are secret
TOO_DEEP = f"it is nested deeper than a stack file's limit of {DEEPEST} levels"
# After a `$`, a reference would read as the escape `$${{`.
ARN = re.compile(
    r"(?<![\w$])arn:[a-z-]+:(?:batch|states):[a-z0-9-]+:\d{12}:"
    r"(?:job-definition/[\w-]+(?::\d+)?|job-queue/[\w-]+|stateMachine:[\w.+=@-]+)"
)


@dataclass(eq=False)
class Found:
    """`name` is the one that the stack file uses. `aliases` are what else others may call it."""

    kind: Kind
    name: str
    arn: str
    request: Json
    tags: Mapping[str, str]
    aliases: set[str] = field(default_factory=set)
    number: int = 0  # a definition's current revision, or a template's latest version
    default_version: int = 0
    live: Live | None = None
    origins: list[str] = field(default_factory=list)  # its Terraform addresses or Pulumi URNs
    marked: Json = field(default_factory=dict)  # the recorded request and tags, with SECRET in places
    fault: str = ""  # why the request cannot be used
    notes: list[Problem] = field(default_factory=list)

    @property
    def address(self) -> Address:
        # The stack file would take such a key for a comment.
        is_comment = self.name.startswith(("_comment", "//"))
        return Address(self.kind, f"x{self.name}" if is_comment else self.name)

    @property
    def owner(self) -> str | None:
        return self.tags.get(STACK)

    def note(self, cause: str, remedy: str = "") -> None:
        problem = Problem(cause, remedy, str(self.address))
        if problem not in self.notes:
            self.notes.append(problem)

    def drop_if_too_deep(self) -> None:
        """A stack file could not hold it, under its section and its key."""
        if is_deeper_than(DEEPEST - 2, self.request):
            self.request, self.fault = {}, TOO_DEEP

    def linked_names(self) -> Iterator[tuple[Kind, str]]:
        if self.kind is Kind.COMPUTE_ENVIRONMENT:
            for use in compute_environment.template_uses(self.request):
                yield Kind.LAUNCH_TEMPLATE, str(use.get("launchTemplateId") or use["launchTemplateName"])
        elif self.kind is Kind.JOB_QUEUE:
            order = self.request.get(job_queue.ORDER)
            for entry in order if isinstance(order, list) else ():
                if isinstance(entry, dict):
                    yield Kind.COMPUTE_ENVIRONMENT, name_in(str(entry.get("computeEnvironment")))
            if policy := self.request.get("schedulingPolicyArn"):
                yield Kind.SCHEDULING_POLICY, name_in(str(policy))
        elif self.kind is Kind.STATE_MACHINE:
            for kind, text in task_targets(self.request.get("definition")):
                if is_local(text, self.arn):
                    yield kind, name_in(text).partition(":")[0]
            for arn in arns_in(self.request.get("definition")):
                if is_local(arn, self.arn):
                    yield kind_and_name(arn)


def of_live(live: Live) -> Found:
    name = live.logical_name if live.owner else live.name
    found = Found(live.kind, name, live.arn, {}, live.tags, {live.name})
    try:
        found.request = RULES[live.kind].request_of(live)
    except RecursionError:
        found.fault = TOO_DEEP
    found.drop_if_too_deep()
    found.live, found.number = live, live.revision
    if live.kind is Kind.LAUNCH_TEMPLATE:
        found.aliases.add(live.data["LaunchTemplateId"])
        found.number, found.default_version = launch_template.latest(live), live.data["DefaultVersionNumber"]
    return found


def by_name(everything: Iterable[Found]) -> dict[tuple[Kind, str], Found]:
    return {(found.kind, name): found for found in everything for name in (found.name, *found.aliases)}


def home_of(arn: str) -> tuple[str, str]:
    """The region and the account, or empty texts."""
    region, account = [*arn.split(":"), "", "", "", ""][3:5]
    return region, account


def is_local(name_or_arn: str, beside: str) -> bool:
    return not name_or_arn.startswith("arn:") or home_of(name_or_arn) == home_of(beside)


def kind_and_name(arn: str) -> tuple[Kind, str]:
    """Raises LookupError for the ARN of anything else."""
    resource = arn.split(":", 5)[5]
    for kind, info in KINDS.items():
        if resource.startswith(info.arn_format):
            return kind, resource.removeprefix(info.arn_format).partition(":")[0]
    raise LookupError(arn)


def arns_in(document: object) -> Iterator[str]:
    for leaf in leaves(document):
        if isinstance(leaf, str):
            yield from ARN.findall(leaf)
