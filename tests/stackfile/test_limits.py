"""Large and damaged files end in a short answer, after a bounded amount of work."""

import difflib
import json

import pytest

from batchwright.model.problems import BatchwrightError
from batchwright.parsing import json_parser, report, yaml_parser
from batchwright.stackfile import expressions
from batchwright.stackfile.load import load_stack_text
from tests.stackfile.support import CONTAINER, errors, load_stack


@pytest.mark.parametrize(
    ("file", "text"), [("s.yaml", "- 1\n" * 200), ("s.yaml", str([1] * 200)), ("s.json", str([1] * 200))]
)
def test_a_file_has_a_limit_of_values(monkeypatch, file, text):
    for parser in (yaml_parser, json_parser):
        monkeypatch.setattr(parser, "MOST_WRITTEN_VALUES", 100)
    with pytest.raises(BatchwrightError, match="more than the limit of 1,000,000 values"):
        load_stack_text(text, file=file)


def test_each_use_of_a_shared_file_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(expressions, "MOST_VALUES", 100)
    (tmp_path / "a.yaml").write_text(CONTAINER)
    entries = ", ".join(f"d{n}: {{from: a.yaml}}" for n in range(50))
    assert "expands to more than the limit" in errors(f"jobDefinitions: {{{entries}}}", tmp_path)[0]


def test_a_shared_unknown_key_is_looked_up_once(monkeypatch):
    asked = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda word, *_, **__: asked.append(word))
    keys = ", ".join(f"odd{n}: 1" for n in range(100))
    entries = ", ".join(f"d{n}: {{containerProperties: *shared}}" for n in range(50))
    assert len(errors(f"x-a: &shared {{image: a, {keys}}}\njobDefinitions: {{{entries}}}")) == 100
    assert len(asked) == 100


def test_reading_stops_at_a_limit_of_errors(monkeypatch):
    monkeypatch.setattr(report, "MOST_ERRORS", 5)
    found = errors("".join(f"odd{n}: 1\n" for n in range(20)))
    assert len(found) == 6
    assert "stopped at the limit of 5 errors" in found[-1]


@pytest.mark.parametrize("typed", ["wroker-417", "worker-417x"])
def test_a_slip_is_recognised_among_many_names(typed):
    assert report.closest(typed, [f"worker-{n}" for n in range(1000)]) == "worker-417"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('\n"stack": "s",\n"tags": {}\n}', 2),
        ('x{"stack": "s"}', 1),
        ('# note\n{"stack": "s"\n"tags": {}}', 1),
        ('```json\n{"stack": "s"}\n```', 1),
        ('{"stack": "s",\n"tags": {"a" 1}}', 2),
    ],
)
@pytest.mark.parametrize("file", ["s.json", "s.JSON", "s.json.tpl"])
def test_a_broken_json_file_gets_a_json_error(text, line, file):
    with pytest.raises(BatchwrightError, match=f"^{file}:{line}: not valid JSON"):
        load_stack_text(text, file=file)


def test_a_file_that_is_named_json_is_read_as_json():
    with pytest.raises(BatchwrightError, match=r"^s\.json:1: not valid JSON"):
        load_stack_text("stack: s", file="s.json")


def test_running_out_of_memory_names_the_file(monkeypatch, tmp_path):
    def exhausted(_):
        raise MemoryError

    (tmp_path / "state").write_text("{}")
    (tmp_path / "s.yaml").write_text("stack: ${{ tfstate.a.outputs.b }}\nsources: {tfstate: {a: state}}")
    monkeypatch.setattr(json, "loads", exhausted)
    with pytest.raises(BatchwrightError, match="state: there is not enough memory"):
        load_stack(tmp_path / "s.yaml")
