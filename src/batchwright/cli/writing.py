"""What every command that writes goes through: show the plan, ask, run with progress, and report."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from batchwright import Plan, Result
from batchwright.cli.asking import confirmed
from batchwright.cli.options import StackOptions
from batchwright.cli.output import print_json, print_lines, print_problems
from batchwright.cli.progress import Progress
from batchwright.cli.signals import on_stop_signals
from batchwright.cli.views.alike import warnings_once
from batchwright.cli.views.plan import chores_due, plan_lines
from batchwright.cli.views.result import result_json, result_lines
from batchwright.runner.results import Review

if TYPE_CHECKING:
    from batchwright import Deployment

Operation = Callable[["Deployment", Review], Result]


class Writing:
    """One run. In text it prints as it goes, and in JSON only `conclude` prints the result."""

    def __init__(self, stack: StackOptions, output: str, *, yes: bool, full: bool = False) -> None:
        self._command = click.get_current_context().info_name or ""
        self._is_text = output == "text"
        self._yes = yes
        self._full = full
        self._progress = Progress(full=full)
        self._deployment = stack.deployment(self._progress.show)
        self._is_approved = False
        self._is_stopping = False

    def conclude(self, operation: Operation) -> int:
        """Runs a command's only operation, and returns the exit status."""
        result = self.run(operation)
        if not self._is_text:
            print_json(result_json(result))
        return 0 if result.ok else 1

    def run(self, operation: Operation) -> Result:
        with on_stop_signals(self._on_signal), self._progress:
            result = operation(self._deployment, self._review)
        if self._is_text and not self._is_approved:  # a dry run
            print_lines(plan_lines(result.plan, full=self._full))
        news = [item for item in result.warnings if item not in result.plan.warnings]
        print_problems(news if self._full else warnings_once(news), "warning")
        print_problems(result.failures, "error")
        if self._is_text:
            print_lines(result_lines(result, self._command))
        return result

    def _review(self, plan: Plan) -> bool:
        self._progress.make_way()
        lines = plan_lines(plan, full=self._full)
        if self._is_text:
            print_lines(lines)
        needs_asking = not self._yes and bool(plan.changes or chores_due(plan))
        self._is_approved = not needs_asking or confirmed(self._command, lines, is_printed=self._is_text)
        return self._is_approved

    def _on_signal(self, number: int) -> None:
        if not self._is_approved or self._is_stopping:
            raise KeyboardInterrupt
        self._is_stopping = True
        # The handler may have interrupted the holder of a lock that stopping needs.
        threading.Thread(target=self._stop).start()

    def _stop(self) -> None:
        self._deployment.stop()
        self._progress.say("Stopping once the calls under way have ended.")
