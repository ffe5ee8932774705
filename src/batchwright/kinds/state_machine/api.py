"""Reads, tags and validates state machines."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from batchwright.aws.api import KindReader, Tagging
from batchwright.model.live import Live
from batchwright.model.observed import Motion
from batchwright.model.tags import STACK
from batchwright.model.values import Json, Kind

if TYPE_CHECKING:
    from batchwright.aws.client import Aws

_TAGGING_LAG = timedelta(minutes=5)
_FEW_YOUNG_MACHINES = 20
_NAME = re.compile(r"[\w.+=@!'()-]{1,80}")  # AWS refuses any other, where it would only find nothing (SF13)


class Machines(KindReader):
    """Each costs calls, and AWS allows few reads of tags (SF16). So only what moves is read again."""

    tagging_type = "states:stateMachine"
    _young: list[str] | None = None
    _last: Sequence[Live] = ()

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        if names is not None:
            return self._read(filter(_NAME.fullmatch, names), {})
        listing = self.aws.items("stepfunctions", "ListStateMachines", "stateMachines", maxResults=1000)
        return self._read([item["name"] for item in listing], {})

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        if motion is None:
            found = self._read(self._with_those_owned(names), {})
        else:
            written = {name for kind, name in motion.written if kind is Kind.STATE_MACHINE}
            known = {live.name: live for live in self._last if (live.kind, live.name) not in motion.retagged}
            found = [*(live for live in self._last if live.name not in written), *self._read(written, known)]
        self._last = found
        return found

    def _with_those_owned(self, names: frozenset[str]) -> frozenset[str]:
        if self.tagged:
            names |= {arn.rpartition(":")[2] for arn in self.tagged() if ":stateMachine:" in arn}
            if self._young is None:
                self._young = self.aws.unless_denied(lambda: self._young_machines(names))
        return names.union(self._young or ())

    def _young_machines(self, known: Collection[str]) -> list[str]:
        """The stack's machines that are too new for the tagging API, as far as a few calls can tell."""

        def if_ours(machine: Json) -> list[str]:
            owner = self._tags(machine["stateMachineArn"]).get(STACK)
            return [machine["name"]] if owner == self.stack else []

        since = self.aws.clock.now() - _TAGGING_LAG
        listing = self.aws.call("stepfunctions", "ListStateMachines", maxResults=1000)["stateMachines"]
        young = [m for m in listing if m["creationDate"] > since and m["name"] not in known]
        return self.aws.gather(if_ours, young if len(young) <= _FEW_YOUNG_MACHINES else ())

    def _read(self, names: Iterable[str], tags_known: Mapping[str, Live]) -> list[Live]:
        aws = self.aws

        def describe(name: str) -> list[Live]:
            arn = f"arn:{aws.partition}:states:{aws.region}:{aws.account}:stateMachine:{name}"
            data = aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
            if (last := tags_known.get(name)) and last.data["creationDate"] == data["creationDate"]:
                return [replace(last, data=data)]
            return [Live(Kind.STATE_MACHINE, name, arn, self._tags(arn), data)]

        return aws.gather(describe, sorted(names))

    def _tags(self, arn: str) -> dict[str, str]:
        pairs = self.aws.call("stepfunctions", "ListTagsForResource", resourceArn=arn).get("tags", ())
        return {tag["key"]: tag["value"] for tag in pairs}


class MachineTagging(Tagging):
    actions = ("states:TagResource", "states:UntagResource")

    def on_create(self, request: Json, tags: Mapping[str, str]) -> Json:
        return {**request, "tags": [{"key": key, "value": value} for key, value in tags.items()]}

    def add(self, aws: "Aws", arn: str, tags: Callable[[], Mapping[str, str]]) -> None:
        aws.call_with("stepfunctions", "TagResource", lambda: self.on_create({"resourceArn": arn}, tags()))

    def remove(self, aws: "Aws", arn: str, keys: list[str]) -> None:
        aws.call("stepfunctions", "UntagResource", resourceArn=arn, tagKeys=keys)


def definition_faults(aws: "Aws", text: str, request: Json) -> list[str]:
    """The call changes nothing (SF15). If it is denied, the write makes the same check."""

    def ask() -> list[str]:
        kind = request.get("type", "STANDARD")
        reply = aws.call("stepfunctions", "ValidateStateMachineDefinition", definition=text, type=kind)
        errors = [item for item in reply.get("diagnostics", ()) if item["severity"] == "ERROR"]
        found = [" at ".join(filter(None, (error["message"], error.get("location")))) for error in errors]
        return [] if reply["result"] == "OK" else found or ["no reason given"]

    return [f"Step Functions refuses the definition: {fault}" for fault in aws.unless_denied(ask)]
