"""Chooses between JSON and YAML, and reads the files that a stack file names."""

from pathlib import Path

from batchwright.model.problems import BatchwrightError
from batchwright.parsing.json_parser import parse_json
from batchwright.parsing.nodes import FAILED, Node, OverLimitError
from batchwright.parsing.report import Report
from batchwright.parsing.text import MIB, read_text
from batchwright.parsing.yaml_parser import parse_yaml

LARGEST_DOCUMENT = 32 * MIB
_YAML_SUFFIXES = (".yaml", ".yml")


def parse_document(text: str, file: str, report: Report, *, holes: bool = False) -> Node:
    """Raises if the text cannot be read at all; lesser faults go to `report`."""
    if not text.lstrip().startswith(("{", "[", "//", "/*")):
        if _is_named_json(file) and text.strip() and not _is_yaml(text, file):
            return parse_json(text, file, report, holes=holes)  # for its error, or its lone value
        return parse_yaml(text, file, report)
    try:
        return parse_json(text, file, report, holes=holes)
    except BatchwrightError as not_json:
        if not file.lower().endswith(_YAML_SUFFIXES) or isinstance(not_json, OverLimitError):
            raise
        try:
            return parse_yaml(text, file, report)  # YAML's flow style also begins with a bracket
        except BatchwrightError:
            if text.lstrip("{[ \t\n").startswith('"'):
                raise not_json from None
            raise


def _is_named_json(file: str) -> bool:
    return ".json" in Path(file.lower()).suffixes and not file.lower().endswith(_YAML_SUFFIXES)


def _is_yaml(text: str, file: str) -> bool:
    """Whether a file that is named as JSON is YAML all the same, and not JSON with a damaged start."""
    scratch = Report(file)
    try:
        with scratch.collecting():
            root = parse_yaml(text, file, scratch)
    except BatchwrightError:
        return False
    # `x{"a": 1}` is a YAML mapping too, with the key `x{"a"`.
    return isinstance(root.value, dict) and not any(set(key) & set('{["') for key in root.value)


class Files:
    """Files named relative to the stack file, each parsed once."""

    def __init__(self, directory: Path, report: Report) -> None:
        self._directory = directory
        self._report = report
        self._parsed: dict[tuple[Path, bool], Node] = {}

    def path(self, name: str) -> Path:
        path = self._directory / name
        if "\\" in name and not path.exists():
            return self._directory / name.replace("\\", "/")  # written on Windows
        return path

    def document(self, name: str, at: Node, *, holes: bool = False) -> Node:
        key = self.path(name), holes
        if key not in self._parsed:
            self._parsed[key] = self._parse(*key, at) or at.holding(FAILED)
        return self._parsed[key]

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
