"""What an old revision names that is no longer there, so that going back to it would not work."""

import json

from batchwright.aws import inventory, readers
from batchwright.aws.client import Aws
from batchwright.resources import job_definition
from batchwright.resources.compare import flatten
from batchwright.resources.desired import Resource
from batchwright.resources.kinds import KINDS
from batchwright.resources.live import Live
from batchwright.resources.mentions import mentions_of_definition
from batchwright.resources.values import Deferred, Kind, Ref


def dead_pins(aws: Aws, old: Live, resource: Resource) -> list[str]:
    """`resource` is the definition as the file has it now."""
    request = job_definition.request_of(old)
    named, text = mentions_of_definition(old.name, request), json.dumps(request, default=str)

    def is_here(kind: Kind, name: str) -> bool:
        """By an ARN of this account and region. Those of others cannot be looked up."""
        return KINDS[kind].arn(aws.partition, aws.region, aws.account, name) in text

    exact = {
        Kind.JOB_DEFINITION: named.definitions,
        Kind.JOB_QUEUE: named.queues,
        Kind.STATE_MACHINE: named.machines,
    }
    dead = []
    for kind, in_arns in exact.items():
        names = {name for name in in_arns if is_here(kind, name)} | _names_passed(resource, old, kind)
        found = inventory.read(aws, kind, "", names) if names else []
        usable = {live.name for live in found if live.status != "DELETING" and _is_open(live)}
        dead += [f"the {KINDS[kind].noun} {name}, which is gone" for name in sorted(names - usable)]
    for name, number in sorted(named.pins):
        label = f"{name}:{number}"
        is_definition = is_here(Kind.JOB_DEFINITION, label) or f"job-definition/{label}" not in text
        revisions = (
            readers.revisions(aws, jobDefinitionName=name) if is_definition and len(name) <= 128 else []
        )
        # `localhost:8080` is no pin. AWS forgets a deregistered revision in the end (JD4).
        has_existed = is_here(Kind.JOB_DEFINITION, label) or any(
            live.revision >= number for live in revisions
        )
        if has_existed and not any(live.revision == number and live.status == "ACTIVE" for live in revisions):
            dead.append(f"{label}, which has been deregistered")
    return dead


def _is_open(live: Live) -> bool:
    return live.enabled or live.removed_at is None


def _names_passed(resource: Resource, old: Live, kind: Kind) -> set[str]:
    """A bare word is taken for a name where the file puts the name of such a resource."""
    held = flatten(job_definition.normalised(job_definition.request_of(old)))
    names = set()
    for path, wanted in flatten(job_definition.normalised(resource.request)).items():
        pairs = [(wanted, held.get(path))]
        if isinstance(wanted, list) and isinstance(held.get(path), list) and len(wanted) == len(held[path]):
            pairs = list(zip(wanted, held[path], strict=True))
        names |= {name for template, value in pairs if (name := _name_in(template, value, kind))}
    return names


def _name_in(template: object, value: object, kind: Kind) -> str | None:
    parts = template.parts if isinstance(template, Deferred) else ()
    refs = [part for part in parts if isinstance(part, Ref)]
    if not isinstance(value, str) or [(ref.address.kind, ref.attribute) for ref in refs] != [(kind, "name")]:
        return None
    before, _, after = str(template).partition(str(refs[0]))
    name = value.removeprefix(before).removesuffix(after)
    return name if value == before + name + after and ":" not in name else None
