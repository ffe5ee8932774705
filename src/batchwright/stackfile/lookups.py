"""Values from outside the stack file: AWS, Terraform states and Pulumi exports."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from batchwright.model.images import EcrImage
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Unknown, leaves
from batchwright.parsing.marked import Marked
from batchwright.parsing.nodes import FAILED
from batchwright.parsing.report import suggest
from batchwright.parsing.text import decode, read_text, within_memory
from batchwright.stackfile.documents import Files

if TYPE_CHECKING:
    from batchwright.foreign.terraform.state import State

OFFLINE = Unknown("(needs AWS)")

_STEP = re.compile(r"""\.([^.\[\]\s]+)|\[\s*(?:(\d{1,9})|"([^"]*)"|'([^']*)')\s*\]""")
_T = TypeVar("_T")


class Lookups(Protocol):
    """What a stack file may ask of AWS. Every failure is a BatchwrightError."""

    def account(self) -> str: ...

    def region(self) -> str: ...

    def partition(self) -> str: ...

    def parameter(self, name: str) -> tuple[str, bool]:
        """An SSM parameter's text, and whether it is secret."""

    def stack_outputs(self, name: str) -> Mapping[str, str]: ...

    def read_object(self, s3_url: str) -> bytes: ...

    def digest(self, name: str, image: EcrImage) -> str: ...


Connect = Callable[[str | None], Lookups]


class _UnavailableError(Exception):
    """The value is unknown, and there is nothing new to report."""

    def __init__(self, value: Unknown) -> None:
        self.value = value


def steps_of(path: str) -> list[str]:
    """`a.b[0]["c.d"]` is a, b, 0 and c.d."""
    text, steps, position = path if path.startswith("[") else "." + path, [], 0
    while position < len(text):
        match = _STEP.match(text, position)
        if not match:
            raise BatchwrightError(
                f"{path!r} is not a path", 'Write names with dots, and indexes as [0] or ["key"].'
            )
        steps.append(match[match.lastindex or 0])
        position = match.end()
    return steps


def key_for(container: Any, step: str, expression: str) -> str | int:
    """The key or index of `container` that `step` names."""
    if isinstance(container, dict):
        if step in container:
            return step
        raise BatchwrightError(
            f"{expression}: there is no {step!r}", suggest(step, container, "Check the name.")
        )
    if not isinstance(container, list):
        raise BatchwrightError(f"{expression}: a single value has no part {step!r}", "Remove that part.")
    if step.isdecimal() and len(step) < 10 and int(step) < len(container):
        return int(step)
    raise BatchwrightError(
        f"{expression}: a list of {len(container)} has no item {step}", "Indexes begin at 0."
    )


class Outside:
    """Answers the roots `aws`, `ssm`, `cloudformation`, `tfstate` and `pulumi`, asking each thing once."""

    def __init__(
        self,
        files: Files,
        connect: Connect | None,
        *,
        region: Callable[[], str | Unknown | None],
        source: Callable[[str, str], str | Unknown],
    ) -> None:
        """The file's `region` and `sources` may hold expressions, so they are read only when needed."""
        self._region = region
        self._source = source
        self._files = files
        self._connect = connect
        self._answers: dict[tuple[str, ...], Any] = {}
        self._told: set[tuple[Problem, ...]] = set()

    def look_up(self, root: str, path: str) -> Marked:
        try:
            if root == "aws":
                return Marked(self._identity(path))
            if root == "ssm":
                text, is_secret = self._ask(("ssm", path), lambda aws: aws.parameter(path))
                return Marked(text, frozenset([()] if is_secret else []))
            name, *steps = steps_of(path)
            if not steps:
                raise BatchwrightError(f"{root}.{path} names no value", f"Write {_USAGE[root].format(name)}.")
            return self._inside(root, name, steps, f"{root}.{path}")
        except _UnavailableError as unavailable:
            return Marked(unavailable.value)

    def digest(self, name: str, image: EcrImage) -> str | Unknown:
        try:
            return self._ask(("image", name), lambda aws: aws.digest(name, image))
        except _UnavailableError as unavailable:
            return unavailable.value

    def _identity(self, name: str) -> Any:
        if name not in ("account", "region", "partition"):
            raise BatchwrightError(
                f"there is no aws.{name}", suggest(name, ["account", "region", "partition"])
            )
        if name == "region" and self._connect is None:
            return self._region() or OFFLINE
        return self._ask(("aws", name), lambda aws: getattr(aws, name)())

    def _inside(self, root: str, name: str, steps: list[str], expression: str) -> Marked:
        from batchwright.foreign.pulumi.export import ENCRYPTED, parse_export
        from batchwright.foreign.terraform.state import parse_state

        if root == "cloudformation":
            found = Marked(dict(self._ask((root, name), lambda aws: aws.stack_outputs(name))))
        elif root == "pulumi":
            outputs = dict(self._parsed(root, name, parse_export).outputs)
            if steps[0] == "outputs" and "outputs" not in outputs and steps[1:]:
                steps = steps[1:]
            found, steps = outputs[str(key_for(outputs, steps[0], expression))], steps[1:]
        else:
            found, steps = self._in_state(self._parsed(root, name, parse_state), name, steps, expression)
        for step in steps:
            if found.value is not ENCRYPTED:
                found = found.child(key_for(found.value, step, expression))
        if any(leaf is ENCRYPTED for leaf in leaves(found.value)):
            raise BatchwrightError(
                f"{expression} is encrypted", "Export with `pulumi stack export --show-secrets`."
            )
        if found.value is None:
            raise BatchwrightError(
                f"{expression} is null", "Give it a value there, or remove the expression."
            )
        return found

    def _in_state(
        self, state: "State", name: str, steps: list[str], expression: str
    ) -> tuple[Marked, list[str]]:
        if steps[0] == "outputs" and steps[1:]:
            return state.outputs[str(key_for(state.outputs, steps[1], expression))], steps[2:]
        by_steps = self._once(("addresses", name), lambda: _by_steps(state))
        for length in range(len(steps), 1, -1):
            if attributes := by_steps.get(tuple(steps[:length])):
                return attributes, steps[length:]
        wanted = ".".join(steps[:-1] or steps)
        choices = [*state.instances, *(f"outputs.{output}" for output in state.outputs)]
        remedy = suggest(wanted, choices, "`terraform state list` shows the addresses.")
        raise BatchwrightError(f"{expression}: the state has no such resource", remedy)

    def _parsed(self, tool: str, name: str, parse: Callable[[str, str], _T]) -> _T:
        location = self._source(tool, name)
        if isinstance(location, Unknown):
            raise _UnavailableError(location)

        def read() -> _T:
            if location.startswith("s3://"):
                data = self._aws().read_object(location)
                return parse(decode(data, location), location)
            path = self._files.path(location)
            return parse(read_text(path), str(path))

        return self._once((tool, location), lambda: within_memory(read, location))

    def _ask(self, key: tuple[str, ...], question: Callable[[Lookups], _T]) -> _T:
        return self._once(key, lambda: question(self._aws()))

    def _aws(self) -> Lookups:
        connect = self._connect
        if connect is None:
            raise _UnavailableError(OFFLINE)
        region = self._region()
        if isinstance(region, Unknown):
            raise _UnavailableError(region)
        return self._once(("connection",), lambda: connect(region))

    def _once(self, key: tuple[str, ...], fetch: Callable[[], _T]) -> _T:
        """A failure is raised for the first expression that meets it, and is unknown for the others."""
        if key not in self._answers:
            try:
                self._answers[key] = fetch()
            except BatchwrightError as error:
                self._answers[key] = FAILED
                if key == ("connection",):
                    raise
                if error.problems not in self._told:
                    self._told.add(error.problems)
                    raise
        if self._answers[key] is FAILED:
            raise _UnavailableError(FAILED)
        answer: _T = self._answers[key]
        return answer


_USAGE = {
    "cloudformation": "cloudformation.{}.OUTPUT",
    "pulumi": "pulumi.{}.OUTPUT",
    "tfstate": "tfstate.{0}.outputs.NAME or tfstate.{0}.RESOURCE_ADDRESS.ATTRIBUTE",
}


def _by_steps(state: "State") -> dict[tuple[str, ...], Marked]:
    # An address whose key holds a quote cannot be written in an expression.
    return {tuple(steps_of(a)): i.attributes for a, i in state.instances.items() if '\\"' not in a}
