"""Reads each kind of resource in as few calls as it allows."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from batchwright.aws.client import Aws, AwsError, chunks
from batchwright.kinds.registry import KINDS, name_in
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Motion, Observed, Reads
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind

_PAGE = 100
_TAGGING_LAG = timedelta(minutes=5)
_LEAST_PAGE_BUDGET = 5
_FEW_YOUNG_MACHINES = 20


def _batch(kind: Kind, arn_field: str, data: Json) -> Live:
    return Live(kind, data[KINDS[kind].name_field], data[arn_field], data.get("tags", {}), data)


def environments(aws: Aws) -> list[Live]:
    found = aws.items("batch", "DescribeComputeEnvironments", "computeEnvironments", maxResults=_PAGE)
    lives = (_batch(Kind.COMPUTE_ENVIRONMENT, "computeEnvironmentArn", data) for data in found)
    return [live for live in lives if live.status != "DELETED"]  # (CE1)


def queues(aws: Aws) -> list[Live]:
    found = aws.items("batch", "DescribeJobQueues", "jobQueues", maxResults=_PAGE)
    lives = (_batch(Kind.JOB_QUEUE, "jobQueueArn", data) for data in found)
    return [live for live in lives if live.status != "DELETED"]


def policies(aws: Aws) -> list[Live]:
    listing = aws.items("batch", "ListSchedulingPolicies", "schedulingPolicies", maxResults=_PAGE)
    return [
        _batch(Kind.SCHEDULING_POLICY, "arn", data)
        for arns in chunks([entry["arn"] for entry in listing], _PAGE)
        for data in aws.items("batch", "DescribeSchedulingPolicies", "schedulingPolicies", arns=arns)
    ]


def revisions(aws: Aws, **selection: str) -> list[Live]:
    """Newest first; AWS promises no order (JD16)."""
    found = aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", maxResults=_PAGE, **selection)
    return _newest_first(found)


def _newest_first(found: Iterable[Json]) -> list[Live]:
    lives = {
        data["jobDefinitionArn"]: _batch(Kind.JOB_DEFINITION, "jobDefinitionArn", data) for data in found
    }
    return sorted(lives.values(), key=lambda live: -live.revision)


def templates(aws: Aws, names_or_ids: Collection[str], stack: str) -> list[Live]:
    """With every version of the stack's own, and the latest of any other."""
    ids = sorted(given for given in names_or_ids if given.startswith("lt-"))
    selections: list[Json] = [{"LaunchTemplateIds": [given]} for given in ids]
    for names in chunks(sorted(names_or_ids), _PAGE):  # a filter, because a missing name is an error (LT9)
        selections.append({"Filters": [{"Name": "launch-template-name", "Values": names}]})

    def describe(selection: Json) -> list[Json]:
        return list(aws.items("ec2", "DescribeLaunchTemplates", "LaunchTemplates", **selection))

    def with_versions(data: Json) -> list[Live]:
        held = {tag["Key"]: tag["Value"] for tag in data.get("Tags", ())}
        which: Json = {"LaunchTemplateId": data["LaunchTemplateId"]}
        if held.get(tags.STACK) != stack:
            which["Versions"] = ["$Latest"]
        versions = list(aws.items("ec2", "DescribeLaunchTemplateVersions", "LaunchTemplateVersions", **which))
        arn = KINDS[Kind.LAUNCH_TEMPLATE].arn(
            aws.partition, aws.region, aws.account, data["LaunchTemplateId"]
        )
        return [
            Live(Kind.LAUNCH_TEMPLATE, data["LaunchTemplateName"], arn, held, {**data, "Versions": versions})
        ]

    found = {data["LaunchTemplateId"]: data for data in aws.gather(describe, selections)}
    return aws.gather(with_versions, found.values())


def machines(aws: Aws, names: Collection[str], tags_known: Mapping[str, Live] | None = None) -> list[Live]:
    """AWS allows few reads of tags (SF16), so those of `tags_known` are not read again."""

    def describe(name: str) -> list[Live]:
        arn = KINDS[Kind.STATE_MACHINE].arn(aws.partition, aws.region, aws.account, name)
        data = aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
        if (last := (tags_known or {}).get(name)) and last.data["creationDate"] == data["creationDate"]:
            return [replace(last, data=data)]
        listed = aws.call("stepfunctions", "ListTagsForResource", resourceArn=arn).get("tags", ())
        return [Live(Kind.STATE_MACHINE, name, arn, {tag["key"]: tag["value"] for tag in listed}, data)]

    return aws.gather(describe, sorted(names))


def _young_machines(aws: Aws, stack: str, known: Collection[str]) -> list[str]:
    """The stack's machines that are too new for the tagging API, as far as a few calls can tell."""

    def if_ours(machine: Json) -> list[str]:
        reply = aws.call("stepfunctions", "ListTagsForResource", resourceArn=machine["stateMachineArn"])
        return [machine["name"]] if {"key": tags.STACK, "value": stack} in reply.get("tags", ()) else []

    since = aws.clock.now() - _TAGGING_LAG
    try:
        listing = aws.call("stepfunctions", "ListStateMachines", maxResults=1000)["stateMachines"]
        young = [m for m in listing if m["creationDate"] > since and m["name"] not in known]
        return aws.gather(if_ours, young if len(young) <= _FEW_YOUNG_MACHINES else ())
    except AwsError as error:
        if not error.denied:
            raise
        return []


def stack_names(aws: Aws) -> set[str]:
    """Of every stack that has a Batch resource in the region."""
    lives = [*environments(aws), *queues(aws), *policies(aws), *revisions(aws, status="ACTIVE")]
    return {live.owner for live in lives if live.owner}


class Observer:
    """Observes one stack, again and again."""

    def __init__(self, aws: Aws, reads: Reads) -> None:
        self._aws = aws
        self._reads = reads
        self._is_crowded = (
            not reads.discover and len(reads.names.get(Kind.JOB_DEFINITION, ())) <= _LEAST_PAGE_BUDGET
        )
        self._has_many_definitions = False
        self._tagged: dict[tuple[str, ...], list[str]] = {}
        self._young_machines: list[str] | None = None
        self._tagged_lock = threading.Lock()
        self._warnings: list[Problem] = []
        self._last: Observed | None = None

    def observe(self, motion: Motion | None = None) -> Observed:
        """Reads what is in `motion` anew, and keeps the last reading of the rest. Without it, reads all."""
        aws = self._aws
        last = self._last or Observed(aws.partition, aws.region, aws.account)

        def read(kind: Kind) -> dict[str, Sequence[Live]]:
            if kind is not Kind.STATE_MACHINE or motion is None:
                return _by_name(self._read(kind))
            held = {live.name: live for live in last.all(kind)}
            tags_known = {name: live for name, live in held.items() if name not in motion.retagged}
            resting = (live for name, live in held.items() if name not in motion.machines)
            return _by_name([*resting, *machines(aws, motion.machines, tags_known)])

        stale = [kind for kind in self._reads.names if motion is None or kind in motion.kinds]
        fresh = dict(zip(stale, aws.each(read, stale), strict=True))
        self._last = replace(
            last,
            resources={**last.resources, **fresh},
            warnings=tuple(self._warnings),
            has_many_definitions=self._has_many_definitions,
        )
        return self._last

    def _read(self, kind: Kind) -> list[Live]:
        aws, names = self._aws, self._reads.names[kind]
        match kind:
            case Kind.COMPUTE_ENVIRONMENT:
                return environments(aws)
            case Kind.JOB_QUEUE:
                return queues(aws)
            case Kind.SCHEDULING_POLICY:
                return policies(aws)
            case Kind.JOB_DEFINITION:
                return self._definitions(names)
        owned = self._owned("ec2:launch-template", "states:stateMachine")
        if kind is Kind.LAUNCH_TEMPLATE:
            ids = {name_in(arn) for arn in owned if ":launch-template/" in arn}
            return templates(aws, names | ids, self._reads.stack)
        names |= {arn.rpartition(":")[2] for arn in owned if ":stateMachine:" in arn}
        if self._reads.discover and self._young_machines is None:
            self._young_machines = _young_machines(aws, self._reads.stack, names)
        return machines(aws, names.union(self._young_machines or ()))

    def _definitions(self, names: frozenset[str]) -> list[Live]:
        """Account-wide while that is cheaper than asking by name (JD15, JD16)."""
        aws, found = self._aws, []
        pages = aws.pages("batch", "DescribeJobDefinitions", status="ACTIVE", maxResults=_PAGE)
        for number, page in enumerate(() if self._is_crowded else pages, 1):
            found += page.get("jobDefinitions", ())
            if not page.get("nextToken"):
                ours = {
                    d["jobDefinitionName"]
                    for d in found
                    if d.get("tags", {}).get(tags.STACK) == self._reads.stack
                }
                wanted = names | ours if self._reads.discover else names
                return _newest_first(data for data in found if data["jobDefinitionName"] in wanted)
            if number >= max(_LEAST_PAGE_BUDGET, len(names)):
                self._has_many_definitions = True
                break
        self._is_crowded = True
        names |= {name_in(arn).partition(":")[0] for arn in self._owned("batch:job-definition")}
        return aws.gather(lambda name: revisions(aws, jobDefinitionName=name, status="ACTIVE"), sorted(names))

    def _owned(self, *types: str) -> list[str]:
        """Only hints at names: the tagging API lags, and lists what once had the tag (QL5)."""
        with self._tagged_lock:
            if self._reads.discover and types not in self._tagged:
                self._tagged[types] = self._ask_tagging_api(types)
            return self._tagged.get(types, [])

    def _ask_tagging_api(self, types: Sequence[str]) -> list[str]:
        query: Json = {
            "TagFilters": [{"Key": tags.STACK, "Values": [self._reads.stack]}],
            "ResourceTypeFilters": list(types),
            "ResourcesPerPage": _PAGE,
        }
        try:
            found = self._aws.items(
                "resourcegroupstaggingapi", "GetResources", "ResourceTagMappingList", **query
            )
            return [entry["ResourceARN"] for entry in found]
        except AwsError as error:
            if not error.denied:
                raise
            cause = f"Resources that have left the file may be missed: {error.problems[0].cause}"
            self._warnings.append(Problem(cause, error.problems[0].remedy))
            return []


def _by_name(lives: Iterable[Live]) -> dict[str, Sequence[Live]]:
    found: defaultdict[str, list[Live]] = defaultdict(list)
    for live in lives:
        found[live.name].append(live)
    return dict(found)
