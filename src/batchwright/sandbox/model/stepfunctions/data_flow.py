"""How data passes through one state, in either query language."""

from dataclasses import dataclass
from typing import Any

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.stepfunctions.expressions import assign, fill_jsonata, fill_jsonpath, select


@dataclass
class _Flow:
    state: Doc
    data: Any
    context: Doc
    variables: Doc

    def _item_context(self, index: int, item: Any) -> Doc:
        return self.context | {"Map": {"Item": {"Index": index, "Value": item}}}


class JsonPathFlow(_Flow):
    def arguments(self) -> Any:
        """SF10: with no Parameters, the input is the request."""
        if "Parameters" in self.state and self.state["Type"] != "Map":
            return fill_jsonpath(self.state["Parameters"], self._roots(self._input()))
        return self._input()

    def field(self, name: str) -> Any:
        if f"{name}Path" in self.state:
            return select(self.state[f"{name}Path"], self._roots(self._input()))
        return self.state.get(name)

    def item_input(self, index: int, item: Any) -> Any:
        selector = self.state.get("ItemSelector", self.state.get("Parameters"))
        if selector is None:
            return item
        return fill_jsonpath(selector, self._roots(self._input()) | {"$": self._item_context(index, item)})

    def output(self, result: Any, catcher: Doc | None = None) -> Any:
        rules = catcher or self.state
        if "ResultSelector" in rules:
            result = fill_jsonpath(rules["ResultSelector"], self._roots(result))
        self.variables.update(fill_jsonpath(rules.get("Assign", {}), self._roots(result)))
        path = rules.get("ResultPath", "$")
        combined = self.data if path is None else assign(path, self.data, result)
        return self._narrowed(combined, rules.get("OutputPath", "$"))

    def _input(self) -> Any:
        return self._narrowed(self.data, self.state.get("InputPath", "$"))

    def _narrowed(self, data: Any, path: str | None) -> Any:
        return {} if path is None else select(path, self._roots(data))

    def _roots(self, data: Any) -> Doc:
        return {**self.variables, "": data, "$": self.context}


class JsonataFlow(_Flow):
    def arguments(self) -> Any:
        return self.field("Arguments") if "Arguments" in self.state else self.data

    def field(self, name: str) -> Any:
        return fill_jsonata(self.state.get(name), self._roots())

    def item_input(self, index: int, item: Any) -> Any:
        if "ItemSelector" not in self.state:
            return item
        return fill_jsonata(self.state["ItemSelector"], self._roots(context=self._item_context(index, item)))

    def output(self, result: Any, catcher: Doc | None = None) -> Any:
        rules = catcher or self.state
        roots = self._roots(result=result, errorOutput=result)
        output = fill_jsonata(rules["Output"], roots) if "Output" in rules else result
        self.variables.update(fill_jsonata(rules.get("Assign", {}), roots))
        return output

    def _roots(self, **more: Any) -> Doc:
        return {**self.variables, "states": {"input": self.data, "context": self.context, **more}}


Flow = JsonPathFlow | JsonataFlow
