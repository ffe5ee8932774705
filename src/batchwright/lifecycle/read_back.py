"""Converges whatever AWS reads back. A difference that AWS itself makes is an *echo*, and no change.

An echo is recorded on the resource as a fingerprint of the field, what was wanted and what AWS holds.
An edit of that field, or a change by hand, no longer matches, and shows as any other difference does.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.compare import Difference, flatten
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.masking import mask_differences
from batchwright.model.memory import Claim, Fact, Verb
from batchwright.model.tasks import Comparison, Step
from batchwright.model.timing import READ_BACK_WITHIN
from batchwright.model.values import is_known
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed

_MOST_HIDDEN = 8
# Stands for a field that AWS does not read back, and that has since left the file.
HIDDEN = Difference("(a field that AWS does not show)", "set", None)
_MOST_FINGERPRINTS = 16  # beyond which one stands for all, so that they fit in a tag
_WRITES_TO_BE_SURE = 2  # after one, someone else may have written too
# These decide where work goes. If AWS does not hold them, the deploy has not arrived.
_ROUTING = re.compile(r"[sS]tate$|.*launchTemplate\b.*\.(version|launchTemplateId)$")
_BATCH_ARN = re.compile(r":(job-definition|job-queue)/")


def fingerprints(echoes: Sequence[Difference]) -> list[str]:
    each = sorted(_fingerprint(item.path, item.before, item.after) for item in echoes)
    hidden = sorted(_hidden(item.path) for item in echoes if item.before is None)[:_MOST_HIDDEN]
    return [*(each if len(each) <= _MOST_FINGERPRINTS else [_fingerprint(*each)]), *hidden]


def are_recorded(live: Live, echoes: Sequence[Difference]) -> bool:
    recorded = set(tags.read_fingerprints(live.tags))
    return not echoes or recorded.issuperset(fingerprints(echoes))


def without_known_echoes(live: Live, compared: Comparison) -> Comparison:
    recorded = tags.read_fingerprints(live.tags)
    if not recorded or HIDDEN in compared.found:
        return compared
    is_all = are_recorded(live, compared.found)
    compared = _split(
        compared, lambda item: is_all or _fingerprint(item.path, item.before, item.after) in recorded
    )
    still_wanted = set(map(_hidden, flatten(compared.after)))
    if is_known(compared.after) and any(
        word.startswith("-") and word not in still_wanted for word in recorded
    ):
        return compared._replace(found=[*compared.found, HIDDEN])
    return compared


def fields_to_send(compared: Comparison, clearable: Collection[str]) -> set[str]:
    """It is not known which hidden field has left the file, so an update clears all that it can."""
    return compared.fields - {HIDDEN.path} | set(clearable if HIDDEN in compared.found else ())


def is_first_look(context: Context, live: Live) -> bool:
    """At something that this run has just created: nobody else has had time to change it."""
    if not _was_created(context, live):
        return False
    context.watch(seen := Fact(Claim.SEEN, live.arn))
    return not context.true_for(seen)


def without_echoes(
    context: Context,
    resource: Resource,
    live: Live,
    compared: Comparison,
    is_evidently_an_echo: Callable[[Difference], bool],
) -> Comparison:
    """For the resource that stays. Any other difference is an echo once two writes have not removed it."""
    compared = without_known_echoes(live, compared)
    if not (compared.found or compared.echoes):
        return compared
    if HIDDEN in compared.found and resource.address in context.memory.written:
        # Its record is yet to be renewed.
        compared = compared._replace(found=[item for item in compared.found if item is not HIDDEN])
    is_created = _was_created(context, live)
    in_doubt = []

    def is_echo(item: Difference) -> bool:
        if item is HIDDEN or _routes_work(item):
            return False
        value, writes = repr(item), context.writes_against(_lack(live, item))
        echoes = Fact(Claim.ECHOES, live.arn, value)
        if is_evidently_an_echo(item) or context.true_for(echoes):
            context.watch(echoes)
            return True
        reads_back = Fact(Claim.READS_BACK, live.arn, (value, writes))
        if writes and live.settled:
            context.watch(reads_back)
        if writes and not (live.settled and context.true_for(reads_back, READ_BACK_WITHIN)):
            in_doubt.append(item.path)
            return False
        return writes + is_created >= _WRITES_TO_BE_SURE

    compared = _split(compared, is_echo)
    if compared.echoes:
        fields = listed(item.path for item in mask_differences(compared.echoes, resource.secrets))
        context.warn(
            resource.address,
            f"AWS holds something other than what was sent, in {fields}",
            "This counts as no change until the file or AWS changes there. Check that AWS means the same.",
        )
    wait = (
        Wait(On.AWS, f"AWS does not show the update of {live.name} yet", gist=Claim.READS_BACK)
        if in_doubt
        else None
    )
    return compared._replace(wait=wait)


def aimed(context: Context, live: Live, step: Step, found: Sequence[Difference]) -> Step:
    """The step, knowing which differences it is meant to remove."""
    aims = frozenset(_lack(live, item) for item in found if not _routes_work(item))
    return step._replace(aims=aims, attempt=max(map(context.writes_against, aims), default=0))


def _was_created(context: Context, live: Live) -> bool:
    written = context.memory.written.get(context.address_of(live))
    return written is not None and written.verb is Verb.CREATE and written.identity in (live.name, live.arn)


def _routes_work(item: Difference) -> bool:
    if item.path.startswith("computeEnvironmentOrder"):
        return None in (item.before, item.after)
    if _ROUTING.match(item.path):
        return True
    is_in_a_caller = item.path.startswith(("definition", "Target"))
    return is_in_a_caller and all(_BATCH_ARN.search(str(side)) for side in (item.before, item.after))


def _split(compared: Comparison, is_echo: Callable[[Difference], bool]) -> Comparison:
    found, echoes = list[Difference](), list(compared.echoes)
    for item in compared.found:
        (echoes if is_echo(item) else found).append(item)
    return compared._replace(found=found, echoes=echoes)


def _lack(live: Live, item: Difference) -> Fact:
    return Fact(Claim.LACKS, live.arn, (item.path, repr(item.after)))


def _hidden(path: str) -> str:
    return "-" + _fingerprint(path)[:6]


def _fingerprint(*parts: Any) -> str:
    """A stored format."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:8]
