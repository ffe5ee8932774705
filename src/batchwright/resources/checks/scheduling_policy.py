"""Rules for a scheduling policy (JQ7)."""

import re

from batchwright.resources.checks.fields import Field

_IDENTIFIER = re.compile(r"[\w-]{1,255}\*?|\*")


def check(request: Field) -> None:
    policy = request["fairsharePolicy"]
    if policy.given:
        request.refuse(["quotaSharePolicy"], "together with fairsharePolicy", "Keep one of them.")
    policy["shareDecaySeconds"].within(0, 604800)
    policy["computeReservation"].within(0, 99)
    earlier: list[str] = []
    for share in policy["shareDistribution"]:
        share["weightFactor"].within(0.0001, 999.9999)
        identifier = share["shareIdentifier"]
        if not isinstance(identifier.value, str):
            continue
        if not _IDENTIFIER.fullmatch(identifier.text):
            remedy = "Use up to 255 letters and digits, with an optional * at the end."
            identifier.error(f"shareIdentifier cannot be {identifier.text!r}", remedy)
        elif other := next((other for other in earlier if _overlap(identifier.text, other)), None):
            identifier.error(f"the shares {other!r} and {identifier.text!r} overlap", "Rename or remove one.")
        earlier.append(identifier.text)


def _overlap(one: str, other: str) -> bool:
    pairs = ((one, other), (other, one))
    return one == other or any(a.endswith("*") and b.startswith(a[:-1]) for a, b in pairs)
