import dataclasses
import functools
import inspect
import re
import shutil

import batchwright
from batchwright import Deployment
from tests.cli.support import EXAMPLE, ROOT
from tests.world import ENGINE

PAGE = (ROOT / "docs" / "python-api.md").read_text()
FIELDS = {
    "Cancellation": "jobs warnings",
    "CancelledJob": "id name queue status outcome detail",
    "Change": "address action reasons differences steps protects",
    "Check": "status kind name reason used_by",
    "Deploy": "id time who command commit message undoes restores planned changes",
    "Deploys": "stack account region deploys truncated unrecorded warnings",
    "Diagnosis": "job_id job_name queue status code cause fix blocked evidence unchecked last_lines failures",
    "Difference": "path before after",
    "Event": "kind address message",
    "FailureGroup": "reason count indexes",
    "Finding": "level rule address cause remedy at_risk subject",
    "Health": "address name healthy detail",
    "History": "name revisions warnings",
    "Imported": "text addresses notes handover is_complete",
    "Job": "id status reason exit_code warnings interrupted children failures diagnosis left_to_retry",
    "JobList": "as_of jobs truncated vcpu_hours warnings",
    "ListedJob": "id name queue status created revision reason children failures"
    " started stopped vcpus memory vcpu_hours",
    "LogLine": "source time text",
    "Note": "address message",
    "Overrides": "command environment vcpus memory container parameters array_size share_identifier job_name",
    "Plan": "stack account region changes housekeeping warnings checksum is_complete",
    "Problem": "cause remedy place details",
    "Result": "plan done pending kept failures warnings outputs interrupted held_back",
    "Revision": "number arn status current owned marked differences holders last_use",
    "Status": "stack account region resources draining drift warnings"
    " blocked running_jobs waiting_jobs vcpus_in_use running_executions uncompared is_complete",
    "Verdict": "tool findings gaps online account region",
    "Verification": "checks gaps",
}


def signature(method):
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return str(inspect.Signature([inspect.Parameter(p.name, p.kind) for p in parameters]))


def test_the_public_names_and_their_fields():
    assert set(batchwright.__all__) == {*FIELDS, "BatchwrightError", "Deployment", "__version__"}
    held = {name: dataclasses.fields(getattr(batchwright, name)) for name in FIELDS}
    assert {
        name: " ".join(one.name for one in fields if one.compare) for name, fields in held.items()
    } == FIELDS
    assert [name for name in FIELDS if f"`{name}`" not in PAGE] == []


def test_the_methods_are_exactly_those_documented():
    methods = {name + signature(method) for name, method in inspect.getmembers(Deployment) if name[0] != "_"}
    assert methods == set(re.findall(r"^\| `(\w+\(.*?\))` \|", PAGE, re.MULTILINE))
    assert (
        signature(Deployment.__init__)
        == "(file, *, variables, profile, region, session, clock, concurrency, on_event, stage, lock_wait)"
    )


def test_the_examples_run(world, monkeypatch):
    shutil.copytree(EXAMPLE, world.file.parent, dirs_exist_ok=True)
    monkeypatch.chdir(world.file.parent)
    connection = {"session": world.sandbox.session(ENGINE), "clock": world.clock, "concurrency": 1}
    monkeypatch.setattr(batchwright, "Deployment", functools.partial(Deployment, **connection))
    names = {}
    for example in re.findall(r"^```python\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL):
        exec(example, names)
    assert world.active() == [1]
    assert len(world.sandbox.jobs) == 5
