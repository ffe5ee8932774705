"""What has left the tool's state but not AWS, and goes with an environment.

A queue that was used lately outlives its delete, and so do its definitions and its policy. A tool never says
that it is destroying everything, but it deletes an environment last. So that delete finishes them, unless
something shows that the configuration lives on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.lifecycle.options import Options
from batchwright.model.live import Live
from batchwright.model.observed import Reads, UseOfRevisions
from batchwright.model.values import Address, Kind, name_in
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.workbench import Workbench
from batchwright.runner.survey import Survey


@dataclass(frozen=True)
class Leftovers:
    queues: frozenset[Address] = frozenset()  # the removed ones that list the environment
    is_destroy: bool = False  # then recent use does not hold those queues
    supports: frozenset[Address] = frozenset()  # their policies, and their other environments
    used_revisions: Sequence[Live] = ()  # of removed definitions, while those queues still exist


def find(bench: Workbench, survey: Survey, spec: ResourceSpec) -> Leftovers:
    if spec.kind is not Kind.COMPUTE_ENVIRONMENT:
        return Leftovers()
    fleet = survey.fleet()
    listing = (queue for member in fleet.own(spec.name).members for queue in fleet.queues_of(member))
    queues = [queue for queue in listing if _is_removed(bench, queue)]
    if not queues:
        return Leftovers()
    environments = [member for queue in queues for member in fleet.members_of(queue)]
    policies = filter(None, (queue.data.get("schedulingPolicyArn") for queue in queues))
    supports = _addresses(environments) | {Address(Kind.SCHEDULING_POLICY, name_in(arn)) for arn in policies}
    found = Leftovers(_addresses(queues), supports=supports - {spec.address})
    if bench.claims.is_building or _serve_a_live_queue(bench, fleet, environments):
        return found
    return replace(found, is_destroy=True, used_revisions=_used(survey, _removed_revisions(bench)))


def freed(bench: Workbench, survey: Survey, found: Leftovers) -> list[Address]:
    """What the queues may have held, once they have gone. A definition that is used elsewhere is not."""
    if not found.queues or any(survey.observed.named(*queue) for queue in found.queues):
        return []
    definitions = _addresses(found.used_revisions) - _addresses(_used(survey, found.used_revisions))
    # This run's own deletes go on side by side, and may have read their use while the queues were there.
    deleted = {address for address in bench.claims.given_up if address.kind is Kind.JOB_DEFINITION}
    everything = found.supports | definitions | (deleted if found.is_destroy else set())
    return sorted(address for address in everything if not bench.claims[address].is_wanted)


def _is_removed(bench: Workbench, queue: Live) -> bool:
    """A read may not show yet the mark that this run has just made."""
    address = Address(queue.kind, queue.name)
    is_marked = bool(queue.removed_at) and queue.owner == bench.stack.name
    return (is_marked or address in bench.claims.given_up) and not bench.claims[address].is_wanted


def _serve_a_live_queue(bench: Workbench, fleet: Fleet, environments: Sequence[Live]) -> bool:
    queues = (queue for member in environments for queue in fleet.queues_of(member))
    return any(not queue.removed_at and not _is_removed(bench, queue) for queue in queues)


def _removed_revisions(bench: Workbench) -> list[Live]:
    reads = Reads(bench.stack.name, {Kind.JOB_DEFINITION: frozenset()}, discover=True)
    revisions = Survey(bench.aws, bench.stack, Options(), reads).observed.all(Kind.JOB_DEFINITION)
    return [live for live in revisions if live.removed_at and live.owner == bench.stack.name]


def _used(survey: Survey, revisions: Sequence[Live]) -> list[Live]:
    """Where the use cannot be read, they may all be in use."""
    if not revisions:
        return []
    survey.options = survey.options.at_any_cost()
    scan = survey.scan(UseOfRevisions(frozenset(live.arn for live in revisions), survey.aws.clock.now()))
    return [live for live in revisions if scan.gaps or live.arn in scan.uses]


def _addresses(lives: Iterable[Live]) -> frozenset[Address]:
    return frozenset(Address(live.kind, live.logical_name) for live in lives)
