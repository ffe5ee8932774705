"""The regions of a stack: as its file has it, and as it is deployed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from batchwright.findings import rules
from batchwright.findings.finding import Finding, Rule
from batchwright.kinds.job_queue.fit import all_environments, misfit_among, submissions_of
from batchwright.kinds.launch_template.request import versions
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.kinds.registry import KINDS
from batchwright.kinds.triggers import is_enabled
from batchwright.model.desired import CALLERS, Resource, Stack
from batchwright.model.fields import Objection, Siblings
from batchwright.model.live import ORDER, Live
from batchwright.model.mentions import Mentions
from batchwright.model.observed import Holder, Need, Observed, Scan
from batchwright.model.problems import Problem
from batchwright.model.submissions import Submissions, submissions
from batchwright.model.timetable import is_spent
from batchwright.model.values import Address, Json, Kind, Ref, is_known, mappings_in, references
from batchwright.region.capacity import Capacity
from batchwright.region.region import Region, Revision

_CAPACITY = (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE)
_KIND_OF = {source: kind for kind, source in CALLERS.items()}


def _judged(stack: Siblings, account: str | None, name: str | None) -> tuple[Region, list[Finding]]:
    """The file's region and its findings. A plan reuses those of the load."""
    if (key := (Region, account, name)) not in stack.indexes:
        region = _of_a_file(stack, account, name)
        stack.indexes[key] = region, rules.of(region)
    judged: tuple[Region, list[Finding]] = stack.indexes[key]
    return judged


def _of_a_file(stack: Siblings, account: str | None, name: str | None) -> Region:
    environments, queues = (
        [to_be(kind, one.name, stack.by_name(one.request)) for one in stack.by_kind[kind]]
        for kind in _CAPACITY
    )
    callers = [
        _caller(kind, one.name, one.request, submissions_of(one, stack))
        for kind in CALLERS
        for one in stack.by_kind[kind]
    ]
    named = {text for one in callers for text in one.mentions.submissions.definitions}
    definitions = (one for one in stack.by_kind[Kind.JOB_DEFINITION] if one.name in named)
    # A version that is given as a number is an older one, which may hold anything.
    templates = {
        (template_in(use), version_in(use)): stack[ref.address].request
        for live in environments
        for use in template_uses(live.data)
        for ref in references(use.get("version"))
        if ref.address in stack
    }
    revisions = {one.name: [Revision.of(one.request)] for one in definitions}
    return Region(account, name, Capacity(environments, queues), Scan(holders=callers), revisions, templates)


def to_be(kind: Kind, name: str, request: Json) -> Live:
    """An environment or a queue that is only planned. A state or a list that is not known is left out."""
    order = request.get(ORDER)
    entries = [entry for _, entry in mappings_in(order) if is_known(entry) and len(entry) == 2]
    known = {"state": request.get("state") == "DISABLED", ORDER: entries == order}
    return Live(kind, name, "", {}, {key: value for key, value in request.items() if known.get(key, True)})


def _caller(kind: Kind, name: str, request: Json, found: Submissions) -> Holder:
    return Holder(CALLERS[kind], name, Mentions(submissions=found), is_paused=not is_enabled(request))


def as_deployed(stack: Stack, observed: Observed, now: datetime) -> Region:
    """From what a plan has read anyway: the stack's own callers and revisions, and everyone's capacity."""
    callers = [
        _caller(kind, live.name, live.data, submissions(KINDS[kind].request.request_of(live)))
        for kind in CALLERS
        for live in observed.all(kind)
        if live.owner == stack.name and not live.removed_at and not is_spent(live.data, now)
    ]
    labels = (job.definition for one in callers for job in one.mentions.submissions.jobs)
    own = {one.name for one in stack.of_kind(Kind.JOB_DEFINITION)}
    names = own & {label.rpartition("/")[2].partition(":")[0] for label in labels}
    revisions = {
        name: [Revision.of(x.data) for x in observed.named(Kind.JOB_DEFINITION, name)] for name in names
    }
    jobs = observed.scans.get(Need.JOBS)
    return Region(
        observed.account,
        observed.region,
        Capacity(*([one for one in observed.all(kind) if one.status != "DELETING"] for kind in _CAPACITY)),
        Scan(jobs.jobs if jobs else (), callers),
        revisions,
        {
            (one.data["LaunchTemplateId"], str(number)): held
            for one in observed.all(Kind.LAUNCH_TEMPLATE)
            for number, held in versions(one).items()
        },
        listed_kinds=observed.resources.keys() & _CAPACITY,
        looked_for={(Kind.JOB_DEFINITION, name) for name in names},
        read_at=now,
        placed=jobs,
    )


def by_address(
    resources: Mapping[Address, Resource], found: Iterable[Finding], names: Mapping[str, str] | None = None
) -> Iterator[tuple[Address, Finding]]:
    """Those that are about these resources. `names` has each environment's name in the file."""
    addresses = {(address.kind, one.name): address for address, one in resources.items()}
    for finding in found:
        sort, name, _ = finding.subject
        name = names.get(name, "") if names is not None and sort is Kind.COMPUTE_ENVIRONMENT else name
        kind = sort if isinstance(sort, Kind) else _KIND_OF.get(sort) if sort else None
        if kind and (address := addresses.get((kind, name))):
            yield address, finding


def in_a_file(
    resources: Mapping[Address, Resource], account: str | None, region: str | None
) -> Iterator[tuple[Address, Finding]]:
    """A definition that fits no queue at all has a warning of its own, which its callers do not repeat."""
    stack = Siblings.of(resources)
    picture, found = _judged(stack, account, region)
    everywhere = all_environments(stack)
    homeless = {name for name, (one,) in picture.revisions.items() if misfit_among(one.demand, everywhere)}
    for address, one in by_address(resources, found):
        jobs = submissions_of(stack[address], stack).jobs if one.rule is Rule.JOB_CANNOT_START else ()
        if not any(x.path == one.subject.path and x.definition in homeless and not x.sizes for x in jobs):
            yield address, one


def objections(
    resources: Mapping[Address, Resource], region: str | None
) -> Iterator[tuple[Address, Objection]]:
    """A finding is a warning, unless AWS would refuse the deploy itself."""
    stack = Siblings.of(resources)
    for address, one in in_a_file(stack, None, region):
        is_warning = one.rule is not Rule.INSTANCE_TYPE_REFUSED
        yield address, Objection(one.subject.path, one.cause, one.remedy, is_warning)
    yield from _fixed_revisions(stack)


def _fixed_revisions(stack: Siblings) -> Iterator[tuple[Address, Objection]]:
    definitions = {one.name: one for one in stack.by_kind[Kind.JOB_DEFINITION]}
    for caller in stack.values():
        for job in submissions_of(caller, stack).jobs:
            name, _, number = job.definition.partition(":")
            if number.isdecimal() and name in definitions:
                it = f"the task {job.task!r}" if job.task else "it"
                cause = f"{it} names revision {number} of {name}, whatever is deployed"
                pin = Ref(definitions[name].address, "arn")
                remedy = f"It fails unless that one is ACTIVE. To pin each as it is deployed, write {pin}."
                yield caller.address, Objection((*job.path, "JobDefinition"), cause, remedy, is_warning=True)


def of_a_deploy(
    stack: Stack, observed: Observed, now: datetime, scope: Collection[Address] | None
) -> list[Problem]:
    """What the deploy brings about, beyond what the file alone shows and what is wrong already."""
    before = as_deployed(stack, observed, now)
    alone, in_the_file = _judged(Siblings.of(stack.resources), None, stack.region)
    capacity = Capacity(
        [*before.capacity.environments.values(), *alone.capacity.environments.values()],
        [*before.capacity.queues.values(), *alone.capacity.queues.values()],
    )
    after = replace(
        alone, account=before.account, name=before.name, capacity=capacity, listed_kinds=before.listed_kinds
    )
    found = by_address(stack.resources, rules.new_in(after, [*rules.of(before), *in_the_file]))
    return [Problem(one.cause, one.remedy, str(at)) for at, one in found if scope is None or at in scope]
