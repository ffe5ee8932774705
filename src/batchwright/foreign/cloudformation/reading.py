"""Finds the two sides that a check compares: on disk, in AWS, or in a change set."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from batchwright.aws import cloudformation
from batchwright.aws.client import Aws
from batchwright.aws.lookups import AwsLookups
from batchwright.foreign.cloudformation import deployed, local
from batchwright.foreign.cloudformation.comparison import plan_of
from batchwright.foreign.cloudformation.parameters import IN_SSM
from batchwright.foreign.cloudformation.sources import CfnSource, Pair
from batchwright.foreign.planned import Location, ToolPlan
from batchwright.model.found import home_of
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError
from batchwright.model.words import listed

_SSM_PATH = re.compile(r"/|arn:[\w-]+:ssm:")
Connect = Callable[[str | None], Aws]  # takes the region that the app gives


@dataclass(frozen=True)
class Proposal:
    """A template or a cdk.out folder. `text` is the file's, if it has been read."""

    path: Path
    text: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)


def against_files(new: Proposal, old: Proposal, region: str | None) -> ToolPlan:
    befores, afters = _offline(old, region), _offline(new, region)
    if len(befores) == len(afters) == 1 and not (befores[0].name and afters[0].name):
        return _planned([Pair(befores[0], afters[0])], str(new.path))
    if not all(one.name for one in (*befores, *afters)):
        cause = "One side is a single template, and the other has several stacks"
        raise BatchwrightError(cause, "Give two cdk.out folders, or two templates.")
    pairs = [Pair(_namesake(after, befores), after) for after in afters]
    if not any(pair.before for pair in pairs):
        cause = f"The two have no stack in common: {listed(one.name for one in befores)} came before"
        raise BatchwrightError(cause, "Give two builds of one app, or two templates.", str(old.path))
    # `cdk deploy` leaves a stack that the app no longer has.
    left = [Pair(one, one) for one in befores if not any(pair.before is one for pair in pairs)]
    return _planned([*pairs, *left], str(new.path))


def _offline(side: Proposal, region: str | None) -> list[CfnSource]:
    """SSM cannot be asked, so the text given for an SSM-typed parameter is its value, unless it is a path."""
    return [
        replace(
            source,
            location=source.location._replace(region=source.location.region or region),
            resolved={key: text for key, text in source.parameters.items() if not _SSM_PATH.match(text)},
        )
        for source in _sources(side, local.nothing_remote)
    ]


def _namesake(after: CfnSource, befores: Sequence[CfnSource]) -> CfnSource | None:
    namesakes = (one for one in befores if one.name == after.name)
    return next((one for one in namesakes if one.location.may_be(after.location)), None)


def against_deployed(new: Proposal, names: Sequence[str], connect: Connect) -> ToolPlan:
    """Checks the named stacks, or every stack of the app if `names` is empty."""
    sources = _sources(new, lambda location: deployed.fetch(connect(None), location))
    if not sources[0].name and len(names) != 1:
        remedy = "Name its deployed stack once with --stack NAME, or give the old template with --before OLD."
        raise BatchwrightError("a template is checked against one other", remedy, str(new.path))
    pairs = [_deployed_pair(one, bool(names), connect) for one in _chosen(sources, names)]
    if not names and not any(pair.before for pair in pairs):  # more likely the wrong place than a new app
        aws = connect(sources[0].location.region)
        cause = f"None of the app's stacks is deployed in {aws.region} of account {aws.account}"
        raise BatchwrightError(cause, "Check the region and the account. A first deploy needs no check.")
    return _planned(pairs, str(new.path))


def _chosen(sources: Sequence[CfnSource], names: Sequence[str]) -> list[CfnSource]:
    if len(sources) == len(names) == 1:
        return [replace(sources[0], name=names[0])]
    known = [one.name for one in sources]
    for name in sorted(set(names) - set(known)):
        remedy = did_you_mean(nearest(name, known), f"It has {listed(known)}.")
        raise BatchwrightError(f"The app has no stack {name}", remedy)
    return [one for one in sources if one.name in names or not names]


def _deployed_pair(after: CfnSource, must_exist: bool, connect: Connect) -> Pair:
    account, region = after.location
    aws = connect(region)
    if account not in (None, aws.account):
        cause = f"These credentials are for account {aws.account}, but the stack {after.name} is in {account}"
        raise BatchwrightError(cause, "Use credentials for it, or choose others with --stack.")
    stack = (cloudformation.stack if must_exist else cloudformation.find_stack)(aws, after.name)
    before = deployed.as_deployed(aws, stack, after.text_at, processed=False) if stack else None
    deployed_tags = before.tags if before and before.tags else {}  # `cdk deploy --tags` are in no manifest
    after = replace(
        after,
        location=Location(aws.account, aws.region),
        tags={**deployed_tags, **(after.tags or {})},
        ssm_value=AwsLookups(aws).parameter,
        importers=partial(cloudformation.importers, aws),
    )
    return Pair(deployed.in_ascii(before), deployed.in_ascii(after)) if before else Pair(None, after)


def of_change_set(name: str, stack: str | None, connect: Connect) -> ToolPlan:
    aws = connect(home_of(name)[0] or None)
    return _planned(deployed.change_set_pairs(aws, name, stack), "")


def _sources(side: Proposal, fetch: local.Fetch) -> list[CfnSource]:
    """The side's stacks, each with the parameters that the user has given."""
    sources = local.sources_at(side.path, fetch, side.text)
    declared = [name for one in sources for name in one.template["Parameters"]]
    own = {key: text for key, text in side.parameters.items() if not key.startswith(IN_SSM)}
    in_ssm = {key.removeprefix(IN_SSM): text for key, text in side.parameters.items() if key not in own}
    for name in sorted(own.keys() - set(declared)):
        remedy = did_you_mean(nearest(name, declared), "Check its name.")
        raise BatchwrightError(f"it has no parameter {name}", remedy, str(side.path))
    return [replace(one, parameters=own, given_ssm=in_ssm) for one in sources]


def _planned(pairs: Sequence[Pair], place: str) -> ToolPlan:
    try:
        return plan_of(pairs)
    except RecursionError:
        cause = "its resources refer to each other in too long a chain"
        raise BatchwrightError(cause, "Check a change set of a smaller stack.", place) from None
    except (LookupError, TypeError, AttributeError, ValueError):
        cause = "a value in it, or in the template before it, has a shape that CloudFormation does not take"
        raise BatchwrightError(cause, "cfn-lint shows where.", place) from None
