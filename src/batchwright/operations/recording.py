"""Makes the record of a deploy: which one it is, who makes it, and from which commit."""

import re
import subprocess
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from batchwright.lifecycle import others
from batchwright.model import deploys, masking
from batchwright.model.deploys import Record
from batchwright.model.tasks import Action
from batchwright.model.values import Kind
from batchwright.operations.ledger import Ledger
from batchwright.operations.restoring import secrets_in
from batchwright.runner.results import Plan, Review
from batchwright.runner.survey import Survey

_GIT_PATIENCE = 5  # seconds
_GIT_STATUS = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no")


class Occasion(NamedTuple):
    """What a command knows of its deploy. A rollback has no `checkout`, as it does not deploy the file."""

    message: str | None = None
    checkout: Path | None = None
    is_rollback: bool = False
    undoes: str = ""
    restores: str = ""


def on_approval(survey: Survey, occasion: Occasion, review: Review | None) -> Review:
    """`review`, which also gives the run its record. So the record cannot alter the plan that is reviewed."""

    def approve(plan: Plan) -> bool:
        if review is not None and not review(plan):
            return False
        if names := _to_be_recorded(survey, plan):
            survey.options = survey.options.recording(_record(survey, occasion, names))
        return True

    return approve


def _to_be_recorded(survey: Survey, plan: Plan) -> set[str]:
    context = survey.context()
    registered = {c.address for c in plan.changes if c.action in (Action.CREATE, Action.REVISE)}
    resources = (
        others.with_their_values(context, resource)
        for address, resource in survey.stack.resources.items()
        if address.kind is Kind.JOB_DEFINITION and str(address) in registered
    )
    return {one.name for one in resources if deploys.has_room(one.request, len(one.tags))}


def _record(survey: Survey, occasion: Occasion, names: set[str]) -> Record:
    time, deploy = survey.aws.clock.now(), None
    if last := Ledger(survey).latest():
        # Deploys are ordered by their times, and this machine's clock may be behind the last one's.
        time = max(time, last.ended + timedelta(milliseconds=1))
        record, done = last.first, {live.name for live in last.revisions}
        has_same_aim = (record.is_rollback, record.undoes, record.restores) == (
            occasion.is_rollback,
            occasion.undoes,
            occasion.restores,
        )
        # A run that registers exactly what the last deploy left undone is the rest of that deploy.
        if has_same_aim and not done & names and deploys.digest(sorted(done | names)) == record.names:
            deploy, names = record.id, done | names
    return Record(
        deploy or deploys.digest([survey.stack.name, time.isoformat(), *sorted(names)], deploys.ID_DIGITS),
        time,
        _who(survey.aws.caller),
        planned=len(names),
        names=deploys.digest(sorted(names)),
        commit=_commit(occasion.checkout) if occasion.checkout else "",
        message=_on_one_line(occasion.message, _secrets(survey)) if occasion.message else "",
        is_rollback=occasion.is_rollback,
        undoes=occasion.undoes,
        restores=occasion.restores,
    )


def _who(arn: str) -> str:
    """A user's name, or a role and its session. Where both do not fit, the session says more."""
    resource = arn.rpartition(":")[2]
    who = resource.partition("/")[2] or resource
    return who if len(who) <= deploys.LONGEST_WHO else who.rpartition("/")[2]


def _secrets(survey: Survey) -> frozenset[str]:
    """Those that this deploy replaces too, which the file no longer knows."""
    return survey.stack.secrets.union(*map(secrets_in, survey.observed.all(Kind.JOB_DEFINITION)))


def _on_one_line(message: str, secrets: frozenset[str]) -> str:
    """Secrets are masked first, since one that has been cut or respaced would not be recognised."""
    return " ".join(masking.redact(message, masking.by_line(secrets)).split())


def _commit(directory: Path) -> str:
    """Empty if git cannot say. A deploy never fails for that."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *_GIT_STATUS]
    try:
        status = subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_PATIENCE,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    head = re.search(rb"^# branch\.oid ([0-9a-f]{12})", status, re.MULTILINE)
    is_edited = any(not line.startswith(b"#") for line in status.splitlines())
    return head[1].decode() + ("-dirty" if is_edited else "") if head else ""
