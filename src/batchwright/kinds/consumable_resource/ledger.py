"""The tag that says how much a consumable resource has been given.

It is a stored format: see docs/internals/tags.md.
"""

import re
from datetime import datetime
from typing import NamedTuple

from batchwright.model import tags
from batchwright.model.live import Live

_AMOUNT = r"([0-9]{1,18})(?:/([0-9]{1,18}))?"
_TAG = re.compile(rf"{_AMOUNT}(?: {_AMOUNT} (\S+))?")


class Amount(NamedTuple):
    """More has been `given` than the file says, if what it took back had been spent."""

    in_file: int
    given: int

    def __str__(self) -> str:
        return str(self.in_file) if self.in_file == self.given else f"{self.in_file}/{self.given}"


class QuantityLedger(NamedTuple):
    settled: Amount
    coming: Amount | None
    since: datetime | None


def ledger_of(live: Live) -> QuantityLedger | None:
    if (found := _TAG.fullmatch(live.tags.get(tags.QUANTITY, ""))) is None:
        return None
    coming = Amount(int(found[3]), int(found[4] or found[3])) if found[3] else None
    return QuantityLedger(Amount(int(found[1]), int(found[2] or found[1])), coming, tags.read_time(found[5]))
