"""How data passes through one state, in either query language."""

from typing import Any

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.stepfunctions.expressions import assign, fill_jsonata, fill_jsonpath, select


class _Flow:
    def __init__(self, state: Doc, data: Any, context: Doc, variables: Doc) -> None:
        self._state = state
        self._data = data
        self._context = context
        self._variables = variables


class JsonPathFlow(_Flow):
    def arguments(self) -> Any:
        """SF10: with no Parameters, the input is the request."""
        if "Parameters" in self._state and self._state["Type"] != "Map":
            return fill_jsonpath(self._state["Parameters"], self._roots(self._input()))
        return self._input()

    def field(self, name: str) -> Any:
        if f"{name}Path" in self._state:
            return select(self._state[f"{name}Path"], self._roots(self._input()))
        return self._state.get(name)

    def item_input(self, index: int, item: Any) -> Any:
        selector = self._state.get("ItemSelector", self._state.get("Parameters"))
        context = self._context | {"Map": {"Item": {"Index": index, "Value": item}}}
        return (
            item if selector is None else fill_jsonpath(selector, self._roots(self._input()) | {"$": context})
        )

    def output(self, result: Any, catcher: Doc | None = None) -> Any:
        rules = catcher or self._state
        if "ResultSelector" in rules:
            result = fill_jsonpath(rules["ResultSelector"], self._roots(result))
        self._variables.update(fill_jsonpath(rules.get("Assign", {}), self._roots(result)))
        path = rules.get("ResultPath", "$")
        combined = self._data if path is None else assign(path, self._data, result)
        return self._narrowed(combined, rules.get("OutputPath", "$"))

    def _input(self) -> Any:
        return self._narrowed(self._data, self._state.get("InputPath", "$"))

    def _narrowed(self, data: Any, path: str | None) -> Any:
        return {} if path is None else select(path, self._roots(data))

    def _roots(self, data: Any) -> Doc:
        return {**self._variables, "": data, "$": self._context}


class JsonataFlow(_Flow):
    def arguments(self) -> Any:
        return self.field("Arguments") if "Arguments" in self._state else self._data

    def field(self, name: str) -> Any:
        return fill_jsonata(self._state.get(name), self._roots())

    def item_input(self, index: int, item: Any) -> Any:
        if "ItemSelector" not in self._state:
            return item
        context = self._context | {"Map": {"Item": {"Index": index, "Value": item}}}
        return fill_jsonata(self._state["ItemSelector"], self._roots(context=context))

    def output(self, result: Any, catcher: Doc | None = None) -> Any:
        rules = catcher or self._state
        roots = self._roots(result=result, errorOutput=result)
        output = fill_jsonata(rules["Output"], roots) if "Output" in rules else result
        self._variables.update(fill_jsonata(rules.get("Assign", {}), roots))
        return output

    def _roots(self, **more: Any) -> Doc:
        return {**self._variables, "states": {"input": self._data, "context": self._context, **more}}


Flow = JsonPathFlow | JsonataFlow
