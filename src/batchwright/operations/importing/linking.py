"""Turns the ARNs, ids and pins in an entry into links and references to the file's other resources."""

import re
from collections.abc import Iterable
from typing import Any

from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.registry import name_in
from batchwright.model.values import Json, Kind, Ref
from batchwright.operations.importing.found import ARN, Found, by_name, is_local, kind_and_name
from batchwright.operations.importing.yaml_text import Expression, escaped
from batchwright.stackfile.links import TASK_FIELDS

_SHORT_PIN = re.compile(r"([\w-]+)(?::(\d+))?")


class Linker:
    def __init__(self, chosen: Iterable[Found], outside: Iterable[Found]) -> None:
        self._chosen = by_name(chosen)
        self._outside = by_name(outside)
        self._starts: dict[Found, set[Found]] = {}  # the state machines that each refers to
        self.used: set[Found] = set()

    def link(self, found: Found, entry: Json) -> None:
        """Changes `entry` in place."""
        if found.kind is Kind.JOB_QUEUE:
            self._link_queue(entry)
        elif found.kind is Kind.COMPUTE_ENVIRONMENT:
            for use in compute_environment.template_uses(entry):
                self._link_template(found, use)
        elif found.kind is Kind.STATE_MACHINE and "definition" in entry:
            entry["definition"] = self._linked(found, entry["definition"], "")

    def _link_queue(self, entry: Json) -> None:
        if policy := self._chosen.get(
            (Kind.SCHEDULING_POLICY, name_in(entry.get("schedulingPolicyArn", "")))
        ):
            entry["schedulingPolicyArn"] = policy.name
        order = entry.get(job_queue.ORDER)
        if not isinstance(order, list) or not all(isinstance(slot, dict) for slot in order):
            return
        slots: dict[str, Json] = {}
        for slot in sorted(order, key=lambda slot: str(slot["order"]).zfill(12)):
            name = slot["computeEnvironment"]
            if not isinstance(name, Expression):
                key = Kind.COMPUTE_ENVIRONMENT, name_in(name)
                target = self._chosen.get(key) or self._outside.get(key)
                is_free = target and (key in self._chosen or (key[0], target.name) not in self._chosen)
                name = target.name if target and is_free else key[1]
            slots.setdefault(name, {**slot, "computeEnvironment": name})  # one that drains is listed too
        entry[job_queue.ORDER] = list(slots.values())

    def _link_template(self, found: Found, use: Json) -> None:
        key = Kind.LAUNCH_TEMPLATE, use.get("launchTemplateId") or use["launchTemplateName"]
        template, version = self._chosen.get(key), use.get("version", "$Default")
        known = template or self._outside.get(key)
        if version in ("$Latest", "$Default") and (known is None or known.number != 1):  # (CE19)
            found.note(
                f"It is on {version} of its launch template, and AWS does not say which version that was,"
                f" so adoption {'moves' if known else 'may move'} it to a numbered version",
                "That is an update if it is eligible and idle, and else a replacement that spares jobs.",
            )
        if template is None:
            return
        self.used.add(template)
        rest = {
            name: value for name, value in use.items() if not name.startswith(("launchTemplate", "version"))
        }
        use.clear()
        use["launchTemplateName"] = template.name
        number = str({"$Latest": template.number, "$Default": template.default_version}.get(version, version))
        if isinstance(version, Expression):
            use["version"] = version
        elif number != str(template.number):
            use["version"] = int(number) if number.isdecimal() else number
            found.note(
                f"It stays on version {number} of {template.name}, and the file holds {template.number}",
                "Remove `version` to make it follow the file.",
            )
        use.update(rest)

    def _linked(self, found: Found, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: self._linked(found, item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._linked(found, item, "") for item in value]
        if not isinstance(value, str) or isinstance(value, Expression):
            return value
        if TASK_FIELDS.get(field) is Kind.JOB_DEFINITION and (pin := _SHORT_PIN.fullmatch(value)):
            target = self._chosen.get((Kind.JOB_DEFINITION, pin[1]))
            if target and self._is_current(found, target, pin[2] or ""):
                return Expression(f"{pin[1]}:{Ref(target.address, 'revision')}")
            return value
        return Expression(ARN.sub(lambda match: self._reference(found, match[0]), escaped(value)))

    def _reference(self, found: Found, arn: str) -> str:
        target = self._chosen.get(kind_and_name(arn)) if is_local(arn, found.arn) else None
        if target is None:
            return arn
        if target.kind is Kind.JOB_DEFINITION:
            revision = name_in(arn).partition(":")[2]
            if not self._is_current(found, target, revision):
                return arn if revision else str(Ref(target.address, "arnPrefix"))
        elif target.kind is Kind.STATE_MACHINE:
            if self._leads_to(target, found):  # references cannot form a circle
                return arn
            self._starts.setdefault(found, set()).add(target)
        return str(Ref(target.address, "arn"))

    def _is_current(self, machine: Found, definition: Found, revision: str) -> bool:
        remedy = f"Write {Ref(definition.address, 'arn')} to pin each revision as it is deployed."
        if not revision:
            machine.note(f"It names {definition.name} without a revision, and goes on doing so", remedy)
        elif revision != str(definition.number):
            cause = (
                f"It stays on {definition.name}:{revision}, and the current revision is {definition.number}"
            )
            machine.note(cause, remedy)
        return revision == str(definition.number)

    def _leads_to(self, start: Found, goal: Found) -> bool:
        seen, pending = {start}, [start]
        while pending:
            fresh = self._starts.get(pending.pop(), set()) - seen
            seen |= fresh
            pending += fresh
        return goal in seen
