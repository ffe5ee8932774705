import io
import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from batchwright.cli.main import main
from batchwright.foreign.files import read_plan
from batchwright.model.problems import BatchwrightError
from batchwright.operations.check.operation import check_offline
from tests.check import plans, test_pulumi
from tests.check.plans import (
    DEFINITION,
    MACHINE,
    change,
    definition,
    machine,
    new_image,
    plan,
    repointed,
    same,
)

HAZARD = plan(new_image(), repointed())
TEXT = json.dumps(HAZARD)
SHOW = "terraform show -json"
PREVIEW = "pulumi preview --json --show-sames --show-replacement-steps"


@pytest.mark.parametrize(
    "data",
    [
        (json.dumps(HAZARD, indent=2).replace("\n", "\r\n")).encode("utf-16"),
        TEXT.encode("utf-8-sig"),
    ],
    ids=["powershell", "bom"],
)
def test_other_forms_give_the_same_result(offline, data):
    assert offline(data) == offline(HAZARD)


def test_standard_input(offline, monkeypatch, capsys):
    expected = offline(HAZARD, output="text")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    assert main(["check", "-", "--offline"]) == 2
    assert capsys.readouterr().out == expected.out


@pytest.mark.parametrize(
    ("data", "cause", "remedy"),
    [
        (b"PK\x03\x04\x14\x00", "binary plan", SHOW),
        ({"version": 4, "terraform_version": "1.11.4", "lineage": "x", "resources": []}, "state", SHOW),
        ({"format_version": "1.0", "values": {}}, "state", SHOW),
        ({"format_version": "1.0"}, "state", SHOW),
        (b'{"@level": "info"}\n{"@level": "info"}\n', "`terraform plan -json`", SHOW),
        (b"Terraform will perform the following actions:\n", "for people", SHOW),
        (plan(errored=True), "failed", "plan again"),
        (plan(format_version="2.0"), "format 2.0", "Upgrade"),
        (plan(change(DEFINITION, ["shred"], definition(), None)), "shred", "Upgrade"),
        ({"encrypted_data": "x"}, "encrypted", "tofu show -json"),
        (b'{"sequence": 0, "preludeEvent": {}}\n{"sequence": 1}\n', "engine events", PREVIEW),
        ({"version": 3, "deployment": {}}, "export", PREVIEW),
        ({"steps": [], "diagnostics": [{"severity": "error"}]}, "failed", "preview again"),
        (b"", "empty", SHOW),
        (
            f"[command]/bin/terraform-bin show\n{TEXT}\n::debug::0\n".encode(),
            "other lines",
            "terraform_wrapper",
        ),
        (TEXT[:-20].encode(), "not valid JSON", SHOW),
        (f"{TEXT}\n{TEXT}".encode(), "2 documents", "one plan"),
        (f"{TEXT}{TEXT}".encode(), "2 documents", "one plan"),
        ({"steps": [{"op": "update", "urn": test_pulumi.DEFINITION}]}, "not a complete", PREVIEW),
        ([1], "neither", PREVIEW),
        ({"resource_changes": [{}]}, "not a complete", SHOW),
    ],
)
def test_the_wrong_file_says_what_to_run(offline, data, cause, remedy):
    outcome = offline(data, output="text")
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err
    assert remedy in outcome.err


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_sensitive_values_are_not_printed(offline, output):
    before = definition("hush", image="s3cret")
    flags = {"name": True, "container_properties": True}
    changed = change(DEFINITION, ["update"], before, definition("hush"), sensitive=flags)
    user = same(MACHINE, machine(plans.pin(1, "hush")), sensitive={"definition": True})
    outcome = offline(plan(changed, user), output=output)
    assert outcome.status == 2
    assert "hush" not in outcome.out + outcome.err
    assert "s3cret" not in outcome.out + outcome.err


def test_an_address_stays_text(offline):
    hostile = plan(new_image(f'{DEFINITION}["\x1b[2J`<b>@all"]'), same(MACHINE, machine()))
    assert "\x1b" not in offline(hostile, output="text").out
    lines = offline(hostile, output="markdown").out.splitlines()
    assert f'#### Hazard: `` {DEFINITION}["\\x1b[2J`<b>@all"] `` (revision-deregistered)' in lines
    assert any(line.startswith("**Fix:** Set `deregister_on_new_revision = false`") for line in lines)


def test_many_like_findings_are_shortened_except_in_json(offline):
    many = plan(*(new_image(f"{DEFINITION}[{n}]", definition(f"job{n}")) for n in range(30)))
    assert len(offline(many).notes) == 30
    text = offline(many, output="text").out
    assert text.count("note:") == 5
    assert "25 more" in text
    assert "No hazards, 30 notes." in text


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


WHOLE = [
    plan(
        new_image(),
        same(MACHINE, machine()),
        plans.new_user_data(),
        plans.rebuilt("$Default", update_policy=plans.update_policy(60)),
        plans.replace("aws_batch_compute_environment.old", plans.environment("old")),
        plans.delete(plans.QUEUE, plans.queue("old")),
        root={"resources": [plans.declared(MACHINE, definition=plans.refers(f"{DEFINITION}.id"))]},
    ),
    test_pulumi.preview(
        test_pulumi.definition(),
        test_pulumi.nightly("same"),
        test_pulumi.spot("replace"),
        test_pulumi.main("b"),
    ),
]


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(WHOLE),
    st.integers(0, 10_000),
    st.sampled_from([None, True, 7, "", "x", [], [[]], {"a": 1}]),
)
def test_a_damaged_file_gives_a_verdict_or_a_message(whole, where, junk):
    document = json.loads(json.dumps(whole))
    spots = list(places(document))
    holder, key = spots[where % len(spots)]
    holder[key] = junk
    try:
        read = read_plan(io.BytesIO(json.dumps(document).encode()))
    except BatchwrightError as error:
        assert error.problems[0].remedy
    else:
        assert all(finding.cause and finding.remedy for finding in check_offline(read).findings)
