"""The outcome of a check or an audit."""

from collections.abc import Sequence
from dataclasses import dataclass

from batchwright.findings.finding import Finding, Level
from batchwright.foreign.planned import Tool
from batchwright.model.problems import Problem


@dataclass(frozen=True)
class Verdict:
    """With `gaps`, something could not be read, and the lack of a hazard proves nothing."""

    tool: Tool | None  # None for an audit
    findings: Sequence[Finding]
    gaps: Sequence[Problem]
    online: bool
    account: str | None = None  # these two only for an audit, since a plan may span several
    region: str | None = None

    @property
    def ok(self) -> bool:
        return not (self.hazards or self.gaps)

    @property
    def hazards(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is Level.HAZARD]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is Level.NOTE]
