"""Chooses between JSON and YAML, and reads the files that a stack file names."""

from pathlib import Path

from batchwright.model.problems import BatchwrightError
from batchwright.parsing.json_parser import opens_as_json, parse_json
from batchwright.parsing.nodes import FAILED, Node
from batchwright.parsing.report import Report
from batchwright.parsing.text import MIB, read_text
from batchwright.parsing.yaml_parser import parse_yaml

LARGEST_DOCUMENT = 32 * MIB
_YAML_SUFFIXES = (".yaml", ".yml")


def parse_document(text: str, file: str, report: Report, *, holes: bool = False) -> Node:
    """Raises if the text cannot be read at all; lesser faults go to `report`."""
    is_named_json = ".json" in Path(file.lower()).suffixes and not file.lower().endswith(_YAML_SUFFIXES)
    if (is_named_json and text.strip()) or opens_as_json(text):
        return parse_json(text, file, report, holes=holes)
    return parse_yaml(text, file, report)


class Files:
    """Files named relative to the stack file, each parsed once."""

    def __init__(self, directory: Path, report: Report) -> None:
        self._directory = directory
        self._report = report
        self._parsed: dict[tuple[Path, bool], Node] = {}

    def path(self, name: str) -> Path:
        """A backslash separates folders too, so that a file written on Windows works everywhere."""
        return self._directory / name.replace("\\", "/")

    def document(self, name: str, at: Node, *, holes: bool = False) -> Node:
        key = self.path(name), holes
        if key not in self._parsed:
            self._parsed[key] = self._parse(*key, at) or at.holding(FAILED)
        return self._parsed[key]

    def text(self, name: str, at: Node) -> Node:
        """A script runs on Linux, so it gets that system's line ends, as all text from `read_text` does."""
        path = self.path(name)
        try:
            text = read_text(path, MIB)
        except BatchwrightError as error:
            self._report.include_at(at, error)
            return at.holding(FAILED)
        if not text.strip():
            self._report.error(at, f"{path} is empty", "Check that it is the right file.")
            return at.holding(FAILED)
        return Node(text, str(path), 0)

    def _parse(self, path: Path, holes: bool, at: Node) -> Node | None:
        try:
            text = read_text(path, LARGEST_DOCUMENT)
        except BatchwrightError as error:
            self._report.include_at(at, error)
            return None
        try:
            root = parse_document(text, str(path), self._report, holes=holes)
        except BatchwrightError as error:
            self._report.include(error)
            return None
        if root.value is None:
            self._report.error(at, f"{path} is empty", "Check that it is the right file.")
            return None
        return root
