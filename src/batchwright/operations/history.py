"""A stack's deploys, and what each changed in its job definitions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.job_definition.spec import SPEC
from batchwright.lifecycle.options import Options
from batchwright.model import masking, tags
from batchwright.model.compare import differences
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.observed import Reads
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.tasks import Action, Change
from batchwright.model.values import Kind
from batchwright.model.words import listed
from batchwright.operations.ledger import Ledger, LedgerEntry
from batchwright.operations.revisions import between
from batchwright.runner.survey import Survey


@dataclass(frozen=True)
class Deploy:
    """An apply or a rollback that registered revisions, with any run that finished it.

    It has fewer `changes` than it `planned` if it did not finish, or if some of its revisions have gone.
    A rollback `undoes` a deploy, `restores` how one left the definitions, or was of definitions by name.
    """

    id: str
    time: datetime
    who: str
    command: Literal["apply", "rollback"]
    commit: str | None
    message: str | None
    undoes: str | None
    restores: str | None
    planned: int
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Deploys:
    """Newest first. `unrecorded` are the current revisions that no recorded deploy registered.

    With `warnings`, a read has failed, and definitions that have left the file may be missing.
    """

    stack: str
    account: str
    region: str
    deploys: tuple[Deploy, ...]
    truncated: bool
    unrecorded: tuple[str, ...]
    warnings: tuple[Problem, ...]


def history(aws: Aws, stack: Stack, limit: int) -> Deploys:
    if not isinstance(limit, int) or limit < 1:
        raise BatchwrightError(f"limit cannot be {limit!r}", "Give a number from 1 up.")
    kind = Kind.JOB_DEFINITION
    names = frozenset(item.name for item in stack.of_kind(kind))
    survey = Survey(aws, stack, Options(), Reads(stack.name, {kind: names}, discover=True))
    ledger, context = Ledger(survey), survey.context()
    entries = [entry for _, entry in zip(range(limit), ledger.entries(), strict=False)]

    def describe(entry: LedgerEntry) -> Deploy:
        changes = (
            _change(ledger, str(context.address_of(live)), live, record.follows, stack.secrets)
            for live, record in sorted(entry.revisions.items(), key=lambda item: item[0].name)
        )
        first, records = entry.first, entry.records
        message = "; ".join(dict.fromkeys(record.message for record in records if record.message))
        return Deploy(
            id=first.id,
            time=first.time,
            who=listed(record.who for record in records),
            command="rollback" if first.is_rollback else "apply",
            commit=listed(record.commit for record in records if record.commit) or None,
            message=masking.redact(message, stack.secrets) or None,
            undoes=first.undoes or None,
            restores=first.restores or None,
            planned=first.planned,
            changes=tuple(changes),
        )

    return Deploys(
        stack.name,
        aws.account,
        aws.region,
        tuple(map(describe, entries)),
        truncated=ledger.latest(leaving_out=(entry.first.id for entry in entries)) is not None,
        unrecorded=tuple(sorted(one.label for one in ledger.current.values() if not ledger.record_of(one))),
        warnings=survey.redacted(survey.observed.gaps),
    )


def _change(ledger: Ledger, address: str, live: Live, follows: int, secrets: frozenset[str]) -> Change:
    if not follows:
        fields = job_definition.request_of(live)
        del fields[SPEC.name_field]
        found = differences({}, job_definition.normalised(fields))
        shown = masking.mask_differences(found, secrets, tag_after=tags.read_sensitive(live.tags))
        return Change(
            address, Action.CREATE, (f"created as {live.label}",), shown, general_reasons=("created",)
        )
    reason = f"{live.name}:{follows} -> {live.label}"
    if (old := ledger.revision(live.name, follows)) is None:
        lost = "what changed is not known, since AWS has forgotten the earlier revision"
        return Change(address, Action.REVISE, (reason, lost), general_reasons=("revised", lost))
    return Change(
        address, Action.REVISE, (reason,), between(old, live, secrets), general_reasons=("revised",)
    )
