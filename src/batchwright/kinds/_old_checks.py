"""The rules that need no account, a module per kind.

A rule gives an error only where AWS is known to refuse the request, or where a value cannot name anything.
Whatever rests on a guess gives a warning.
"""

from batchwright.kinds._old_together import check_together
from batchwright.kinds.checks import check_name, check_tags
from batchwright.kinds.compute_environment import checks as compute_environment
from batchwright.kinds.identifiers import check_identifiers
from batchwright.kinds.job_definition import checks as job_definition
from batchwright.kinds.job_queue import checks as job_queue
from batchwright.kinds.launch_template import checks as launch_template
from batchwright.kinds.scheduling_policy import checks as scheduling_policy
from batchwright.kinds.state_machine import checks as state_machine
from batchwright.model.desired import Resource
from batchwright.model.fields import Field, Finding
from batchwright.model.values import Kind

__all__ = ["Finding", "check_resource", "check_together"]

_CHECKS = {
    Kind.LAUNCH_TEMPLATE: launch_template.check,
    Kind.COMPUTE_ENVIRONMENT: compute_environment.check,
    Kind.SCHEDULING_POLICY: scheduling_policy.check,
    Kind.JOB_QUEUE: job_queue.check,
    Kind.JOB_DEFINITION: job_definition.check,
    Kind.STATE_MACHINE: state_machine.check,
}


def check_resource(resource: Resource) -> list[Finding]:
    """Rules skip whatever is `Unknown` or `Deferred`. A tag's path is `("tags", key)`."""
    findings: list[Finding] = []
    kind, request = resource.address.kind, Field(resource.request, (), findings)
    check_name(request, kind)
    check_tags(Field(resource.tags, ("tags",), findings), kind)
    check_identifiers(request)
    _CHECKS[kind](request)
    return findings
