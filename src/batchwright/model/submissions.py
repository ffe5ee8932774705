"""What a state machine or a trigger is certain to submit. `Mentions` has all that it might."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from batchwright.model.values import Json, Path, mappings_in, name_in

SUBMIT = re.compile(r":batch:submitJob", re.IGNORECASE)
_PREPARES_A_QUEUE = re.compile(r":batch:(create|update)JobQueue")
_PLAIN = re.compile(r"[\w .:/<>-]+", re.ASCII)  # and so no expression
_FIXED = re.compile(r"(arn:[\w:-]+/)?[\w-]+(:\d{1,9})?", re.ASCII)
_ROLE_ACCOUNT = re.compile(r":iam::(\d{12}):role/")
_QUEUE_ARN = re.compile(r"arn:[\w-]+:batch:[\w-]+:\d+:job-queue/[\w-]+", re.ASCII)
_DEFINITION_ARN = re.compile(r"arn:[\w-]+:batch:[\w-]+:\d+:job-definition/[\w-]+:\d{1,9}(?!\d)", re.ASCII)
# Keys are compared in lower case, since each tool spells a target in its own way.
_HOLDS_MORE = ("definition", "target", "targets", "branches", "iterator", "itemprocessor")
_BATCH_PARAMETERS = ("batchparameters", "batchtarget", "batchjobparameters")
_SIZES = ("VCPU", "MEMORY", "GPU")
_OTHER_SIZES = ("ContainerOverrides.$", "NodeOverrides", "EcsPropertiesOverride", "EksPropertiesOverride")


class Submission(NamedTuple):
    """One SubmitJob request. A name is as it is written, and empty if it is worked out at run time."""

    definition: str = ""
    queue: str = ""
    job_name: str = ""
    fields: frozenset[str] | None = None  # those that it sets; None if that is not known
    sizes: tuple[tuple[str, str], ...] | None = ()  # the overridden ones; None if they are not known
    task: str = ""  # the name of its state
    is_a_target: bool = False  # the queue is the target of a rule or a pipe
    path: Path = ()

    def sets(self, field: str) -> bool | None:
        return None if self.fields is None else field in self.fields


class Submissions(NamedTuple):
    """`passed_on` are the ARNs of other revisions in its text."""

    jobs: tuple[Submission, ...] = ()
    passed_on: frozenset[str] = frozenset()

    @property
    def definitions(self) -> frozenset[str]:
        return frozenset(job.definition for job in self.jobs if is_fixed(job.definition))

    @property
    def queues(self) -> frozenset[str]:
        return frozenset(job.queue for job in self.jobs if is_fixed(job.queue))


def is_fixed(name: str) -> bool:
    return _FIXED.fullmatch(name) is not None


def submissions(document: Any) -> Submissions:
    """Of a machine's definition, a rule's or a schedule's targets, or a pipe's target and its parameters."""
    text, jobs = str(document), list(_jobs(document, (), ""))
    # What a machine creates or enables by itself need not be ready beforehand.
    if _PREPARES_A_QUEUE.search(text):
        jobs = [job._replace(queue="") for job in jobs]
    if ":batch:registerJobDefinition" in text:
        jobs = [job if ":" in name_in(job.definition) else job._replace(definition="") for job in jobs]
    found = Submissions(tuple(jobs))
    return found._replace(passed_on=frozenset(_DEFINITION_ARN.findall(text)) - found.definitions)


def submissions_in_variables(values: Collection[str]) -> Submissions:
    """A variable that is a revision's or a queue's ARN, and nothing else, is there to be submitted."""
    jobs = [Submission(definition=text) for text in values if _DEFINITION_ARN.fullmatch(text)]
    jobs += [Submission(queue=text) for text in values if _QUEUE_ARN.fullmatch(text)]
    in_text = frozenset(_DEFINITION_ARN.findall(" ".join(values)))
    return Submissions(tuple(jobs), in_text - {job.definition for job in jobs})


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _jobs(value: Any, path: Path, task: str) -> Iterator[Submission]:
    value = _parsed(value)
    if isinstance(value, list) and len(value) > 1 and isinstance(value[0], str):  # a pipe, as it is scanned
        value = [{"Target": value[0], "TargetParameters": value[1]}]
    for index, item in mappings_in(value):
        yield from _jobs(item, (*path, index), task)
    if not isinstance(value, dict):
        return
    yield from _own_job(value, path, task)
    for key, item in value.items():
        if key == "States" and isinstance(item, dict):
            for name, state in item.items():
                yield from _jobs(state, (*path, key, name), name)
        elif key.lower() in _HOLDS_MORE:
            yield from _jobs(item, (*path, key), task)


def _own_job(item: Json, path: Path, task: str) -> Iterator[Submission]:
    if SUBMIT.search(str(item.get("Resource"))):
        key = "Parameters" if "Parameters" in item else "Arguments"
        if isinstance(item.get(key), dict):
            job = _job(item[key], (*path, key))._replace(task=task)
            yield _as_another_role(job, str(item["Credentials"])) if "Credentials" in item else job
        return
    given = _block(item)
    # In Terraform and Pulumi a pipe has an `arn` too, which is its own.
    arn, sent = given.get("target", given.get("arn")), _parsed(given.get("input"))
    holder = _block(given.get("targetparameters")) or given
    parameters = next((_block(holder[key]) for key in _BATCH_PARAMETERS if holder.get(key)), None)
    if isinstance(arn, str) and SUBMIT.search(arn) and isinstance(sent, dict):
        yield _job(sent, (*path, "Input"))
    elif parameters is not None or (isinstance(arn, str) and _QUEUE_ARN.fullmatch(arn)):
        named = parameters or {}
        names = {
            "JobQueue": arn,
            "JobDefinition": named.get("jobdefinition"),
            "JobName": named.get("jobname"),
        }
        if "targetparameters" in given:
            # A pipe sends only its Batch parameters, which have no share and no priority (EB5).
            overrides = _block(named.get("containeroverrides"))
            job = _job(names | {"ContainerOverrides": overrides}, path)._replace(sizes=None)
        else:
            job = _job((sent if isinstance(sent, dict) else {}) | names, path)
            is_computed = given.get("inputtransformer") or given.get("inputpath")
            if is_computed or not isinstance(sent, dict | str | None):
                job = job._replace(fields=None, sizes=None)
        yield job._replace(is_a_target=True)


def _block(value: Any) -> Json:
    """With its keys in lower case. Terraform makes a list of a block."""
    block = value[0] if isinstance(value, list) and value else value
    return {key.lower(): item for key, item in block.items()} if isinstance(block, dict) else {}


def _job(request: Json, path: Path) -> Submission:
    texts = (request.get(field) for field in ("JobDefinition", "JobQueue", "JobName"))
    definition, queue, name = (one if isinstance(one, str) and _PLAIN.fullmatch(one) else "" for one in texts)
    fields = frozenset(key.removesuffix(".$") for key, item in request.items() if item not in (None, {}))
    return Submission(definition, queue, name, fields, _sizes(request), path=path)


def _sizes(request: Json) -> tuple[tuple[str, str], ...] | None:
    overrides = request.get("ContainerOverrides") or {}
    if not isinstance(overrides, dict) or any(key.startswith(_OTHER_SIZES) for key in request):
        return None
    given = overrides.get("ResourceRequirements") or []
    is_resized_otherwise = any(
        key.startswith(("ResourceRequirements.", "Vcpus", "Memory")) for key in overrides
    )
    sizes = tuple((str(entry.get("Type")), str(entry.get("Value"))) for _, entry in mappings_in(given))
    is_read = isinstance(given, list) and len(given) == sum(kind in _SIZES for kind, _ in sizes)
    return sizes if is_read and not is_resized_otherwise else None


def _as_another_role(job: Submission, credentials: str) -> Submission:
    """A name is then one of that role's account. Its ARN here has no region."""
    account = found[1] if (found := _ROLE_ACCOUNT.search(credentials)) else "unknown"
    definition, queue = (
        f"arn:aws:batch::{account}:any/{text}" if text and not text.startswith("arn:") else text
        for text in (job.definition, job.queue)
    )
    return job._replace(definition=definition, queue=queue)
