"""From a stack file to the desired `Stack`, or to every mistake in it."""

import gc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.parsing.nodes import Node, describe, fatal, key_in, locate
from batchwright.parsing.reader import Reader
from batchwright.parsing.report import Report, TooManyErrors
from batchwright.parsing.text import decode, read_text, read_up_to, within_memory
from batchwright.stackfile import settings, stages
from batchwright.stackfile.assembly import HOW_IT_BEGINS, NO_VARIABLES, Assembly, Given
from batchwright.stackfile.documents import LARGEST_DOCUMENT, Files, parse_document
from batchwright.stackfile.lookups import Connect

_REQUEST_KEYS = {"containerproperties", "jobdefinitionname", "computeenvironmentname", "jobqueuename"}
_TEMPLATE_TYPE = re.compile(r"""Type["']?\s*:\s*["']?(AWS|Custom)::|AWSTemplateFormatVersion""")
_TEMPLATE_SECTION = re.compile(r"""(^|["'{])Resources["']?\s*:""", re.MULTILINE)
_STACK_KEY = re.compile(rf"""(^|["'{{])(^stack|{"|".join(Kind)})["']?\s*:""", re.MULTILINE)


def load_stack_text(
    text: str,
    directory: Path = Path(),
    variables: Mapping[str, str] = NO_VARIABLES,
    *,
    environ: Mapping[str, str] = os.environ,
    connect: Connect | None = None,
    file: str = "batchwright.yaml",
) -> Stack:
    return StackFile(text, directory, file).load(Given(variables, environ, connect))


class StackFile(NamedTuple):
    """`directory` is where relative paths begin, and `name` is the text's name in messages."""

    text: str
    directory: Path
    name: str

    @staticmethod
    def at(path: Path) -> "StackFile":
        text = within_memory(lambda: read_text(path, LARGEST_DOCUMENT), str(path))
        return StackFile(text, path.parent, str(path))

    @staticmethod
    def piped(stream: BinaryIO) -> "StackFile":
        name = "(standard input)"
        return StackFile(decode(read_up_to(stream, LARGEST_DOCUMENT), name, LARGEST_DOCUMENT), Path(), name)

    def load(self, given: Given) -> Stack:
        """Raises BatchwrightError with every problem found."""
        return within_memory(lambda: self._load(given, every_stage=False), self.name)

    def validate(self, given: Given) -> tuple[Problem, ...]:
        """Returns the warnings. With no stage chosen, it goes through them all."""
        return within_memory(lambda: self._load(given, every_stage=True), self.name).warnings

    def _load(self, given: Given, every_stage: bool) -> Stack:
        report = Report(self.name)
        _refuse_a_template(self.text, self.name)
        with _collector_paused(), report.collecting():
            root = parse_document(self.text, self.name, report)
            top, files = _top_level(root, report), Files(self.directory, report)
            names = stages.stages_in(top, report)
            chosen = given.stage or (given.environ.get(stages.VARIABLE) if names else None) or None
            in_stages = cache(lambda: self._names_in_stages(root, top, given, [None, *names]))
            for name in list(names) if every_stage and names and chosen is None else [chosen]:
                report.stage = name if name != chosen else None
                file = stages.staged(root, top, name, report)
                stack = Assembly(root, file, report, files, given).stack(in_stages)
                report.stage = None
            self._require_own_names(root, top, given, report)
        return stack._replace(warnings=report.finish())

    def _names_in_stages(
        self, root: Node, top: dict[str, Node], given: Given, names: list[str | None]
    ) -> set[tuple[Kind, str]]:
        """None is the file without a stage. Nothing is looked up: another stage may be in another account."""
        found, offline = set(), given._replace(connect=None)
        for stage in names:
            with suppress(BatchwrightError, TooManyErrors):
                found |= self._other_stage(root, top, stage, offline).names()
        return found

    def _require_own_names(self, root: Node, top: dict[str, Node], given: Given, report: Report) -> None:
        """Two stages of one stack name would delete each other's resources, unless their accounts differ."""
        seen: list[tuple[str, str, set[str]]] = []
        for stage, at in stages.stages_in(top, report).items():
            with suppress(BatchwrightError, TooManyErrors):
                name, accounts = self._other_stage(root, top, stage, given).identity()
                for other, its_name, its_accounts in seen:
                    are_apart = accounts and its_accounts and its_accounts.isdisjoint(accounts)
                    if name == its_name and not are_apart:
                        remedy = "Give each its own `stack`, or `allowedAccounts` that do not overlap."
                        report.error(at, f"the stages {other} and {stage} are both the stack {name}", remedy)
                seen += [(stage, name, set(accounts))] if isinstance(name, str) else []

    def _other_stage(self, root: Node, top: dict[str, Node], stage: str | None, given: Given) -> Assembly:
        """Its mistakes go to a report that nobody reads: they are told when that stage is loaded."""
        scratch = Report(self.name)
        file = stages.staged(root, top, stage, scratch) if stage else stages.Staged(None, top, {})
        return Assembly(root, file, scratch, Files(self.directory, scratch), given)


def _refuse_a_template(text: str, place: str) -> None:
    """By its text, since parsing would report every `!Ref` in it."""
    if _TEMPLATE_TYPE.search(text) and _TEMPLATE_SECTION.search(text) and not _STACK_KEY.search(text):
        remedy = (
            "To check a deploy of it, run `batchwright check` on it with --stack or --before. "
            "For a stack file of what it has deployed, run `batchwright import --from-cloudformation STACK`."
        )
        raise BatchwrightError("this is a CloudFormation template, not a stack file", remedy, place)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large file makes many small objects and no garbage; scanning them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _top_level(root: Node, report: Report) -> dict[str, Node]:
    if root.value is None:
        raise fatal(root, "the file is empty", HOW_IT_BEGINS)
    if not isinstance(root.value, dict):
        raise fatal(root, f"the file holds {describe(root)}, not a stack", HOW_IT_BEGINS)
    names = {name.lower() for name in root.value}
    is_reply = any(isinstance(locate(root, (kind,)).value, list) for kind in Kind)
    if not key_in(root.value, "stack") and (is_reply or names & _REQUEST_KEYS):
        raise fatal(
            root, "this is an AWS request or reply, not a stack file", f"{HOW_IT_BEGINS} Name it with `from`."
        )
    return Reader(report).entries(root.value, settings.STACK_FILE, "the stack file")
