"""Rules for a scheduling policy (JQ7)."""

import re

from batchwright.model.fields import Field

_IDENTIFIER = re.compile(r"[\w-]{1,255}\*?|\*")


def check(request: Field) -> None:
    policy = request["fairsharePolicy"]
    if policy.given:
        request.refuse(["quotaSharePolicy"], "together with fairsharePolicy", "Keep one of them.")
    policy["shareDecaySeconds"].within(0, 604800)
    policy["computeReservation"].within(0, 99)
    shares: list[Field] = []
    for share in policy["shareDistribution"]:
        share["weightFactor"].within(0.0001, 999.9999)
        identifier = share["shareIdentifier"]
        if _IDENTIFIER.fullmatch(identifier.text):
            shares.append(identifier)
        elif isinstance(identifier.value, str):
            remedy = "Use up to 255 letters and digits, with an optional * at the end."
            identifier.error(f"shareIdentifier cannot be {identifier.text!r}", remedy)
    _check_overlaps(shares)


def _check_overlaps(shares: list[Field]) -> None:
    """In sorted order, `a*` comes just before all that it covers."""
    last = ""
    for share in sorted(shares, key=lambda share: (share.text.rstrip("*"), "*" not in share.text)):
        if share.text == last or (last.endswith("*") and share.text.startswith(last[:-1])):
            share.error(f"the shares {last!r} and {share.text!r} overlap", "Rename or remove one.")
        else:
            last = share.text
