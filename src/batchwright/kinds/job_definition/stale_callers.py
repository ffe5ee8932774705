"""Says which triggers and machines outside the stack go on running an old revision."""

from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.lifecycle import evidence
from batchwright.lifecycle.context import Context
from batchwright.model.observed import STANDING_CALLERS, Need
from batchwright.model.problems import Problem
from batchwright.model.tags import PROVIDER_STACK_PREFIX
from batchwright.model.values import Kind
from batchwright.model.words import holders_text


def warn(context: Context) -> None:
    if not context.options.reporting.names_stale_callers:
        return
    for address, resource in context.stack.resources.items():
        if address.kind is not Kind.JOB_DEFINITION or not context.in_scope(address):
            continue
        if not our_revisions(context, resource.name):
            continue
        current = context.attributes.get(address, {}).get("revision")
        for live in context.observed.named(address.kind, resource.name):
            if live.revision == current:
                continue
            found = evidence.holders(context, Need.HOLDERS if Need.HOLDERS in context.scans else Need.PINS)
            # Said only where it is news: when the revision changes, or by `status`.
            if found.is_left_for_prune and (current is None or context.options.reporting.counts_waiting_jobs):
                cause = (
                    "This region is too busy to look for schedules and the like that still run old revisions"
                )
                context.agenda.warnings.append(Problem(cause, "`batchwright revisions NAME` does."))
            callers = [
                holder
                for holder in found.of_revision(live.name, live.revision, answers_to_its_name=False)
                if (holder.source in STANDING_CALLERS or found.is_current_revision(holder))
                and not holder.word
                and evidence.source_of(context, holder) is None
            ]
            if callers:
                newer = f"{live.name}:{current}" if current else "the new revision"
                # A provider sees one resource at a time, and its apply may repoint the caller next.
                is_certain = not context.stack.name.startswith(PROVIDER_STACK_PREFIX)
                cause = f"{live.name}:{live.revision}, not {newer}, is still run by {holders_text(callers)}"
                if not is_certain:
                    cause = (
                        f"If this apply leaves {holders_text(callers)} as it is, that stays on {live.label}"
                    )
                remedy = f"To follow every deploy, name the definition there without a revision: {live.name}."
                context.warn(address, cause, remedy)
