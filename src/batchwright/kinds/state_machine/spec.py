"""What a state machine is."""

import re

from batchwright.kinds.spec import (
    Document,
    Importing,
    InFile,
    KindSpec,
    NameRule,
    Permissions,
    by_status,
    reply_field,
)
from batchwright.kinds.state_machine import api, checks, links, plan, request, retention
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.desired import Source
from batchwright.model.mentions import mentions
from batchwright.model.observed import Holder
from batchwright.model.values import Json

_NAME = re.compile(r"""[^\s<>{}\[\]?*"#%\\^|~`$&,;:/\x00-\x1f\x7f-\x9f]{1,80}""")


def _holds(name: str, given: Json) -> Holder:
    return Holder(Source.STATE_MACHINES, name, mentions(given.get("definition")), name)


def _shorten(entry: Json, whole: Json) -> None:
    if whole.get("publish") is True:
        entry["publish"] = True


SPEC = KindSpec(
    noun="state machine",
    service="stepfunctions",
    create_operation="CreateStateMachine",
    name_field="name",
    arn_format="stateMachine:",
    own_tags=3,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=ownership.deployed,
    plan=plan.plan,
    holds=_holds,
    removal=Removal(
        each_alone, going=Going.AFTER_GRACE, outlook=ONCE_UNNEEDED, protects=nothing, finish=plan.finish
    ),
    carry_on=nothing,
    retire=retention.plan,
    advise=nothing,
    reader=api.Machines,
    tagging=api.MachineTagging(),
    identity_in=reply_field("stateMachineArn"),
    neighbours=(),
    has_status=False,
    names_used=lambda given: links.task_targets(given.get("definition")),
    name_changes=False,
    identities=None,
    details=by_status,
    document=Document(api.definition_faults),
    in_file=InFile(
        reply_keys=("stateMachines",),
        parts=(),
        added={},
        refused={},
        has_rollout=False,
        complete=nothing,
        link=nothing,
        name_rule=NameRule(_NAME, "1 to 80 letters, digits, hyphens and underscores"),
        check=checks.check,
        check_among=nothing,
    ),
    permissions=Permissions(
        reads=(
            "states:DescribeStateMachine",
            "states:ListStateMachines",
            "states:ListTagsForResource",
            "states:ValidateStateMachineDefinition",
        ),
        writes=("states:CreateStateMachine", "states:UpdateStateMachine"),
        deletes=("states:DeleteStateMachine", "states:DeleteStateMachineVersion"),
        other_arns=(),
    ),
    importing=Importing(
        why_not=nothing,
        shorten=_shorten,
        link=links.link_imported,
        add_notes=links.add_notes,
        arns_in=links.arns_in,
    ),
)
