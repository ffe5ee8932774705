"""Whether a create may take over something that already has its name."""

from dataclasses import dataclass

from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.problems import Problem
from batchwright.operations.single.claims import NameClaim
from batchwright.operations.single.instances import RELEASED, InstanceTag
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.workbench import state_of
from batchwright.runner.survey import Survey

# Every configuration that has no `stack` label shares one of these, so neither says whose a resource is.
TERRAFORM_STACK = tags.PROVIDER_STACK_PREFIX + "terraform"
PULUMI_STACK = tags.PROVIDER_STACK_PREFIX + "pulumi"


@dataclass(frozen=True)
class NameTaken(Problem):
    """Its cause has names only."""


def refusal(survey: Survey, spec: ResourceSpec, claim: NameClaim) -> NameTaken | None:
    """None if the name is free, or is known to be this configuration's.

    What a tool has deleted, and is waiting for `prune`, is free.
    The engine itself refuses what belongs to another stack.
    """
    held, ours = state_of(survey, even_if_removed=True), InstanceTag.read(spec.instance)
    if held is None or claim.is_let_go or not (state_of(survey) or held.instance.is_still_managed):
        return None
    is_labelled = survey.stack.name not in (TERRAFORM_STACK, PULUMI_STACK)
    if is_labelled and held.is_tagged:
        return None
    if held.instance.id.startswith(RELEASED) and _is_its_successor(survey, held.instance, ours):
        return None
    is_resumed = ours.id and ours.id == held.instance.id and not claim.keepers  # after a run that was killed
    if is_resumed or (ours.configuration and ours.configuration == held.instance.configuration):
        return None
    noun = KINDS[spec.kind].noun
    if survey.stack.name.startswith(PULUMI_STACK):
        how, moving = f"with the option import_={spec.name}", "give it an alias for its old name"
    else:
        how, moving = f"with an import block whose id is {spec.name}", "add a moved block"
    return NameTaken(
        f"A {noun} named {spec.name} exists, and is not known to be this configuration's",
        f"Import it, {how}, once any other configuration that manages it has forgotten it. Or give this one"
        f" another name. If you have only renamed it in this configuration, {moving}. If you have asked for"
        " it to be replaced, ask for an update instead, which does the same.",
    )


def _is_its_successor(survey: Survey, released: InstanceTag, ours: InstanceTag) -> bool:
    """Of a rename whose create failed. In a fresh directory, the only sign is that nothing changes."""
    if released.id == RELEASED + ours.id:
        return True
    return not any(task.error or task.change.differences for task in survey.make_pass().changes)
