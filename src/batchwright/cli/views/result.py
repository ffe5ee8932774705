"""How a run ended: what was done, what was not, and how to finish."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from batchwright import Note, Result
from batchwright.cli.output import safe, styled, to_json
from batchwright.cli.views.alike import notes_once
from batchwright.cli.views.fields import value_text
from batchwright.cli.views.words import count, table
from batchwright.model.values import Kind

_MOST_NOTES = 20


def result_lines(result: Result, command: str) -> list[str]:
    """The errors themselves go to stderr."""
    writes = count(len(result.done), "write")
    again = f"run `batchwright {command}` again"
    if command == "rollback":  # a second one of a name would go back from the revision that the first made
        again = "repeat the same rollback (if it names one definition, with --to)"
    lines = []
    if result.held_back is not None:
        return _stopped_at_the_gate(result, result.held_back, command)
    if not result.ok:
        ending = "was interrupted" if result.interrupted else "failed"
        failed = [Note(problem.place, "failed") for problem in result.failures if problem.place]
        lines += ["", styled(f"{command.capitalize()} {ending} after {writes}.", "red", bold=True)]
        lines += _section("Done", result.done)
        lines += _section("Not done", [*failed, *result.pending])
        lines += _section("Kept", result.kept if command == "destroy" else ())
        return [*lines, "", f"To carry on from here, {again}."]
    if result.pending:
        also = "" if command in ("prune", "sweep") else " For a drain, `batchwright prune` is enough."
        lines += ["", styled(f"{command.capitalize()} done for now: {writes}.", "green", bold=True)]
        lines += _section("Still draining or waiting", result.pending)
        lines += [f"To finish, {again} later.{also}"]
    elif result.done:
        lines += ["", styled(f"{command.capitalize()} complete: {writes}.", "green", bold=True)]
    announced = {reason for change in result.plan.housekeeping for reason in change.reasons}
    lines += _section("Kept", [note for note in result.kept if note.message not in announced])
    if result.outputs and command in ("apply", "rollback"):
        lines += ["", styled("Outputs", bold=True), *(f"  {line}" for line in output_lines(result.outputs))]
    return lines


def _stopped_at_the_gate(result: Result, held_back: Sequence[str], command: str) -> list[str]:
    unseen = (f"{Kind.COMPUTE_ENVIRONMENT}.", f"{Kind.LAUNCH_TEMPLATE}.")
    changed = {change.address for change in result.plan.changes}.difference(held_back)
    ahead = [note for note in result.done if note.address in changed and not note.address.startswith(unseen)]
    title = (
        f"{command.capitalize()} failed before it changed anything {'else ' * bool(ahead)}that callers use."
    )
    others = f" It held back {count(len(held_back), 'other change')}." if held_back else ""
    return [
        "",
        *_section("Done, because the proof needed it", ahead)[1:],
        styled(title, "red", bold=True) + others,
        *_section("Still draining or waiting", result.pending),
        "Correct the cause above before you apply again, or go back to the earlier file.",
    ]


def result_json(result: Result) -> dict[str, Any]:
    """`ok` and `errors` are as in the document that any other failure prints."""
    document = to_json(result)
    return {"ok": result.ok, "errors": document.pop("failures"), **document}


def output_lines(outputs: Mapping[str, Any]) -> list[str]:
    return [" = ".join(row) for row in table([(key, output_text(value)) for key, value in outputs.items()])]


def output_text(value: Any) -> str:
    return safe(value if isinstance(value, str) else value_text(value))


def note_lines(notes: Iterable[Note]) -> list[str]:
    return ["  " + "  ".join(row) for row in table([(note.address, note.message) for note in notes])]


def _section(title: str, notes: Sequence[Note]) -> list[str]:
    if not notes:
        return []
    notes = notes_once(notes)
    rest = len(notes) - _MOST_NOTES
    more = [f"  ... and {rest:,} more"] if rest > 0 else []
    return ["", styled(title, bold=True), *note_lines(notes[:_MOST_NOTES]), *more]
