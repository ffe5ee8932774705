"""A stack's deploys, each summarised as its plan was."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from batchwright.cli.output import safe, styled
from batchwright.cli.views.alike import entries
from batchwright.cli.views.plan import change_lines
from batchwright.cli.views.words import count, heading
from batchwright.model.words import listed

if TYPE_CHECKING:
    from batchwright import Deploy, Deploys


def deploy_lines(found: Deploys, *, full: bool = False) -> list[str]:
    lines = [heading(found.stack, found.account, found.region)]
    for deploy in found.deploys:
        lines += ["", *_about(deploy)]
        changes = entries(deploy.changes, full=full)
        lines += (f"  {line}" for change in changes for line in change_lines(change, full=full))
    if not found.deploys:
        lines += ["", "No deploy is recorded. An apply records one when it registers a job definition."]
    if found.truncated:
        lines += ["", "There are earlier deploys: raise --limit to see them."]
    if found.unrecorded:
        names = listed(found.unrecorded, len(found.unrecorded) if full else 4)
        lines += [
            "",
            f"No deploy is recorded for {count(len(found.unrecorded), 'current revision')}: {safe(names)}.",
            "Such a revision was made by hand, by another tool or an earlier release, or has too many tags.",
            "`batchwright revisions NAME` shows what it changed.",
        ]
    return lines


def _about(deploy: Deploy) -> Iterator[str]:
    what: str = deploy.command
    what += f" of {deploy.undoes}" if deploy.undoes else f" to {deploy.restores}" if deploy.restores else ""
    details = [f"{deploy.time:%Y-%m-%d %H:%M:%S} UTC", f"{what} by {deploy.who}"]
    details += [f"commit {deploy.commit}"] if deploy.commit else []
    yield f"{styled(deploy.id, 'cyan', bold=True)}  {safe('  '.join(details))}"
    if deploy.message:
        yield f'  "{safe(deploy.message)}"'
    if len(deploy.changes) < deploy.planned:
        known = f"Only {len(deploy.changes):,} of its {deploy.planned:,} revisions are known"
        yield "  " + styled(f"{known}: it did not finish, or the rest have gone.", "yellow")
