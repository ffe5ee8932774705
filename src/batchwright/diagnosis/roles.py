"""Whether an instance role lets its instances join a cluster (OP4)."""

from fnmatch import fnmatchcase

from batchwright.aws import capacity
from batchwright.aws.client import Aws
from batchwright.model.values import Json, as_list, name_in

USUAL_POLICY = "AmazonEC2ContainerServiceforEC2Role"
_TO_JOIN = ("ecs:RegisterContainerInstance", "ecs:DiscoverPollEndpoint", "ecs:Poll")


def lacking_to_join(aws: Aws, role: str) -> list[str]:
    """What none of its policies allows. Denials, conditions and boundaries may take away more."""
    attached = capacity.attached_policies(aws, role)
    if any(":aws:policy/" in arn and name_in(arn) == USUAL_POLICY for arn in attached):
        return []
    documents = capacity.policy_documents(aws, role, attached)
    allowing = [s for one in documents for s in as_list(one.get("Statement")) if s.get("Effect") == "Allow"]
    return [action for action in _TO_JOIN if not any(_covers(statement, action) for statement in allowing)]


def _covers(statement: Json, action: str) -> bool:
    patterns = as_list(statement.get("Action") or statement.get("NotAction"))
    is_listed = any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)
    return is_listed if "Action" in statement else not is_listed
