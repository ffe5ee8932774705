"""What calls an environment by name, and would be left behind when that name goes."""

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.lifecycle import evidence
from batchwright.lifecycle.callers import UNTIL_EXPRESS_ENDS, wait_for
from batchwright.lifecycle.context import NOT_SCANNED, Context, once_a_pass
from batchwright.lifecycle.options import RetentionFrom
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import STANDING_CALLERS, Holder, Need
from batchwright.model.tasks import Refused
from batchwright.model.timing import EXPRESS_LIFETIME
from batchwright.model.values import Address, Kind, Ref, map_leaves
from batchwright.model.waits import On, Wait
from batchwright.model.words import gap_wait, holders_text, listed


def require_followed(fleet: Fleet, resource: Resource, old: Live) -> None:
    """Raises Refused if replacing `old` would leave a caller on its name."""
    context, followed = fleet.context, Fact(Claim.FOLLOWED, old.arn)
    if context.keep_watching(followed):  # A replacement may wait for many passes, and one scan is enough.
        return
    if context.agenda.scans.get(Need.JOBS) is NOT_SCANNED:  # It may yet prove idle, and be updated in place.
        return
    reference = Ref(resource.address, "name")
    in_file = _in_file(context).items()
    if fixed := [str(at) for at, caller in in_file if caller.mentions.environments & {old.name, old.arn}]:
        raise Refused(
            f"It must be replaced under another name, which would leave {listed(fixed)} calling {old.name}",
            f"Write {reference} or {Ref(resource.address, 'arn')} there, which follows the replacement.",
        )
    # A provider's resources share two scans, so it asks for the one that deleting needs too.
    found = evidence.deployed_holders(context, Need.HOLDERS if _is_a_provider(context) else Need.PINS)
    others = [
        caller
        for caller in found.of_environment(old.name, old.arn)
        if caller.source in STANDING_CALLERS and not _is_owned(context, caller)
    ]
    # A provider sees one resource, so it cannot tell which callers the same run is about to repoint.
    certain = [c for c in others if not (c.is_paused or c.word or _is_a_provider(context))]
    if certain:
        raise Refused(
            f"It must be replaced under another name, which would leave {holders_text(certain)} calling"
            f" {old.name}",
            f"Give the environment a new name in the file and apply: {old.name} then stays, out of service,"
            " until you have pointed them at the new one. Or bring them into this stack, where"
            f" {reference} follows every replacement.",
        )
    if others:
        context.warn(
            resource.address,
            f"Its successor has another name and ARN, and {old.name} is named by {holders_text(others)}",
            f"Point them at the successor, unless they refer to this resource's ARN. Until then {old.name}"
            " stays, out of service.",
        )
    if found.gaps:
        costly = "This region is too busy to look for its callers; `prune` does."
        why = costly if found.is_left_for_prune else found.gaps[0]
        context.warn(
            resource.address,
            f"Its successor has another name, and it is not known what calls {old.name}",
            f"{why} {old.name} stays, out of service, until it is certain that nothing calls it.",
        )
    context.watch(followed)


def until_uncalled(fleet: Fleet, member: Live) -> Wait | None:
    """None once an outgoing environment that no queue lists may be deleted, as far as its callers go."""
    context = fleet.context
    if context.options.is_forced:
        return None
    found = evidence.deployed_holders(context, Need.HOLDERS)
    if callers := found.of_environment(member.name, member.arn):
        wait = wait_for(context, callers)
        # A partial scan is not made again, and a provider's callers move only once its step has ended.
        return Wait(On.OUTSIDE, wait.reason) if found.gaps or _is_a_provider(context) else wait
    if found.gaps:
        return gap_wait(found.gaps)
    if not found.environments_are_called:  # Few regions have any caller, and the others are spared a scan.
        return None
    closed_at = member.retired_at or context.now
    if found.express_machines_call_environments and context.now < closed_at + EXPRESS_LIFETIME:  # (SF7)
        return UNTIL_EXPRESS_ENDS
    unused = Fact(Claim.UNUSED, member.arn)
    return context.second_scan(Need.HOLDERS, unused, f"nothing calls {member.name}", closed_at)


def is_called(context: Context, live: Live) -> bool:
    """An environment with callers cannot make room for its successor: they move only once that exists."""
    if live.kind is not Kind.COMPUTE_ENVIRONMENT:
        return False
    return bool(evidence.deployed_holders(context, Need.HOLDERS).of_environment(live.name, live.arn))


def _is_a_provider(context: Context) -> bool:
    return context.options.tidying.retention_from is RetentionFrom.PROVIDER


@once_a_pass
def _in_file(context: Context) -> dict[Address, Holder]:
    """The file's machines and triggers. A reference stays unresolved in them, and so names nothing."""
    return {
        address: holds(resource.name, map_leaves(resource.request, str))
        for address, resource in context.stack.resources.items()
        if address.kind is not Kind.JOB_DEFINITION and (holds := context.kinds[address.kind].holds)
    }


def _is_owned(context: Context, caller: Holder) -> bool:
    """What `--target` leaves out has not been read, so it is known by its name alone."""
    name = caller.name.rpartition("/")[2]
    return evidence.source_of(context, caller) is not None or any(
        planned.source is caller.source and context.stack.resources[address].name == name
        for address, planned in _in_file(context).items()
        if not context.in_scope(address)
    )
