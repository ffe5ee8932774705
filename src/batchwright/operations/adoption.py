"""Refuses to adopt what a CloudFormation stack manages, since its next deploy would undo ours (CF16-CF18)."""

from collections import defaultdict

from batchwright.aws import cloudformation
from batchwright.aws.errors import AwsError
from batchwright.foreign.dialects.cloudformation_types import TYPES, physical_ids
from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.tags import CLOUDFORMATION_STACK
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed
from batchwright.runner import planner
from batchwright.runner.survey import Survey

_MOST_REVISIONS = 3  # the stack's own may not be the newest


def managed_by_cloudformation(survey: Survey) -> list[Problem]:
    context, by_stack = survey.context(), defaultdict[str, list[str]](list)
    unasked: dict[Address, Problem] = {}

    def owner_of(address: Address, live: Live) -> str | None:
        lives = context.observed.named(live.kind, live.name) if live.kind is Kind.JOB_DEFINITION else [live]
        # A tag may outlive its stack, but it tells which revision to ask about.
        likely = sorted(lives, key=lambda one: CLOUDFORMATION_STACK not in one.tags)[:_MOST_REVISIONS]
        ids = dict.fromkeys(physical_id for one in likely for physical_id in physical_ids(one))
        try:
            return cloudformation.owner(survey.aws, TYPES[address.kind], ids)
        except AwsError as error:
            unasked[address] = error.problems[0]
            return None

    adopted = [(address, live) for address, live in planner.adoptions(context).items() if live.kind in TYPES]
    stacks = survey.aws.each(lambda one: owner_of(*one), adopted)
    for (address, _), stack in zip(adopted, stacks, strict=True):
        if stack:
            by_stack[stack].append(str(address))
    found = [
        Problem(
            f"The CloudFormation stack {stack} manages {listed(addresses, most=10)}",
            "If that stack is someone else's, choose other names. Otherwise take them out of it with"
            " DeletionPolicy: Retain, and then adopt them. For the steps, run"
            f" `batchwright import --stack {survey.stack.name} --from-cloudformation {stack}`.",
        )
        for stack, addresses in by_stack.items()
    ]
    if unasked:
        why = unasked[min(unasked)]
        cause = f"It is not known whether CloudFormation manages {listed(map(str, sorted(unasked)))}"
        found.append(Problem(f"{cause}: {why.cause}", why.remedy))
    return found
