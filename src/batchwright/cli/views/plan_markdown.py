"""A plan for a pull request. It always fits in one comment, and says what it left out."""

from collections.abc import Iterable, Sequence

from batchwright import Change, Plan
from batchwright.cli.output import markdown, markdown_block, markdown_code
from batchwright.cli.views.alike import Together, entries, warnings_once
from batchwright.cli.views.fields import field_lines
from batchwright.cli.views.plan import chores, summary
from batchwright.cli.views.words import count

# In bytes. GitHub refuses a comment of over 65,536 characters.
_LIMIT = 62_000
_ROOM_FOR_A_LIST = 8_000
_ROOM_FOR_DETAILS = 30_000
_LONGEST_LINE = 400
_MOST_LINES = 80
_GRAVEST_FIRST = ("delete", "replace")


def plan_markdown(plan: Plan, *, full: bool = False) -> str:
    head = [
        f"### Batchwright plan for {markdown_code(plan.stack)}",
        f"**{summary(plan)}** Account {markdown(plan.account)}, {markdown(plan.region)}.",
    ]
    if plan.warnings:
        warnings = [f"- **Warning:** {_prose(warning)}" for warning in warnings_once(plan.warnings)]
        head.append(_list_within(warnings, _ROOM_FOR_A_LIST))
    foot = []
    if plan.housekeeping:
        rows = [f"- **{action}**: {_prose(text)}" for action, text in chores(plan.housekeeping, full=full)]
        foot += ["#### Housekeeping", _list_within(rows, _ROOM_FOR_A_LIST)]
    foot.append(f"Checksum, for `batchwright apply --expect`: `{plan.checksum}`")
    body = _changes(entries(plan.changes, full=full), full, _LIMIT - _size([*head, *foot]))
    return "\n\n".join([*head, *body, *foot])


def _changes(changes: Sequence[Change], full: bool, room: int) -> list[str]:
    details = [_details(change, full) for change in changes]
    if _size(details) <= room:
        return details
    order = sorted(range(len(changes)), key=lambda index: _gravity(changes[index]))
    shown = _within([details[index] for index in order], _ROOM_FOR_DETAILS)
    rest = [f"- {_title(changes[index])}" for index in order[len(shown) :]]
    title = f"{count(len(rest), 'more change')}, too many to show in full: run <code>batchwright plan</code>"
    listed = _list_within(rest, room - _size(shown))
    return [*shown, f"<details><summary>{title}</summary>", listed, "</details>"]


def _gravity(change: Change) -> tuple[bool, bool]:
    return not change.protects, change.action not in _GRAVEST_FIRST


def _title(change: Change) -> str:
    return f"**{change.action.capitalize()}** {markdown_code(change.address)}"


def _details(change: Change, full: bool) -> str:
    notes = [f"- {_prose(reason)}" for reason in change.reasons]
    notes += [f"- **Protected:** {_prose(text)}" for text in change.protects]
    notes += [f"- {markdown(line)}" for line in change.names] if isinstance(change, Together) else []
    lines = [_clipped(f"{sign} {text}") for sign, text in field_lines(change, full=full, inline=False)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"  ... and {count(len(lines) - _MOST_LINES, 'more line')}"]
    steps = [f"{number}. {_prose(step)}" for number, step in enumerate(change.steps, 1)]
    parts = [
        _title(change),
        "\n".join(notes),
        markdown_block(lines, "diff") if lines else "",
        "\n".join(steps),
    ]
    return "\n\n".join(filter(None, parts))


def _list_within(items: Sequence[str], room: int) -> str:
    shown = _within(items, room)
    rest = len(items) - len(shown)
    return "\n".join([*shown, f"- ... and {rest:,} more"] if rest else shown)


def _within(parts: Iterable[str], room: int) -> list[str]:
    kept = []
    for part in parts:
        room -= _size([part])
        if room < 0:
            break
        kept.append(part)
    return kept


def _size(parts: Iterable[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _prose(text: object) -> str:
    """Our own sentences put commands in backticks, which are kept as code."""
    pieces = _clipped(str(text)).split("`")
    is_ours = len(pieces) % 2 and all(piece.startswith("batchwright ") for piece in pieces[1::2])
    if not is_ours:
        return markdown("`".join(pieces))
    return " ".join(
        markdown_code(piece) if index % 2 else markdown(piece.strip()) for index, piece in enumerate(pieces)
    ).strip()


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]} ... (cut short)"
