"""`--target`, `--replace` and `--refresh-images`: what a run is aimed at, and what that takes along."""

from collections.abc import Callable, Collection, Iterable

from batchwright.aws.client import Aws
from batchwright.kinds.compute_environment import images
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.options import Aim, Options
from batchwright.model.desired import Resource, Stack
from batchwright.model.memory import Memory
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import FORMER, Address, Kind, references
from batchwright.operations import addresses
from batchwright.runner import planner
from batchwright.runner.survey import Survey


def aimed_survey(
    aws: Aws, stack: Stack, options: Options, targets: Collection[str], replacing: Collection[str]
) -> Survey:
    forced = _replaceable(stack, replacing)
    addresses.require_a_list(targets)
    survey = _survey_around(aws, stack, options, targets, forced) if targets else Survey(aws, stack, options)
    owned = _no_longer_in_the_file(survey) if targets else []
    aimed = [*addresses.addresses_in(stack, targets, owned), *forced]
    # A pattern does not say that each resource under it is ours to take.
    named = frozenset(addresses.addresses_in(stack, [text for text in targets if "*" not in text], owned))
    survey.options = options._replace(aim=Aim(_within_reach(stack, aimed) if targets else None, named=named))
    context = survey.context()
    banned = {
        address: frozenset(identities(context, stack.resources[address]))
        for address in forced
        if (identities := KINDS[address.kind].identities)
    }
    survey.options = options._replace(aim=survey.options.aim._replace(replace=banned))
    if targets:
        scope = _with_what_they_need(survey, aimed)
        survey.options = options._replace(aim=survey.options.aim._replace(scope=scope))
    return survey


def _replaceable(stack: Stack, texts: Collection[str]) -> list[Address]:
    found = addresses.addresses_in(stack, texts)
    if fixed := next((address for address in found if KINDS[address.kind].identities is None), None):
        cause = "It cannot be replaced under its name without ending the work in it"
        remedy = "Give it a new name instead: the old one goes once its work is done."
        if str(fixed) not in texts:
            remedy = f"If it is not meant, narrow --replace. {remedy}"
        raise BatchwrightError(cause, remedy, str(fixed))
    return found


def _survey_around(
    aws: Aws, stack: Stack, options: Options, targets: Collection[str], forced: Iterable[Address]
) -> Survey:
    """It reads all that the targets may stand for or need. Only for a pattern is that the whole stack."""
    if any("*" in text or text.endswith(FORMER) for text in targets):
        return Survey(aws, stack, options)
    spelled = list(filter(None, map(addresses.as_written, targets)))  # each may have left the file
    scope = _within_reach(stack, [*addresses.addresses_in(stack, targets, spelled), *forced])
    return Survey(aws, stack, options._replace(aim=Aim(scope)))


def _no_longer_in_the_file(survey: Survey) -> list[Address]:
    context = survey.context()
    lives = (live for kind in KINDS for live in survey.observed.all(kind))
    return [
        context.address_of(live)
        for live in lives
        if live.owner == survey.stack.name and not context.in_file(live) and not live.is_temporary
    ]


def _within_reach(stack: Stack, aimed: Iterable[Address]) -> frozenset[Address]:
    return _closure(stack, aimed, lambda user, used: True)


def _with_what_they_need(survey: Survey, aimed: Iterable[Address]) -> frozenset[Address]:
    """What they refer to comes along only if it is not there to be used, or gives a value that is changing.

    This pass has no scans, so it takes every environment to be busy. The answer thus does not move with jobs.
    """
    stack, context, deployed = survey.stack, survey.context(), survey.deployed_attributes()
    options = survey.options.retiring(False)
    this_pass = planner.plan(stack, survey.observed, options, Memory(), survey.observed_at)

    def is_needed(user: Resource, used: Resource) -> bool:
        rules, address = KINDS[used.address.kind], used.address
        live = rules.deployed(context, used)
        if live is None or live.owner is None or live.removed_at:
            return True
        canary = user.lifecycle.canary_definition
        refs = [ref for ref in references([user.request, dict(user.tags), canary]) if ref.address == address]
        # An environment that cannot serve as it is may yet turn out to need replacing.
        may_move = (
            rules.name_changes and address in this_pass.unready and used.lifecycle.rollout != "in-place"
        )
        now, then = deployed[address], this_pass.attributes.get(address, {})
        return any(may_move or now.get(ref.attribute) != then.get(ref.attribute) for ref in refs)

    return _closure(stack, aimed, is_needed)


def _closure(
    stack: Stack, aimed: Iterable[Address], follows: Callable[[Resource, Resource], bool]
) -> frozenset[Address]:
    found = set(aimed)
    pending = [stack.resources[address] for address in found if address in stack.resources]
    while pending:
        user = pending.pop()
        for address in (user.depends_on | user.names_ahead) - found:
            if follows(user, stack.resources[address]):
                found.add(address)
                pending.append(stack.resources[address])
    return frozenset(found)


def aim_at_outdated_images(survey: Survey) -> None:
    """Adds the environments within the aim for which Batch has a newer AMI to what is replaced.

    Only their outdated members are ruled out, so a refresh that was interrupted keeps its new one.
    """
    fleet, aim = survey.fleet(), survey.options.aim
    banned, warnings = dict(aim.replace), list(survey.stack.warnings)
    for address, resource in survey.stack.resources.items():
        if address.kind is not Kind.COMPUTE_ENVIRONMENT or not fleet.context.in_scope(address):
            continue
        members = fleet.own(resource.name).members
        serving = fleet.best_proved(members)
        if serving is None or not images.has_an_update(serving):
            continue
        if obstacle := images.why_not_refreshed(resource, serving):
            cause, remedy = obstacle
            warnings.append(Problem(f"Its AMI is not refreshed, because {cause}", remedy, str(address)))
        else:
            outdated = (member.name for member in members if images.has_an_update(member))
            banned[address] = banned.get(address, frozenset()).union(outdated)
    survey.options = survey.options._replace(aim=aim._replace(replace=banned))
    survey.stack = survey.stack._replace(warnings=tuple(warnings))
