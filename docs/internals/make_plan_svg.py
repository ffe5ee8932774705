"""Draws docs/plan.svg from a real plan of the example: `python docs/internals/make_plan_svg.py`."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from batchwright import Deployment
from batchwright.cli.commands.demo import example
from batchwright.cli.views.plan import plan_lines

VARIABLES = {"image": "busybox:1.37", "imagePull": "prefer-cached"}
COLOURS = ["484f58", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]

# rich's own template fetches a font from the web.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{
    font: {char_height}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def plan_under_a_running_workflow() -> list[str]:
    with example() as story, redirect_stdout(io.StringIO()):
        story.command("apply", "--yes")
        story.start_workflow()
        return plan_lines(Deployment(variables=VARIABLES, clock=story.sandbox.clock).plan())


def draw(lines: list[str]) -> str:
    console = Console(record=True, width=100, file=io.StringIO())
    flags = " ".join(f"--var {key}={value}" for key, value in VARIABLES.items())
    console.print(Text(f"$ batchwright plan {flags}", style="bold"))
    console.print(Text.from_ansi("\n".join(lines)))
    palette = [(red, green, blue) for red, green, blue in map(bytes.fromhex, COLOURS)]
    theme = TerminalTheme((13, 17, 23), palette[-1], palette)
    return console.export_svg(title="", theme=theme, code_format=TEMPLATE, unique_id="plan")


if __name__ == "__main__":
    picture = Path(__file__).parents[1] / "plan.svg"
    picture.write_text(draw(plan_under_a_running_workflow()), encoding="utf-8")
