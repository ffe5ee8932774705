"""Reads the last use of what a plan deletes or deregisters."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from batchwright.findings.changes.revisions import current_revision
from batchwright.foreign.planned import PlannedChange, Role
from batchwright.kinds.registry import KINDS
from batchwright.model.desired import Source
from batchwright.model.observed import Scan, Use, UseOf
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind

if TYPE_CHECKING:
    from batchwright.aws.client import Aws
    from batchwright.aws.scans import Scanner


def last_uses(
    aws: "Aws", scanner: "Scanner", scan: Scan, going: Collection[PlannedChange]
) -> tuple[dict[tuple[Kind, str], Use], list[Problem]]:
    """`scan` is for every holder, and so shows which machines and revisions exist."""

    def arn(kind: Kind, name: str) -> str:
        return KINDS[kind].arn(aws.partition, aws.region, aws.account, name)

    def named(role: Role) -> set[str | None]:
        return {change.old_name for change in going if change.role is role}

    now = aws.clock.now()
    try:
        queues = KINDS[Kind.JOB_QUEUE].reader(aws).find() if named(Role.QUEUE) else []
    except BatchwrightError as error:
        return {}, list(error.problems)
    found = [scanner.use_of_queue(queue, now) for queue in queues if queue.name in named(Role.QUEUE)]
    is_express = {h.machine: h.express for h in scan.holders if h.source is Source.STATE_MACHINES}
    found += (
        scanner.use_of_machine(UseOf(arn(Kind.STATE_MACHINE, name), is_express=is_express[name]), now)
        for name in sorted(is_express.keys() & named(Role.MACHINE))
    )
    definitions = [change for change in going if change.role is Role.JOB_DEFINITION]
    whole = {change.old_name for change in definitions if change.deletes}
    single = {(change.old_name, current_revision(change)) for change in definitions}
    active = (holder.revision for holder in scan.holders if holder.source is None and holder.revision)
    if labels := [f"{name}:{n}" for name, n in active if name in whole or (name, n) in single]:
        found.append(
            scanner.use_of_revisions([arn(Kind.JOB_DEFINITION, label) for label in labels], now, now)
        )
    uses = {key: use for one in found for key, use in one.uses.items()}
    names = {
        Kind.JOB_QUEUE: [queue.name for queue in queues],
        Kind.STATE_MACHINE: is_express,
        Kind.JOB_DEFINITION: labels,
    }
    asked = ((kind, name) for kind in names for name in names[kind])
    return {key: uses[arn(*key)] for key in asked if arn(*key) in uses}, [
        gap for one in found for gap in one.gaps
    ]
