"""`batchwright run`, `retry` and `logs`. The options that a command does not name go to `Deployment`."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import click

from batchwright.cli.options import Handler, StackOptions, key_values, output_option, stack_options
from batchwright.cli.output import print_json, print_lines, print_problems, safe, styled, to_json
from batchwright.cli.signals import on_stop_signals
from batchwright.cli.views.jobs import counted, failure_lines
from batchwright.model.problems import Problem

if TYPE_CHECKING:
    from batchwright import Deployment, Event, Job, LogLine

_RESERVED_STATUS = 2  # "changes pending", which a script must never be told by mistake


def _pairs(name: str, destination: str, help_text: str) -> Callable[[Handler], Handler]:
    return click.option(
        name, destination, multiple=True, callback=key_values, metavar="KEY=VALUE", help=help_text
    )


def _submitting(handler: Handler) -> Handler:
    """Adds what `run` and `retry` share. The options that are fields of `Overrides` are passed as one."""

    @click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
    @_pairs("--env", "environment", "Set an environment variable. Repeatable.")
    @_pairs("--parameter", "parameters", "Fill in Ref::KEY in the command. Repeatable.")
    @click.option("--vcpus", type=float, metavar="N", help="vCPUs, in place of the definition's.")
    @click.option("--memory", type=int, metavar="MIB", help="Memory, in place of the definition's.")
    @click.option("--container", metavar="NAME", help="The container to change, where there are several.")
    @click.option("--share", "share_identifier", metavar="ID", help="The share, on a fair-share queue.")
    @click.option("--follow/--no-follow", default=True, help="With --no-follow, print the job's id and exit.")
    @functools.wraps(handler)
    def gather(**given: Any) -> Any:
        from batchwright import Overrides

        names = [field.name for field in dataclasses.fields(Overrides) if field.name in given]
        overrides = Overrides(**{name: given.pop(name) for name in names})
        return handler(overrides=overrides, **given)

    return gather


@click.command()
@click.argument("name")
@click.option("--queue", metavar="NAME", help="Default: the stack's only queue that can run it.")
@click.option("--array-size", type=int, metavar="N", help="Run it as an array of N jobs.")
@click.option("--job-name", metavar="NAME", help="Default: the definition's name and a suffix.")
@_submitting
@stack_options
@output_option()
def run(stack: StackOptions, follow: bool, output: str, **options: Any) -> int:
    """Submit the deployed revision of a job definition, follow its logs, and exit as the job did.

    Ctrl-C leaves the job running.
    """
    view = _View(stack, output)
    with view.stoppable():
        job = view.deployment.run(follow=follow, on_log=view.log, **options)
    return view.end(job, prints_id=not follow)


class _TakesOneJob(click.Command):
    """`cancel` takes several jobs. Here a second one must not be taken for the command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        after_the_dashes = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        if not ctx.resilient_parsing and len(ctx.params["command"]) > len(after_the_dashes):
            ctx.fail("Give one job. A command goes after `--`.")
        return rest


@click.command(cls=_TakesOneJob)
@click.argument("job")
@click.option("--newest", is_flag=True, help="Use its definition's newest revision, and not its own.")
@click.option("--all", "everything", is_flag=True, help="Also run again what has succeeded.")
@click.option("--queue", metavar="NAME", help="Default: its own.")
@click.option("--job-name", metavar="NAME", help="What follows retry-of-ID-N-. Default: its own name.")
@_submitting
@stack_options
@output_option()
def retry(stack: StackOptions, follow: bool, output: str, **options: Any) -> int:
    """Submit a failed job again, with what it was given, follow its logs, and exit as it did.

    Of an array, only the failed indexes run. If a retry is under way, that one is followed. A JOB is an id,
    a unique start of one, or a name. It needs no stack file.
    """
    view = _View(stack, output)
    with view.stoppable():
        job = view.deployment.retry(follow=follow, on_log=view.log, **options)
    return view.end(job, prints_id=not follow)


@click.command()
@click.argument("job_id", metavar="JOB")
@click.option("--follow/--no-follow", default=True, help="With --no-follow, print what there is and exit.")
@stack_options
@output_option()
def logs(stack: StackOptions, job_id: str, follow: bool, output: str) -> int:
    """Print a job's logs until it ends, and exit as it did.

    A JOB is an id, a unique start of one, or a name. The stack file is optional: it gives the region, and
    the secrets to mask.
    """
    view = _View(stack, output)
    with view.stoppable():
        job = view.deployment.logs(job_id, follow=follow, on_log=view.log)
    return view.end(job)


class _View:
    """Log lines go to stdout, as they come or in the JSON at the end, and all else to stderr."""

    def __init__(self, stack: StackOptions, output: str) -> None:
        self.deployment: Deployment = stack.deployment(self._show)
        self._kept: list[LogLine] | None = [] if output == "json" else None

    def stoppable(self) -> AbstractContextManager[None]:
        return on_stop_signals(lambda _: self.deployment.stop())

    def log(self, line: "LogLine") -> None:
        if self._kept is not None:
            self._kept.append(line)
        else:  # the engine has made the text safe, and `safe` would spell out its tabs
            print_lines([f"{styled(f'[{line.source}]', dim=True)} {line.text}" if line.source else line.text])

    def _show(self, event: "Event") -> None:
        print_lines([styled(f"job {event.address}: {event.message}", dim=True)], err=True)

    def end(self, job: "Job", *, prints_id: bool = False) -> int:
        status = _exit_status(job) or int(job.left_to_retry > 0)
        if self._kept is not None:
            print_json({"ok": status == 0, **to_json(job), "logs": self._kept})
        elif prints_id:
            print_lines([safe(job.id)])
        print_problems(job.warnings, "warning")
        if job.left_to_retry:
            cause = f"Failed indexes that this retry does not cover: {job.left_to_retry:,}"
            print_problems([Problem(cause, "Run `retry` again for those.")], "error")
        if job.finished:
            code = f" with exit code {job.exit_code}" if job.exit_code else ""
            reason = f": {job.reason}" if job.reason and not job.ok else ""
            print_lines(
                [styled(f"job {job.id}: {job.status}{code}{reason}", "green" if job.ok else "red")], err=True
            )
            details = [f"  Its children: {counted(job.children)}"] if job.failures else []
            details += failure_lines(job.failures)
            if job.diagnosis and job.diagnosis.code not in ("exited", "unknown"):
                details.append(safe(f"  {job.diagnosis.cause}. {job.diagnosis.fix}".rstrip()))
            print_lines(details, err=True)
        elif job.interrupted:
            lines = [
                f"Interrupted. The job is {job.status}, and is left running.",
                f"  Follow it: batchwright logs {job.id}",
                f"  End it:    batchwright cancel {job.id} --force",
            ]
            print_lines(map(safe, lines), err=True)
        return status


def _exit_status(job: "Job") -> int:
    if not job.finished:
        return int(job.interrupted)
    if job.ok:
        return 0
    code = job.exit_code or 1
    return code if 0 < code < 256 and code != _RESERVED_STATUS else 1
