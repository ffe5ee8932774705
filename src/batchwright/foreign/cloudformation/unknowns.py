"""Stand-ins for values that cannot be worked out.

One is a word made from what it stands for. So it can be joined into other text, and it is the same before
and after unless the expression has changed. Where it may hide a change, it carries a doubt.
"""

import hashlib
import json
import re
from typing import Any, NamedTuple

from batchwright.model.problems import Problem
from batchwright.model.values import leaves

_WORD = re.compile(r"unknown[0-9a-f]{12}")


class Doubt(NamedTuple):
    problem: Problem
    hides_text: bool = False  # it may stand for a whole block, with the names in it


class Unknowns:
    def __init__(self) -> None:
        self._doubts: dict[str, frozenset[Doubt]] = {}

    def word(self, *meaning: Any, doubt: Doubt | None = None) -> str:
        """It has the doubts of the words in its `meaning` too."""
        text = json.dumps(meaning, sort_keys=True, default=str)
        word = "unknown" + hashlib.sha256(text.encode()).hexdigest()[:12]
        self._doubts[word] = self._doubts.get(word, frozenset()).union(
            self.doubts_in(text), filter(None, [doubt])
        )
        return word

    def doubts_in(self, value: Any) -> set[Doubt]:
        words = (word for leaf in leaves(value) if isinstance(leaf, str) for word in _WORD.findall(leaf))
        return {doubt for word in words for doubt in self._doubts.get(word, ())}


def has_unknown(value: Any) -> bool:
    return any(isinstance(leaf, str) and _WORD.search(leaf) for leaf in leaves(value))


def spoken(text: str) -> str:
    return _WORD.sub("(unknown)", text)
