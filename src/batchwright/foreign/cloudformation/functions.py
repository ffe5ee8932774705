"""CloudFormation's intrinsic functions and conditions."""

import json
import re
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from batchwright.foreign.cloudformation.documents import LARGEST_TEMPLATE
from batchwright.foreign.cloudformation.unknowns import Doubt, Unknowns, has_unknown
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json
from batchwright.parsing.nodes import CHARACTERS_PER_VALUE

_T = TypeVar("_T")
_MOST_VALUES = 250_000  # 500 for each of the 500 resources that a template may have
_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
# These give the same for as long as their arguments stay the same.
_STEADY = ("Fn::GetAZs", "Fn::Cidr")
_GIVE_VALUES = (
    "Give what it depends on with --parameter and --region, or check against the stack with --stack."
)
BY_CHANGE_SET = "Create a change set, and check that with --change-set."


class Scope(Protocol):
    """One stack, before or after."""

    template: Json
    place: str
    unknowns: Unknowns

    def ref(self, name: str) -> Any: ...
    def attribute(self, resource: str, attribute: str) -> Any: ...
    def imported(self, export: str) -> Any: ...
    def output_of(self, stack: str, output: str) -> Any: ...


class Evaluator:
    """None is `AWS::NoValue`, and is left out of what holds it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._word = scope.unknowns.word
        self._values_made = 0
        self._conditions: dict[str, bool | str] = {}
        self._functions: dict[str, Callable[[Any], Any]] = {
            "Ref": lambda name: scope.ref(_checked(str, name)),
            "Fn::GetAtt": self._get_att,
            "Fn::Sub": self._sub,
            "Fn::Join": lambda given: self._within_limit(_checked(str, given[0]), _checked(list, given[1])),
            "Fn::Split": lambda given: _checked(str, given[1]).split(_checked(str, given[0])),
            "Fn::Select": lambda given: _checked(list, given[1])[int(given[0])],
            "Fn::FindInMap": self._find_in_map,
            "Fn::Base64": lambda text: self._within_limit("", ["base64(", text, ")"]),  # it is only compared
            "Fn::ImportValue": lambda name: scope.imported(_checked(str, name)),
            "Fn::GetStackOutput": lambda given: scope.output_of(given["StackName"], given["OutputName"]),
            "Fn::ToJsonString": lambda given: self._within_limit("", [json.dumps(given)]),
            "Fn::Length": lambda items: str(len(_checked(list, items))),
        }

    def value(self, given: Any) -> Any:
        if isinstance(given, list):
            return [found for item in given if (found := self.value(item)) is not None]
        if not isinstance(given, dict):
            return given
        function = next((key for key in given if key.startswith("Fn::") or [*given] == ["Ref"]), None)
        if function is None:
            return {key: found for key, item in given.items() if (found := self.value(item)) is not None}
        if function == "Fn::If":
            return self._if(given[function])
        arguments = self.value(given[function])
        if function in _STEADY:
            return self._word(function, arguments)
        try:
            return self._counted(self._functions[function](arguments))
        except (LookupError, TypeError, ValueError):
            if function in self._functions and has_unknown(arguments):
                return self._word(function, arguments)
            return self.unreadable(f"its {function} cannot be evaluated", BY_CHANGE_SET, given, arguments)

    def unreadable(self, cause: str, remedy: str, *meaning: Any) -> str:
        return self._word(*meaning, doubt=Doubt(Problem(cause, remedy, self._scope.place), hides_text=True))

    def condition(self, name: Any) -> bool | str:
        """Returns text, the stand-in for an unknown value, if the condition cannot be evaluated."""
        key = str(name)
        if key not in self._conditions:
            definition = self._scope.template["Conditions"].get(key)
            cause = f"the condition {key} cannot be evaluated"
            self._conditions[key] = self.unreadable(cause, _GIVE_VALUES, key, definition)  # ends a circle
            if (truth := self._truth(definition)) is not None:
                self._conditions[key] = truth
        return self._conditions[key]

    def _truth(self, given: Any) -> bool | None:
        match given:
            case "true" | "false":
                return bool(given == "true")
            case {"Condition": name}:
                return found if isinstance(found := self.condition(name), bool) else None
            case {"Fn::Equals": [one, other]}:
                pair = [self.value(one), self.value(other)]
                return True if pair[0] == pair[1] else None if has_unknown(pair) else False
            case {"Fn::Not": [inner]}:
                return None if (truth := self._truth(inner)) is None else not truth
            case {"Fn::And": [*parts]} | {"Fn::Or": [*parts]}:
                deciding, truths = "Fn::Or" in given, list(map(self._truth, parts))
                return deciding if deciding in truths else None if None in truths else not deciding
        return None

    def _if(self, given: Any) -> Any:
        if not isinstance(given, list) or len(given) != 3:
            return self.unreadable("its Fn::If does not have three parts", "Correct the template.", given)
        truth = self.condition(given[0])
        if isinstance(truth, bool):
            return self.value(given[1 if truth else 2])
        either = [self.value(branch) for branch in given[1:]]
        return either[0] if either[0] == either[1] else self._word(truth, either)

    def _get_att(self, given: Any) -> Any:
        resource, attribute = (
            given.split(".", 1) if isinstance(given, str) else (given[0], ".".join(given[1:]))
        )
        return self._scope.attribute(_checked(str, resource), attribute)

    def _sub(self, given: Any) -> str:
        text, variables = (given, dict[str, Any]()) if isinstance(given, str) else given

        def filled(name: str) -> Any:
            if name.startswith("!"):
                return "${" + name[1:] + "}"
            if name in variables:
                return variables[name]
            return self._get_att(name) if "." in name else self._scope.ref(name)

        parts = _VARIABLE.split(text)
        return self._within_limit(
            "", [filled(part.strip()) if n % 2 else part for n, part in enumerate(parts)]
        )

    def _find_in_map(self, given: Any) -> Any:
        found = self._scope.template["Mappings"]
        for position, key in enumerate(given[:3]):
            if has_unknown(key):  # then any entry may be the one, so a change to any counts
                return self._word(found, given[position:])
            if key not in found and given[3:]:
                return given[3]["DefaultValue"]
            found = found[key]
        return found

    def _counted(self, result: Any) -> Any:
        """A few lines can double a list again and again, so what the functions give has a limit in all."""
        pending = [result] if isinstance(result, dict | list) else []
        while pending:
            value: Any = pending.pop()
            self._values_made += 1 + (len(value) // CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
            if self._values_made > _MOST_VALUES:
                cause = f"its functions give more values than a template may hold, {_MOST_VALUES:,}"
                remedy = "Look for lists that repeat each other."
                raise BatchwrightError(cause, remedy, self._scope.place)
            if isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
        return result

    def _within_limit(self, separator: str, parts: list[Any]) -> str:
        """A few lines can double a text again and again."""
        if sum(len(separator) + len(_checked(str, part)) for part in parts) > LARGEST_TEMPLATE:
            cause = "it makes a text that is longer than a template may be"
            raise BatchwrightError(cause, "Look at its Fn::Sub and Fn::Join.", self._scope.place)
        return separator.join(parts)


def _checked(expected: type[_T], given: Any) -> _T:
    """A function that is given the wrong type cannot be evaluated."""
    if not isinstance(given, expected):
        raise TypeError
    return given
