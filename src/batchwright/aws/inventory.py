"""Lists what an account holds, whoever owns it."""

import re
from collections.abc import Collection

from batchwright.aws import readers
from batchwright.aws.client import Aws
from batchwright.model.live import Live
from batchwright.model.values import Kind

_FEW = 20  # names, beyond which one listing is likely to be cheaper than asking for each (JD16)
# AWS refuses any other name, where it would only find nothing for these (JD14, SF13).
_DEFINITION_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_MACHINE_NAME = re.compile(r"[\w.+=@!'()-]{1,80}")


def read(aws: Aws, kind: Kind, stack: str, names: Collection[str] | None = None) -> list[Live]:
    """At least those with these names, or template ids; all of the kind without `names`."""
    match kind:
        case Kind.COMPUTE_ENVIRONMENT:
            return readers.environments(aws)
        case Kind.JOB_QUEUE:
            return readers.queues(aws)
        case Kind.SCHEDULING_POLICY:
            return readers.policies(aws)
        case Kind.JOB_DEFINITION if names is None or len(names) > _FEW:
            return readers.revisions(aws, status="ACTIVE")
        case Kind.JOB_DEFINITION:
            plain = sorted(filter(_DEFINITION_NAME.fullmatch, names or ()))
            return aws.gather(
                lambda name: readers.revisions(aws, jobDefinitionName=name, status="ACTIVE"), plain
            )
        case Kind.LAUNCH_TEMPLATE:
            if names is None:
                listed = aws.items("ec2", "DescribeLaunchTemplates", "LaunchTemplates", MaxResults=200)
                names = [item["LaunchTemplateName"] for item in listed]
            return readers.templates(aws, names, stack)
    if names is not None:
        return readers.machines(aws, list(filter(_MACHINE_NAME.fullmatch, names)))
    listed = aws.items("stepfunctions", "ListStateMachines", "stateMachines", maxResults=1000)
    return readers.machines(aws, [item["name"] for item in listed])
