"""YAML and JSON as people write them, and the limits on both."""

import pytest

from batchwright.model.problems import BatchwrightError
from batchwright.stackfile.load import load_stack_text
from tests.stackfile.support import error, errors, load, request


def refusal(text, file):
    with pytest.raises(BatchwrightError) as caught:
        load_stack_text(text, file=file)
    return str(caught.value)


def test_anchors_and_merges():
    stack = load("""
        x-base: &base {image: busybox, vcpus: 1, memory: 128}
        x-big: &big {memory: 4096, user: root}
        jobDefinitions:
          a: {containerProperties: *base}
          b: {containerProperties: {vcpus: 2, <<: [*big, *base]}}
        ---
    """)
    assert request(stack, "jobDefinitions.a")["containerProperties"] == {
        "image": "busybox",
        "vcpus": 1,
        "memory": 128,
    }
    assert request(stack, "jobDefinitions.b")["containerProperties"] == {
        "image": "busybox",
        "vcpus": 2,
        "memory": 4096,
        "user": "root",
    }


def test_a_mistake_in_an_anchor_is_told_once():
    assert error("""
        x-base: &base
          containerProperties: {image: busybox, vcpus: many, memory: 128}
        jobDefinitions: {a: *base, b: *base}
    """).startswith("s.yaml:3: jobDefinitions.a: vcpus must be a whole number")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("tags:\n  a: 1\n  a: 2", 4, "duplicate key 'a', first given on line 3"),
        ("tags:\n\ta: 1", 3, "not tabs"),
        ("tags: {a: ${{ vars.x }}}", 2, "put an expression in quotes"),
        ("tags:\n  a: {{ x }}", 3, "a key must be text"),
        ("tags:\n  a: !Ref Thing", 3, "the YAML tag !Ref is not supported"),
        ("tags: *gone", 2, "alias *gone"),
        ("x-a: &a [*a]", 2, "alias *a"),
        ("tags: {<<: 1}", 2, "merges only mappings"),
        ("tags: {}\n---\nstack: other", 4, "more than one YAML document"),
        ("tags:\n  a: \x07", 3, "control characters"),
        ("tags:\u00a0x\nregion: y", 3, "no-break space"),
        ("```", 2, "Markdown fences"),
        ("tags: " + "[" * 100_000, 2, "deeper than the limit of 100"),
        ("x-a:\n" + "- " * 100_000 + "a", 3, "deeper than the limit of 100"),
    ],
    ids=range(14),
)
def test_bad_yaml(text, line, words):
    first = errors(text)[0]
    assert first.startswith(f"s.yaml:{line}: ")
    assert words in first


def test_aliases_cannot_multiply_without_limit():
    levels = "".join(f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    assert "limit of 5,000,000 values" in error("x-0: &a0 x\n" + levels)
    assert "limit of 5,000,000 values" in error(f"x-0: &a {'x' * 1_000_000}\nx-1: [{'*a, ' * 1000}]")


def test_aliases_cannot_nest_without_limit():
    levels = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "deeper than the limit" in error("x-0: &a0 x\n" + levels)


@pytest.mark.parametrize("file", ["s.json", "s.yaml"])
def test_json_is_read_as_json(file):
    text = '{\n\t"$schema": "x",\n\t"stack": "demo",\n'
    text += '\t"outputs": {"a": "\\ud83d\\ude00\\/", "b": [1, true, "2"]}\n}'
    assert load_stack_text(text, file=file).outputs == {"a": "😀/", "b": [1, True, "2"]}


def test_yaml_in_flow_style_is_not_taken_for_broken_json():
    assert load_stack_text("{stack: demo}").name == "demo"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('"stack": "b"}', "2: duplicate key 'stack', first given on line 1"),
        ('"tags": {},\n}', "2: not valid JSON: a trailing comma"),
        ('"tags": {}\n"lock": 1}', "3: not valid JSON: expected a comma or }"),
        ("// note\n}", "2: not valid JSON: expected a key in double quotes, found a comment"),
        ('"lock": ${{RAM}}}', "2: not valid JSON: expected a value, found the unquoted placeholder"),
        ('"lock": NaN}', "2: not valid JSON: expected a value, found 'NaN'"),
        ('"lock": "\\ud83d"}', "2: not valid JSON: a \\u escape is half"),
        ('"lock": "C:\\dir"}', "2: not valid JSON: a string has an unknown escape"),
        ('"lock": "abc', "2: not valid JSON: expected a value, found an unfinished string"),
        ('"tags": {', "2: not valid JSON: expected a key in double quotes, found the end"),
        ('"tags": {}} {}', "2: not valid JSON: expected the end"),
        ('"tags": ' + "[" * 100_000, "2: values are nested deeper"),
    ],
    ids=range(12),
)
def test_bad_json(rest, message):
    assert refusal('{"stack": "a",\n' + rest, "s.json").startswith(f"s.json:{message}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "the file is empty"),
        ("- a", "holds a list"),
        ("region: eu-west-1", "no `stack` name"),
        ('{"jobDefinitions": []}', "an AWS request or reply"),
    ],
)
def test_what_is_no_stack(text, words):
    assert words in refusal(text, "s.yaml")
