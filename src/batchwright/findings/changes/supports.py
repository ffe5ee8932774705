"""Templates, roles and groups that are deleted from under running work, whichever provider runs it."""

from collections.abc import Iterator
from dataclasses import replace

from batchwright.findings.changes.evidence import Evidence, Topic, holder_labels, is_certain, job_labels
from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import PlannedChange, Role, Side, ToolAction, ToolPlan
from batchwright.kinds.compute_environment import reliances as environment_reliances
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.observed import Holder
from batchwright.model.reliance import Reliance, Support, relying_on
from batchwright.model.values import is_known, values_under
from batchwright.model.words import count_jobs, holders_text, listed
from batchwright.region.region import Region

_SUPPORTS = {
    Role.TEMPLATE: Support.TEMPLATE,
    Role.IAM_ROLE: Support.ROLE,
    Role.INSTANCE_PROFILE: Support.PROFILE,
    Role.SECURITY_GROUP: Support.SECURITY_GROUP,
    Role.LOG_GROUP: Support.LOG_GROUP,
}


def findings(plan: ToolPlan, evidence: Evidence) -> Iterator[Finding]:
    for change in plan.changes:
        if change.role in _SUPPORTS and change.deletes:
            what = f"This {_SUPPORTS[change.role]} is deleted"
            yield from _in_use(plan, change, _known_as(change), what, evidence)
        elif roles := _left_without_a_policy(plan, change):
            what = f"This takes a policy from {listed(map(str, sorted(roles)))}"
            # Another policy in its place may well allow as much.
            is_swapped = all(any(role in _policy_gains(one) for one in plan.changes) for role in roles)
            for one in _in_use(plan, change, roles, what, evidence):
                level = Level.NOTE if is_swapped else one.level
                yield replace(one, level=level, remedy=Remedy.KEEP_POLICY.spelled(plan))


def _policies(change: PlannedChange, side: Side | None) -> set[tuple[Reliance, str]]:
    """Each role with a policy that this resource gives it. The tools spell the fields in either case."""
    given = {key[:1].lower() + key[1:]: value for key, value in side.request.items()} if side else {}
    if side and change.role is Role.POLICY:
        roles = relying_on(Support.ROLE, values_under(given, "role", "roles", "roleName"))
        return {(role, str(given.get("policyArn"))) for role in roles}
    if side and change.role is Role.IAM_ROLE:
        roles = relying_on(Support.ROLE, [side.name])
        return {(role, str(arn)) for role in roles for arn in values_under(given, "managedPolicyArns")}
    return set()


def _policy_gains(change: PlannedChange) -> set[Reliance]:
    return {role for role, _ in _policies(change, change.after) - _policies(change, change.before)}


def _left_without_a_policy(plan: ToolPlan, change: PlannedChange) -> set[Reliance]:
    """The roles that lose a policy. A role that is itself deleted is left out: it has its own finding."""
    lost = {role for role, _ in _policies(change, change.before) - _policies(change, change.after)}
    if not lost or change.action is ToolAction.KEEP or (change.after and not is_known(change.after.request)):
        return set()
    return lost.difference(*(_known_as(role) for role in plan.of(Role.IAM_ROLE) if role.deletes))


def _known_as(change: PlannedChange) -> set[Reliance]:
    return relying_on(_SUPPORTS[change.role], [change.old_name, change.old_attribute("id")])


def _lost_with(plan: ToolPlan, lost: set[Reliance]) -> set[Reliance]:
    """An instance profile is worth nothing without its role."""
    for profile in plan.of(Role.INSTANCE_PROFILE):
        if relying_on(Support.ROLE, [profile.old_attribute("role")]) & lost:
            lost = lost | _known_as(profile)
    return lost


def _relying(plan: ToolPlan, role: Role, lost: set[Reliance]) -> list[PlannedChange]:
    reliances_of = environment_reliances.of if role is Role.ENVIRONMENT else definition_reliances.of
    return [one for one in plan.of(role) if one.before and reliances_of(one.before.request) & lost]


def _in_use(
    plan: ToolPlan, change: PlannedChange, taken: set[Reliance], what: str, evidence: Evidence
) -> Iterator[Finding]:
    lost = _lost_with(plan, taken)
    environments = _relying(plan, Role.ENVIRONMENT, lost)
    definitions = _relying(plan, Role.JOB_DEFINITION, lost)
    users, at_risk = list[str](), list[str]()
    # A role has no region. A draining environment is in no plan, so every environment's region is read.
    places = {one.location: one for one in (change, *plan.of(Role.ENVIRONMENT), *definitions)}.values()
    near = [one for one in places if _is_global(change) or one.location.may_be(change.location)]
    topics = (Topic.FLEET, Topic.ENVIRONMENT_RELIANCES)
    looks = [evidence.look(one, *topics) for one in near if change.role is not Role.LOG_GROUP]
    for seen in filter(None, looks):
        for name, relied_on in seen.environment_reliances.items():
            if relied_on & lost and (how := _use(plan, seen, seen.capacity.environments[name])):
                users.append(how)
                at_risk += job_labels(seen.jobs_on(name))
    # Work may be on an older revision than the plan's, or on another configuration's.
    sources = {Source.JOBS, *([Source.EXECUTIONS] if plan.of(Role.JOB_DEFINITION) else [])}
    if change.role in (Role.IAM_ROLE, Role.POLICY, Role.LOG_GROUP):
        scans = [evidence.look(one, *sources, Topic.REVISION_RELIANCES) for one in near]
        looks += scans
        for seen in filter(None, scans):
            for (name, number), relied_on in seen.revision_reliances.items():
                if relied_on & lost and (running := _running_on(seen, name, number)):
                    users.append(f"{name}:{number}, for {holders_text(running)}")
                    at_risk += holder_labels(running)
    if users:
        cause = f"{what} while it is used by {listed(users)}."
    elif (environments or definitions) and not all(map(is_certain, looks)):
        cause = f"{what}. Jobs that are running with it can fail."
        at_risk = [one.address for one in (*environments, *definitions)]
    else:
        return
    level, remedy = hazard_if(users), Remedy.KEEP_DEPENDENCY.spelled(plan)
    yield Finding(level, Rule.DEPENDENCY_DELETED, change.address, cause, remedy, list(dict.fromkeys(at_risk)))


def _running_on(seen: Region, name: str, number: int) -> list[Holder]:
    is_newest = not seen.holders.has_newer_revision(name, number)
    return [one for one in seen.holders.of_revision(name, number, is_newest) if one.running and not one.word]


def _is_global(change: PlannedChange) -> bool:
    return change.role in (Role.IAM_ROLE, Role.POLICY, Role.INSTANCE_PROFILE)


def _use(plan: ToolPlan, seen: Region, live: Live) -> str:
    """Says how the environment is still in use. Empty if it has drained and this plan deletes it."""
    if jobs := seen.jobs_on(live.name):
        return f"{live.name}, which has {count_jobs(jobs, 'running job')}"
    is_finished = any(
        one.is_batchwright and one.old_name == live.logical_name and one.action is not ToolAction.KEEP
        for one in plan.of(Role.ENVIRONMENT)
    )
    return "" if is_finished else f"{live.name}, which is draining"
