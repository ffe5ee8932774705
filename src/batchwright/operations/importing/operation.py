"""The import itself. It only reads."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.lookups import AwsLookups
from batchwright.foreign.cloudformation.members import members_of
from batchwright.lifecycle import retention
from batchwright.model import masking, tags
from batchwright.model.found import home_of
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.secret_names import named_secrets
from batchwright.model.values import Json
from batchwright.operations.importing import selection, yaml_text
from batchwright.operations.importing.account import Account
from batchwright.operations.importing.handover import handover, handover_from_stack
from batchwright.operations.importing.hiding import Hider
from batchwright.operations.importing.records import Records, Tool, read_records
from batchwright.operations.importing.rehearsal import rehearse
from batchwright.operations.importing.selection import Selection
from batchwright.operations.importing.stack_text import entries_of, stack_text
from batchwright.parsing.text import decode, read_text, within_memory
from batchwright.stackfile.load import load_stack_text

FileOrUrl = str | os.PathLike[str]
Connect = Callable[[str | None], Aws]


@dataclass(frozen=True)
class Imported:
    """`text` is the stack file. `handover` makes the other tool forget the resources in it."""

    text: str
    addresses: tuple[str, ...]
    notes: tuple[Problem, ...] = ()
    handover: str = ""
    is_complete: bool = True  # otherwise everything was asked for, and a note says what could not be read


def from_account(connect: Connect, stack: str, names: Collection[str]) -> Imported:
    _require_usable_name(stack)
    aws = connect(None)
    home = aws.region, aws.account
    chosen = selection.from_account(account := Account(aws, stack), stack, names)
    imported = _written(chosen, home, aws, set(), lambda taken: "")
    return replace(imported, is_complete=bool(names) or not account.denied)


def from_file(
    connect: Connect,
    stack: str,
    names: Collection[str],
    tool: Tool,
    source: FileOrUrl,
    region: str | None,
    offline: bool,
) -> Imported:
    _require_usable_name(stack)
    place = os.fspath(source)
    if place.startswith("s3://") and offline:
        raise BatchwrightError("It cannot be read offline", "Download it, and give the file.", place)
    records = within_memory(lambda: _read(connect, tool, place), place)
    home = _home(records, region, place)
    fallback = Problem("Written from the recorded attributes, which AWS may no longer hold")
    if not offline:
        aws = connect(home[0])
        try:
            if aws.account == home[1]:
                chosen = selection.from_records(records, Account(aws, stack), stack, names, home[0])
                return _written(chosen, home, aws, records.secrets, partial(handover, records))
            why = Problem(f"these credentials are for account {aws.account}, and not for {home[1]}")
        except AwsError as error:
            why = error.problems[0]
        fallback = Problem(f"{fallback.cause}: {why.cause}", why.remedy)
    chosen = selection.from_records(records, None, stack, names, home[0])
    chosen.notes.insert(0, fallback)
    return _written(chosen, home, None, records.secrets, partial(handover, records))


def from_cloudformation(connect: Connect, stack: str, names: Collection[str], source: str) -> Imported:
    _require_usable_name(stack)
    aws = connect(home_of(source)[0] or None)
    members = members_of(aws, source)
    chosen = selection.from_members(members, Account(aws, stack), stack, names)
    return _written(chosen, (aws.region, aws.account), aws, set(), partial(handover_from_stack, members))


def _read(connect: Connect, tool: Tool, place: str) -> Records:
    if place.startswith("s3://"):
        text = decode(AwsLookups(connect(None)).read_object(place), place)
    else:
        text = read_text(Path(place))
    try:
        return read_records(tool, text, place)
    except RecursionError:
        cause = "Its values are nested too deeply to read"
        raise BatchwrightError(cause, "Import by name from the account.", place) from None


def _require_usable_name(stack: str) -> None:
    if stack.startswith(tags.PROVIDER_STACK_PREFIX):
        cause = f"Stack names that begin with {tags.PROVIDER_STACK_PREFIX!r} belong to the providers"
        raise BatchwrightError(cause, "Choose another name.")
    try:
        load_stack_text("\n".join(yaml_text.dump({"stack": stack})))
    except BatchwrightError as error:
        raise BatchwrightError(Problem(p.cause, p.remedy) for p in error.problems) from None


def _home(records: Records, region: str | None, place: str) -> tuple[str, str]:
    """The one region and account of the stack."""
    everywhere = sorted({home_of(found.arn) for found in records.found})
    homes = [home for home in everywhere if region in (None, home[0])]
    if len(homes) == 1:
        return homes[0]
    if not everywhere:
        cause = "It manages no Batch resource, launch template or state machine that can be imported"
        raise BatchwrightError([*records.notes, Problem(cause, "Check that it is the right file.", place)])
    cause = f"Its resources are in {', '.join(f'{name} of {account}' for name, account in everywhere)}"
    remedy = (
        "A stack has one region of one account: choose it with --region, or import by name from the account."
    )
    raise BatchwrightError(cause, remedy, place)


def _written(
    chosen: Selection,
    home: tuple[str, str],
    aws: Aws | None,
    secrets: set[str],
    hand_over: Callable[[Collection[str]], str],
) -> Imported:
    """`hand_over` takes the origins of what is in the file."""
    if not chosen.chosen:
        nothing = Problem(f"There is nothing to import in {home[0]} of account {home[1]}")
        raise BatchwrightError(
            masking.redact_problem(problem, secrets) for problem in (*chosen.notes, nothing)
        )
    named = named_secrets([[found.request, tags.users_own(found.tags)] for found in chosen.chosen.values()])
    hider = Hider(chosen.stack, secrets, named)
    entries = entries_of(chosen, hider)
    settings: Json = {"stack": chosen.stack, "region": home[0], "allowedAccounts": [home[1]]}
    records = (found.tags.get(tags.RETENTION) for found in entries if found.owner == chosen.stack)
    applied = [one for text in records if (one := tags.read_retention(text))]
    if applied and (given := retention.as_in_a_file(retention.safest(applied))):
        settings["retention"] = given
    by_address = {str(found.address): found for found in entries}
    for problem in rehearse(stack_text(settings, entries, (), ""), aws, hider.parameters):
        found = by_address.get(problem.place)
        (found.notes if found else chosen.notes).append(problem)
    lists = [chosen.notes, *(found.notes for found in entries)]
    for notes in lists:
        notes[:] = [masking.redact_problem(note, secrets) for note in notes]
    taken = {origin for found in entries for origin in found.origins}
    steps = hand_over(taken)
    text = stack_text(settings, entries, chosen.notes, steps)
    return Imported(text, tuple(by_address), tuple(note for notes in lists for note in notes), steps)
