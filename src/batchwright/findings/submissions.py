"""Jobs that AWS refuses, or that can never start, whichever caller submits them (JD14, JQ6, OP5)."""

import re
from collections.abc import Iterator

from batchwright.findings.callers import is_standing
from batchwright.findings.finding import Finding, Rule, Subject, hazard_if
from batchwright.kinds.compute_environment.fit import nearest_misfit
from batchwright.model.demand import resized
from batchwright.model.found import home_of
from batchwright.model.live import Live
from batchwright.model.submissions import Submission, is_fixed
from batchwright.model.values import name_in
from batchwright.model.words import holder_text
from batchwright.region.region import Region, Revision

_NOT_IN_A_JOB_NAME = re.compile(r"(?P<long>.{129})|^[_-]|[^\w-]")
# Scheduler fills these in with letters, digits and hyphens. Its other placeholders bring colons.
_HARMLESS = re.compile(r"<aws\.scheduler\.(execution-id|attempt-number)>|<(?!aws\.scheduler\.)[^>]*>")


def findings(region: Region) -> Iterator[Finding]:
    for holder in filter(is_standing, region.scan.holders):
        for job in holder.mentions.submissions.jobs:
            queue = region.capacity.queues.get(name_in(job.queue)) if region.is_here(job.queue) else None
            revision, it = _revision(region, job.definition), f"The task {job.task!r}" if job.task else "It"
            faults = [
                (Rule.SUBMISSION_REFUSED, f"{it} submits a job that AWS refuses: {why}.", remedy)
                for why, remedy in _refusals(region, job, queue, revision)
            ]
            if queue and revision and (misfit := _misfit(region, job, queue, revision)):
                cause = f"{it} submits a job that can never start in {queue.name}: {misfit[0]}."
                faults.append((Rule.JOB_CANNOT_START, cause, misfit[1]))
            level, subject = hazard_if(not holder.is_paused), Subject(holder.source, holder.name, job.path)
            for rule, cause, remedy in faults:
                yield Finding(level, rule, holder_text(holder), cause, remedy, subject=subject)


def _revision(region: Region, given: str) -> Revision | None:
    name, _, number = name_in(given).partition(":")
    known = region.revisions.get(name, ()) if region.is_here(given) else ()
    return next((one for one in known if one.is_active and number in ("", str(one.number))), None)


def _refusals(
    region: Region, job: Submission, queue: Live | None, revision: Revision | None
) -> Iterator[tuple[str, str]]:
    if wrong := _NOT_IN_A_JOB_NAME.search(_HARMLESS.sub("x", job.job_name)):
        # The name itself is not quoted, since it may be made from a sensitive value.
        what = "is too long" if wrong["long"] else f"{'has' if wrong.start() else 'begins with'} {wrong[0]!r}"
        remedy = "Use up to 128 letters, digits, hyphens and underscores, and begin with a letter or a digit."
        yield f"its name {what}", remedy
    name, colon, number = name_in(job.definition).partition(":")
    if colon and number.isalpha() and is_fixed(name):  # (JD5)
        yield f"{number!r} is no revision", f"The name alone, {name}, means the newest."
    elsewhere = home_of(job.queue)[0]  # A template's stand-in for a region that is not known has no hyphen.
    if job.is_a_target and "-" in elsewhere and region.name not in (None, elsewhere):
        yield f"its queue is in {elsewhere}", "Use a queue of this region, or put the trigger in that one."
    if revision and revision.demand.platforms == {"EKS"} and job.sets("ContainerOverrides"):
        yield "an EKS job takes no ContainerOverrides", "Use EksPropertiesOverride."
    if queue is None or job.fields is None:
        return
    is_fair_share = bool(queue.data.get("schedulingPolicyArn"))
    if not is_fair_share and job.sets("ShareIdentifier"):
        yield f"{queue.name} is not a fair-share queue", "Remove ShareIdentifier."
    if is_fair_share and not job.sets("ShareIdentifier"):
        how = "Submit it from a schedule or a state machine, with" if job.is_a_target else "Add"
        yield f"the fair-share queue {queue.name} needs a share", f"{how} ShareIdentifier."
    if is_fair_share and revision and not (revision.has_priority or job.sets("SchedulingPriorityOverride")):
        remedy = "Give the job definition a schedulingPriority, or add SchedulingPriorityOverride."
        yield f"the fair-share queue {queue.name} needs a scheduling priority", remedy


def _misfit(region: Region, job: Submission, queue: Live, revision: Revision) -> tuple[str, str] | None:
    """An environment that is not in the picture might run anything."""
    members = region.capacity.members_of(queue)
    if len(members) < len(queue.environment_order):
        return None
    why = nearest_misfit(resized(revision.demand, job.sizes), [(one.name, one.data) for one in members])
    return why and (why.cause, why.remedy)
