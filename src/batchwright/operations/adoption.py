"""Says what `--adopt` would take from a CloudFormation stack, which would not know (CF16-CF18)."""

from collections import defaultdict
from collections.abc import Sequence

from batchwright.aws import cloudformation
from batchwright.aws.errors import AwsError
from batchwright.dialects.cloudformation_types import TYPES, physical_ids
from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.tags import CLOUDFORMATION_STACK
from batchwright.model.values import Address
from batchwright.model.words import listed
from batchwright.runner.survey import Survey

_MOST_REVISIONS = 3  # the stack's own may not be the newest


def taken_from_cloudformation(survey: Survey) -> list[Problem]:
    context, by_stack = survey.context(), defaultdict[str, list[str]](list)
    unasked: dict[Address, Problem] = {}

    def owner_of(address: Address, lives: Sequence[Live]) -> str | None:
        # A tag may outlive its stack, but it tells which revision to ask about.
        likely = sorted(lives, key=lambda live: CLOUDFORMATION_STACK not in live.tags)[:_MOST_REVISIONS]
        ids = dict.fromkeys(one for live in likely for one in physical_ids(live))
        try:
            return cloudformation.owner(survey.aws, TYPES[address.kind], ids)
        except AwsError as error:
            unasked[address] = error.problems[0]
            return likely[0].tags.get(CLOUDFORMATION_STACK)

    adopted = [
        (address, lives)
        for address, resource in survey.stack.resources.items()
        if (lives := context.observed.named(address.kind, resource.name))
        and lives[0].owner is None
        and context.owns(lives[0])
        and address.kind in TYPES
    ]
    for (address, _), stack in zip(
        adopted, survey.aws.each(lambda one: owner_of(*one), adopted), strict=True
    ):
        if stack:
            by_stack[stack].append(str(address))
    found = [
        Problem(
            f"The CloudFormation stack {stack} manages {listed(addresses, most=10)}. After --adopt, its next "
            "deploy may still change or delete them",
            f"Hand them over first: `batchwright import --from-cloudformation {stack}` prints the steps.",
        )
        for stack, addresses in by_stack.items()
    ]
    if unasked:
        why = unasked[min(unasked)]
        cause = f"It is not known whether CloudFormation manages {listed(map(str, sorted(unasked)))}"
        found.append(Problem(f"{cause}: {why.cause}", why.remedy))
    return found
