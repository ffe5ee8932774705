"""The engine's guards, each with a way to take it out. The simulation must notice every one."""

from dataclasses import replace
from datetime import timedelta

from batchwright.aws import client, job_scan, machine_scan, scans
from batchwright.planning import (
    context,
    drains,
    environments,
    fleet,
    holders,
    job_definitions,
    removals,
    wiring,
)
from batchwright.resources.desired import Source


def without_holders(patch, unwanted):
    holding = holders.HolderIndex.holding
    patch.setattr(
        holders.HolderIndex, "holding", lambda *args: [h for h in holding(*args) if not unwanted(h)]
    )


def ignoring(source):
    return lambda patch: without_holders(patch, lambda holder: holder.source is source)


def incomplete_scans(patch):
    scan = scans.Scanner.scan
    patch.setattr(scans.Scanner, "scan", lambda *args: replace(scan(*args), gaps=()))


def blind_retry(patch):
    patch.setattr(client, "_READS", (*client._READS, "Register"))


def ownership(patch):
    def every_revision(planning, name):
        return list(planning.observed.named(job_definitions.Kind.JOB_DEFINITION, name))

    patch.setattr("batchwright.planning.retention.our_revisions", every_revision)


def queue_jobs(patch):
    def delete_at_once(planning, queue):
        if queue.enabled:
            return [removals.Step("disable", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"})]
        return [removals.Step("delete", "DeleteJobQueue", {"jobQueue": queue.arn})]

    patch.setitem(removals._FINISH, removals.Kind.JOB_QUEUE, delete_at_once)


def in_place_only_when_idle(patch):
    why = environments._why_replace
    patch.setattr(environments, "_why_replace", lambda *args: [r for r in why(*args) if " job" not in r])
    patch.setattr("batchwright.resources.compute_environment.LONGEST_JOB_TIMEOUT_MINUTES", 30)


GUARDS = {
    **{f"{source} hold a revision": ignoring(source) for source in Source},
    "redrivable executions hold a revision": lambda patch: patch.setattr(
        machine_scan, "_REDRIVABLE_FOR", timedelta()
    ),
    "a computed name delays the sweep": lambda patch: patch.setattr(
        holders.HolderIndex, "computing_since_before", lambda *args: []
    ),
    "an incomplete scan retires nothing": incomplete_scans,
    "a second look": lambda patch: patch.setattr(context.Context, "second_look", lambda *args: None),
    "register is not retried blindly": blind_retry,
    "only our revisions are retired": ownership,
    "foreign queues are not moved": lambda patch: (
        patch.setattr(environments, "_require_movable", lambda *args: None),
        patch.setattr(wiring, "may_move", lambda fleet, queue, group: group.ours),
    ),
    "in place only when idle, with the longest timeout": in_place_only_when_idle,
    "an environment drains before it goes": lambda patch: patch.setattr(
        fleet.Fleet, "until_idle", lambda *args: None
    ),
    "a queue's jobs end before an environment leaves it": lambda patch: patch.setattr(
        wiring, "_until_detachable", lambda *args: None
    ),
    "array children count": lambda patch: patch.setattr(job_scan, "_is_parent", lambda job: False),
    "the successor is attached first": lambda patch: patch.setattr(
        drains, "_until_spared", lambda *args: None
    ),
    "a queue empties before it goes": queue_jobs,
    "callers keep a queue or a machine": lambda patch: patch.setattr(
        removals, "_callers", lambda planning: []
    ),
    "template versions in use stay": lambda patch: patch.setattr(
        "batchwright.planning.template_retention.template_uses", lambda *args: []
    ),
}
