"""The engine's guards: a way to take each out, and the invariant that must then break."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from typing import NamedTuple

from batchwright.aws import client, execution_scan, job_scan, lock, machine_scan, scans, use_scan, writes
from batchwright.kinds import moves
from batchwright.kinds.compute_environment import canary, departures, drains, fleet, successors, wiring
from batchwright.kinds.compute_environment import plan as environments
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.job_definition import retention
from batchwright.kinds.launch_template import retention as template_retention
from batchwright.kinds.registry import KINDS
from batchwright.kinds.schedule import groups, handover
from batchwright.kinds.schedule import request as schedule_request
from batchwright.kinds.state_machine import retention as machine_retention
from batchwright.lifecycle import changes, context, evidence, gate, make_before_break, ownership, read_back
from batchwright.model import tags
from batchwright.model.desired import Source
from batchwright.model.mentions import NOTHING
from batchwright.model.tasks import Step
from batchwright.model.values import Kind
from batchwright.operations import restoring, sweep
from batchwright.region import holders
from tests.simulation.faults import NO_STRESS, Stress
from tests.simulation.invariants import Invariant
from tests.simulation.other_tool import NAMES


class Guard(NamedTuple):
    invariant: Invariant
    take_out: Callable
    stress: Stress = NO_STRESS


def returning(owner, name, value):
    return lambda patch: patch.setattr(owner, name, lambda *args, **options: value)


def setting(owner, name, value):
    return lambda patch: patch.setattr(owner, name, value)


def changing(owner, name, change):
    """Passes what the function returns through `change`."""

    def take_out(patch):
        function = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **options: change(function(*args, **options)))

    return take_out


def ignoring(source):
    return changing(
        holders.Holders, "of_revision", lambda found: [h for h in found if h.source is not source]
    )


def removing(kind, **rules):
    spec = KINDS[kind]
    return lambda patch: patch.setitem(KINDS, kind, replace(spec, removal=spec.removal._replace(**rules)))


def together(*take_outs):
    return lambda patch: [take_out(patch) for take_out in take_outs]


def every_revision(planning, name):
    return list(planning.observed.named(Kind.JOB_DEFINITION, name))


def closing_at_once(planning, queue):
    if queue.status == "DELETING":
        return changes.unsettled(queue)
    if queue.enabled:
        return [Step("disable", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"})]
    return [Step("delete", "DeleteJobQueue", {"jobQueue": queue.arn})]


def marks_from_before_the_scan(patch):
    mark = ownership.mark
    patch.setattr(
        ownership,
        "mark",
        lambda planning, live, values, *rest: mark(planning, live, tags.stamped(values, planning.now), *rest),
    )


def marks_without_room(patch):
    patch.setattr(ownership, "mark", lambda planning, *rest: ownership.tag(*rest))


def others_are_not_held(patch):
    of_revision = holders.Holders.of_revision
    patch.setattr(
        holders.Holders,
        "of_revision",
        lambda found, name, *rest, **more: [] if name in NAMES else of_revision(found, name, *rest, **more),
    )


def sweeping_every_name(patch):
    series = retention._series

    def whoever_owns_it(planning):
        if planning.options.tidying.sweeps is None:
            return series(planning)
        found = planning.observed.resources[Kind.JOB_DEFINITION].values()
        return [retention._Series(revisions, 1, planning.stack.retention) for revisions in found]

    patch.setattr(retention, "_series", whoever_owns_it)
    patch.setattr(sweep, "_is_owned", lambda live: False)


_PINNING = {
    source: Stress(is_bare=True, edit="new_image", meddling=meddling)
    for source, meddling in (
        (Source.RULES, "pin_by_rule"),
        (Source.SCHEDULES, "pin_by_schedule"),
        (Source.PIPES, "pin_by_pipe"),
        (Source.SUBSCRIBERS, "pin_by_subscriber"),
        (Source.FUNCTIONS, "pin_by_function"),
        (Source.QUEUE_TAGS, "attach_their_queue"),
    )
}
# An execution starts just before each deploy has written anything.
_UNDER_AN_EXECUTION = Stress(
    is_bare=True, form="pinned", edit="new_image", work_after=("GetResources", "start")
)
_UNDER_A_HEAD_JOB = Stress(is_bare=True, edit="rename_queue", work_after=("GetResources", "submit_head"))
_PINNING[Source.STATE_MACHINES] = Stress(is_bare=True, edit="new_image", meddling="pin_by_machine")
_PINNING[Source.EXECUTIONS] = _UNDER_AN_EXECUTION
GUARDS = {
    **{
        f"{source} hold a revision": Guard(
            Invariant.REVISION_HELD, ignoring(source), _PINNING.get(source, NO_STRESS)
        )
        for source in Source
    },
    "definitions hold a revision": Guard(Invariant.REVISION_HELD, ignoring(None)),
    "redrivable executions hold a revision": Guard(
        Invariant.REVISION_HELD,
        setting(execution_scan, "_REDRIVABLE_FOR", timedelta()),
        _UNDER_AN_EXECUTION._replace(work_after=("GetResources", "start_and_abort")),
    ),
    "a recent job holds its revision": Guard(
        Invariant.USE_HOLDS, returning(use_scan.RevisionUses, "read", {}), Stress(has_unseen_callers=True)
    ),
    "a recent job holds its queue": Guard(
        Invariant.USE_HOLDS, returning(use_scan, "of_queue", None), Stress(has_unseen_callers=True)
    ),
    "a recent execution holds its machine": Guard(
        Invariant.USE_HOLDS,
        returning(use_scan, "of_standard_machine", None),
        Stress(has_unseen_callers=True, edit="rename_machine"),
    ),
    "a recent Express execution holds its machine": Guard(
        Invariant.USE_HOLDS, returning(use_scan, "of_express_machine", None)
    ),
    "a redrivable execution holds its machine": Guard(
        Invariant.USE_HOLDS,
        returning(holders.Holders, "redrivable_in", []),
        Stress(has_unseen_callers=True, edit="rename_machine", work_after=("GetResources", "abort")),
    ),
    "old use holds nothing": Guard(
        Invariant.TIDY,
        setting(use_scan, "USE_HOLDS_FOR", timedelta(days=60)),
        Stress(has_unseen_callers=True),
    ),
    "an incomplete scan retires nothing": Guard(
        Invariant.REVISION_HELD,
        changing(scans.Scanner, "holders", lambda scan: scan._replace(gaps=())),
        _UNDER_AN_EXECUTION._replace(denied="ListExecutions"),
    ),
    "what a job was submitted with holds": Guard(
        Invariant.HEAD_JOBS_CAN_SUBMIT, returning(job_scan, "mentions_of_job", NOTHING), _UNDER_A_HEAD_JOB
    ),
    "a name holds as an ARN does": Guard(
        Invariant.HEAD_JOBS_CAN_SUBMIT,
        changing(holders.Holders, "_naming", lambda found: [h for h in found if not h.word]),
        _UNDER_A_HEAD_JOB,
    ),
    "a computed name delays the sweep": Guard(
        Invariant.CALLERS_SURVIVE,
        returning(holders.Holders, "may_compute_definition", []),
        Stress(is_bare=True, form="JobDefinition", edit="new_image", work_after=("GetResources", "start")),
    ),
    "a computed name keeps a queue": Guard(
        Invariant.CALLERS_SURVIVE,
        returning(holders.Holders, "may_compute_queue", []),
        Stress(is_bare=True, form="JobQueue", edit="rename_queue", work_after=("GetResources", "start")),
    ),
    "a mark has the time of its write": Guard(
        Invariant.GRACE, marks_from_before_the_scan, Stress(slowest_read=100)
    ),
    "Express executions are waited out": Guard(
        Invariant.CALLERS_SURVIVE, returning(evidence, "unseen_work_lasts", timedelta()), _UNDER_AN_EXECUTION
    ),
    "holders keep a revision from a sweep": Guard(
        Invariant.REVISION_HELD, others_are_not_held, Stress(has_sweeps=True)
    ),
    "a sweep leaves a stack's names alone": Guard(
        Invariant.SWEEP, sweeping_every_name, Stress(has_sweeps=True)
    ),
    "callers keep a queue": Guard(
        Invariant.CALLERS_SURVIVE,
        returning(holders.Holders, "of_queue", []),
        Stress(is_bare=True, edit="rename_queue", work_after=("GetResources", "start")),
    ),
    "executions keep a machine": Guard(
        Invariant.CALLERS_SURVIVE,
        together(
            returning(holders.Holders, "of_machine", []), returning(writes, "has_running_execution", False)
        ),
        _UNDER_AN_EXECUTION._replace(edit="rename_machine"),
    ),
    "callers keep a version": Guard(
        Invariant.VERSION_HELD,
        returning(holders.Holders, "of_version", []),
        Stress(is_bare=True, edit="new_image", work_after=("GetResources", "start")),
    ),
    "only our versions are retired": Guard(
        Invariant.OWNERSHIP,
        setting(machine_scan, "tags", SimpleNamespace(is_our_version=lambda description: True)),
        Stress(is_bare=True, edit="new_image", meddling="publish"),
    ),
    "our versions are retired": Guard(Invariant.TIDY, returning(machine_retention, "_plan_versions", [])),
    "a second look": Guard(
        Invariant.JOBS_SURVIVE,
        returning(context.Context, "second_look", None),
        Stress(
            stale_reads=True,
            is_bare=True,
            has_no_proof=True,
            edit="rename_environment",
            work_after=("CreateComputeEnvironment", "submit"),
        ),
    ),
    "a second scan": Guard(
        Invariant.REVISION_HELD,
        returning(context.Context, "second_scan", None),
        Stress(is_bare=True, edit="new_image", work_after=("TagResource", "start")),
    ),
    "register is not retried blindly": Guard(
        Invariant.NO_DUPLICATE,
        setting(client, "_READS", (*client._READS, "Register")),
        Stress(edit="new_image"),
    ),
    "only our revisions are retired": Guard(
        Invariant.OWNERSHIP, setting(retention, "our_revisions", every_revision)
    ),
    "foreign queues are not moved": Guard(
        Invariant.OWNERSHIP,
        together(
            returning(successors, "require_movable", None),
            setting(wiring, "may_move", lambda fleet, queue, group: group.owned_and_in_scope),
        ),
        Stress(meddling="attach_their_queue"),
    ),
    "in place only when idle, with the longest timeout": Guard(
        Invariant.JOBS_SURVIVE,
        together(
            changing(environments, "_why_replace", lambda why: [r for r in why if " job" not in r]),
            setting(compute_environment, "LONGEST_JOB_TIMEOUT_MINUTES", 30),
        ),
    ),
    "an environment drains before it goes": Guard(
        Invariant.JOBS_SURVIVE, returning(fleet.Fleet, "until_idle", None)
    ),
    "a queue's jobs end before an environment leaves it": Guard(
        Invariant.JOBS_SURVIVE, returning(wiring, "_until_detachable", None)
    ),
    "array children count": Guard(
        Invariant.JOBS_SURVIVE,
        returning(job_scan, "_is_parent", False),
        Stress(is_bare=True, edit="rename_environment", work_after=("GetResources", "submit_an_array")),
    ),
    "the successor is attached first": Guard(
        Invariant.QUEUE_SERVES, returning(drains, "_until_spared", None)
    ),
    "a queue empties before it goes": Guard(
        Invariant.JOBS_SURVIVE, removing(Kind.JOB_QUEUE, finish=closing_at_once)
    ),
    "template versions in use stay": Guard(
        Invariant.TEMPLATE_VERSION_HELD, returning(template_retention, "users_of", [])
    ),
    "creations come before removals": Guard(
        Invariant.MAKE_BEFORE_BREAK, returning(make_before_break, "awaited", [])
    ),
    "what is removed has a grace period": Guard(
        Invariant.GRACE,
        returning(context.Context, "removal_grace", timedelta()),
        Stress(edit="rename_queue"),
    ),
    "the lease is renewed": Guard(Invariant.LOCK, returning(lock.Lock, "renew", None)),
    "a rollback looks for dead pins": Guard(
        Invariant.NO_DEAD_PIN,
        returning(restoring, "dead_pins", []),
        Stress(is_bare=True, edit="new_image", way="_roll_back"),
    ),
    "a mark makes room for itself": Guard(
        Invariant.CONVERGES, marks_without_room, Stress(meddling="fill_tags")
    ),
    "an environment that takes overflow is rolled": Guard(
        Invariant.CONVERGES, returning(departures, "why_replace", [])
    ),
    "a new environment is proved": Guard(
        Invariant.CAPACITY_WORKS,
        setting(canary, "has_capacity_to_lose", lambda fleet: False),
        Stress(has_new_amis=True, edit="rename_with_a_new_ami"),
    ),
    "a canary must succeed": Guard(
        Invariant.CAPACITY_WORKS,
        setting(canary, "has_passed", lambda context, job, member: True),
        Stress(has_canaries=True, edit="new_ami"),
    ),
    "a new AMI is tried before an update in place": Guard(
        Invariant.CAPACITY_WORKS,
        setting(successors, "try_on_a_sibling", lambda fleet, resource, group, old, update: update),
        Stress(has_new_amis=True, edit="new_ami", is_bare=True),
    ),
    "a full queue keeps its largest environment": Guard(
        Invariant.CAPACITY_WORKS,
        setting(fleet.Fleet, "can_do_without", lambda *_: True),
        Stress(has_full_queues=True, edit="new_user_data"),
    ),
    "proofs gate the deploy": Guard(
        Invariant.FAILED_PROOF_CHANGES_NOTHING,
        setting(gate, "close", lambda *_: None),
        Stress(has_new_amis=True, edit="new_release"),
    ),
    "a renamed schedule takes over the work and its beat": Guard(
        Invariant.FIRES_ONCE,
        returning(moves, "moves", {}),
        Stress(has_triggers=True, edit="rename_trigger"),
    ),
    "a handover waits for a quiet moment": Guard(
        Invariant.FIRES_ONCE,
        together(returning(handover, "until_quiet", None), setting(handover, "QUIET_FOR", timedelta())),
        Stress(has_triggers=True, edit="rename_trigger"),
    ),
    "an update keeps a rate's beat": Guard(
        Invariant.FIRES_ONCE,
        returning(schedule_request, "timed", {}),
        Stress(has_triggers=True, edit="new_image"),
    ),
    "only signed schedules are the stack's": Guard(
        Invariant.OWNERSHIP, returning(groups, "is_a_stack_s", True), Stress(has_triggers=True)
    ),
    "revisions keep a consumable resource": Guard(
        Invariant.CONSUMABLE_HELD,
        returning(holders.Holders, "of_consumable", []),
        Stress(has_triggers=True, edit="change_licence"),
    ),
    "echoes are recorded": Guard(Invariant.CONVERGES, returning(read_back, "fingerprints", [])),
}
