"""A plan for a terminal or a log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from batchwright import Change, Plan
from batchwright.cli.output import problem_lines, safe, styled
from batchwright.cli.views.alike import Together, chores_once, entries, grouped, warnings_once
from batchwright.cli.views.fields import Line, field_lines
from batchwright.cli.views.words import count, heading

_WIDTH = 100
_MOST_OF_ONE_CHORE = 8
_SIGNS = {
    "create": ("+", "green"),
    "adopt": ("=", "cyan"),
    "update": ("~", "yellow"),
    "revise": ("~", "yellow"),
    "replace": ("!", "magenta"),
    "release": ("<", "cyan"),
    "delete": ("-", "red"),
}
_LINE_COLOURS = {"+": "green", "-": "red"}
_CHORE_COLOURS = {"keep": "cyan", "unmark": "cyan", "deregister": "red", "delete": "red"}


def plan_lines(plan: Plan, *, full: bool = False) -> list[str]:
    """With `full`, nothing is summarised."""
    lines = [heading(plan.stack, plan.account, plan.region)]
    previous: list[str] = []
    for change in entries(plan.changes, full=full):
        block = list(change_lines(change, full=full))
        lines += block if len(block) == len(previous) == 1 else ["", *block]
        previous = block
    if plan.housekeeping:
        lines += ["", styled("Housekeeping", bold=True)]
        rows = chores(plan.housekeeping, full=full)
        width = max(len(action) for action, _ in rows)
        lines += [f"  {styled(a.ljust(width), _CHORE_COLOURS.get(a))}  {safe(text)}" for a, text in rows]
    if plan.warnings:
        lines += ["", *problem_lines(plan.warnings if full else warnings_once(plan.warnings), "warning")]
    lines += ["", styled(summary(plan), bold=True)]
    return [*lines, styled(f"Checksum: {plan.checksum}", dim=True)] if plan.checksum else lines


def change_lines(change: Change, *, full: bool = False) -> Iterator[str]:
    sign, colour = _SIGNS.get(change.action, ("~", "yellow"))
    title, reasons = styled(f"{sign} {change.address}", colour, bold=True), list(change.reasons)
    if reasons and len(change.address + reasons[0]) + 4 <= _WIDTH:
        title += f"  {safe(reasons.pop(0))}"
    yield title
    yield from (f"    {safe(reason)}" for reason in reasons)
    yield from diff_lines(field_lines(change, full=full))
    if isinstance(change, Together):
        yield from (f"    {styled(line, dim=True)}" for line in change.names)
    yield from (f"    {number}. {safe(step)}" for number, step in enumerate(change.steps, 1))
    yield from (f"    {styled(f'Protected: {text}', 'cyan')}" for text in change.protects)


def diff_lines(lines: Iterable[Line]) -> Iterator[str]:
    for sign, text in lines:
        yield "    " + styled(f"{sign} {text}", _LINE_COLOURS.get(sign), dim=sign == " ")


def chores(housekeeping: Sequence[Change], *, full: bool) -> list[tuple[str, str]]:
    """Each action and its reason, with long runs of one action cut short."""
    rows = []
    for group in grouped(housekeeping, lambda change: change.action):
        group.sort(key=lambda change: not change.is_held)  # What stays for running work is cut off last.
        action, reasons = group[0].action, ["; ".join(change.reasons) for change in group]
        if action == "rewire":  # every other reason begins with its subject
            reasons = [f"{change.address}: {reason}" for change, reason in zip(group, reasons, strict=True)]
        elif not full:
            reasons = chores_once(group)
        shown = reasons if full or len(reasons) <= _MOST_OF_ONE_CHORE + 1 else reasons[:_MOST_OF_ONE_CHORE]
        rows += [(action, reason) for reason in shown]
        if rest := len(reasons) - len(shown):
            rows.append((action, f"... and {rest:,} more (`--full` lists them)"))
    return rows


def summary(plan: Plan) -> str:
    if not plan.stack:  # a sweep, which is all housekeeping
        tasks = Counter(change.action for change in plan.housekeeping)
        return f"Sweep: {', '.join(f'{n:,} to {action}' for action, n in tasks.items()) or 'nothing to do'}."
    actions = Counter(change.action for change in plan.changes)
    ordered = (action for action in {**_SIGNS, **actions} if actions[action])
    parts = ", ".join(f"{actions[action]:,} to {action}" for action in ordered)
    text = f"Plan: {parts}." if parts else "No changes."
    if not plan.is_complete:
        text = f"Incomplete plan: {parts or 'no change in what could be read'}."
    return f"{text} Housekeeping: {count(due, 'task')}." if (due := chores_due(plan)) else text


def chores_due(plan: Plan) -> int:
    """How much of the housekeeping may write."""
    return sum(change.action != "keep" for change in plan.housekeeping)
