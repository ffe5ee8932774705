"""Words that the views share."""

from collections.abc import Iterator, Sequence

from batchwright.cli.output import safe, styled


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def heading(stack: str, account: str, region: str) -> str:
    """Only a sweep has no stack."""
    whose = f"Stack {styled(stack, bold=True)}" if stack else "Other tools' revisions"
    return f"{whose} in account {safe(account)}, {safe(region)}"


def table(rows: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """Safe cells, each but the last padded to the width of its column."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield [*map(str.ljust, row[:-1], widths), row[-1]]
