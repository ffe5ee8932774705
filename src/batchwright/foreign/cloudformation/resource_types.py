"""What CloudFormation does with each type: its name, what `Ref` gives, and what replaces it (CF1-CF13)."""

from collections.abc import Collection
from enum import Enum, auto
from typing import Any, NamedTuple

from batchwright.aws.cloudformation import NESTED_STACK
from batchwright.foreign.dialects.cloudformation_types import TYPES
from batchwright.foreign.planned import Location, Role
from batchwright.model.partitions import partition_of
from batchwright.model.values import Json, Kind, values_under
from batchwright.region.region import SOME_REVISION


class Type(NamedTuple):
    role: Role
    name_property: str
    arn_format: str = ""  # with the service, where its ARN has to be spelled out
    replaced_for: tuple[str, ...] = ()  # besides its name


STACK_TAGS = "StackTags"  # no real property: an environment is compared with them (CF5)
_OTHER = Role.OTHER
KNOWN = {
    TYPES[Kind.JOB_DEFINITION]: Type(Role.JOB_DEFINITION, "JobDefinitionName", "batch:job-definition/"),
    TYPES[Kind.COMPUTE_ENVIRONMENT]: Type(
        Role.ENVIRONMENT, "ComputeEnvironmentName", "batch:compute-environment/", ("Tags", STACK_TAGS)
    ),
    TYPES[Kind.JOB_QUEUE]: Type(Role.QUEUE, "JobQueueName", "batch:job-queue/", ("JobQueueType",)),
    TYPES[Kind.LAUNCH_TEMPLATE]: Type(Role.TEMPLATE, "LaunchTemplateName"),
    TYPES[Kind.STATE_MACHINE]: Type(
        Role.MACHINE, "StateMachineName", "states:stateMachine:", ("StateMachineType",)
    ),
    TYPES[Kind.RULE]: Type(Role.RULE_TARGET, "Name", replaced_for=("EventBusName",)),
    TYPES[Kind.SCHEDULE]: Type(Role.SCHEDULE, "Name"),
    "AWS::Pipes::Pipe": Type(Role.PIPE, "Name", replaced_for=("Source",)),
    "AWS::Lambda::Function": Type(Role.FUNCTION, "FunctionName", "", ("PackageType",)),
    "AWS::IAM::Role": Type(Role.IAM_ROLE, "RoleName", "iam:role/", ("Path",)),
    "AWS::IAM::Policy": Type(Role.POLICY, ""),
    "AWS::IAM::RolePolicy": Type(Role.POLICY, "PolicyName", "", ("RoleName",)),
    "AWS::IAM::ManagedPolicy": Type(Role.POLICY, "ManagedPolicyName", "", ("Description", "Path")),
    "AWS::IAM::InstanceProfile": Type(
        Role.INSTANCE_PROFILE, "InstanceProfileName", "iam:instance-profile/", ("Path",)
    ),
    "AWS::EC2::SecurityGroup": Type(Role.SECURITY_GROUP, "GroupName", "", ("GroupDescription", "VpcId")),
    "AWS::Logs::LogGroup": Type(Role.LOG_GROUP, "LogGroupName"),
    # What definitions and queues often refer to. Of any other type, a change may be a replacement.
    TYPES[Kind.SCHEDULING_POLICY]: Type(_OTHER, "Name"),
    TYPES[Kind.CONSUMABLE_RESOURCE]: Type(_OTHER, "ConsumableResourceName", "", ("ResourceType",)),
    "AWS::S3::Bucket": Type(_OTHER, "BucketName"),
    "AWS::SecretsManager::Secret": Type(_OTHER, "Name"),
    "AWS::SQS::Queue": Type(_OTHER, "QueueName", "", ("FifoQueue",)),
    "AWS::SNS::Topic": Type(_OTHER, "TopicName", "", ("FifoTopic",)),
    "AWS::ECR::Repository": Type(_OTHER, "RepositoryName", "", ("EncryptionConfiguration",)),
    "AWS::SSM::Parameter": Type(_OTHER, "Name"),
    NESTED_STACK: Type(_OTHER, ""),
}
_DEFAULTS = {"StateMachineType": "STANDARD", "Path": "/", "EventBusName": "default"}
# Of an environment, at any depth (CF5), and in its `ComputeResources` (CF6).
_ALWAYS_REPLACING = (
    "SpotIamFleetRole",
    "EksClusterArn",
    "KubernetesNamespace",
    "CapacityOptionType",
    "FipsEnabled",
)
_CONDITIONALLY_REPLACING = (
    *("AllocationStrategy", "BidPercentage", "Ec2Configuration", "Ec2KeyPair", "ImageId", "InstanceRole"),
    *("InstanceTypes", "LaunchTemplate", "PlacementGroup", "ScalingPolicy", "SecurityGroupIds", "Subnets"),
    *("Tags", "Type"),
)


class Fate(Enum):
    SAME = auto()
    CREATED = auto()
    UPDATED = auto()
    REPLACED = auto()
    PERHAPS_REPLACED = auto()


class Identity(NamedTuple):
    """`number` is a definition's revision, or a template's latest version."""

    name: str
    id: str
    number: int = SOME_REVISION


def changed(before: Json, after: Json) -> list[str]:
    return [key for key in {**before, **after} if _as_meant(key, before) != _as_meant(key, after)]


def besides_tags(edited: Collection[str]) -> set[str]:
    return {key for key in edited if not key.endswith("Tags") and key != "TagSpecifications"}


def _as_meant(key: str, holder: Json) -> Any:
    return holder.get(key, _DEFAULTS.get(key)) or None


def fate_of(type_name: str, before: Json, after: Json, edited: Collection[str]) -> Fate:
    known = KNOWN.get(type_name)
    if not edited:
        return Fate.SAME
    if known is None:
        return Fate.PERHAPS_REPLACED if besides_tags(edited) else Fate.UPDATED
    is_replaced = {known.name_property, *known.replaced_for}.intersection(edited)
    if is_replaced or (known.role is Role.ENVIRONMENT and _is_environment_replaced(before, after)):
        return Fate.REPLACED
    return Fate.UPDATED


def _is_environment_replaced(before: Json, after: Json) -> bool:
    if str(before.get("Type")).upper() != str(after.get("Type")).upper():
        return True
    if any([*values_under(before, key)] != [*values_under(after, key)] for key in _ALWAYS_REPLACING):
        return True
    old, new = (
        found if isinstance(found := side.get("ComputeResources"), dict) else {} for side in (before, after)
    )
    fields = set(changed(old, new)).intersection(_CONDITIONALLY_REPLACING)
    if str(old.get("Type")).upper().startswith("FARGATE"):  # which ignores the flag (CF7)
        return "Type" in fields
    return bool(fields) and after.get("ReplaceComputeEnvironment") != "false"


def value_of(type_name: str, identity: Identity, attribute: str, location: Location) -> str | None:
    """What `Ref` gives, if `attribute` is empty. None where only its staying the same is known."""
    if (known := KNOWN.get(type_name)) is None:
        return None
    if known.role is Role.TEMPLATE:
        # CloudFormation cannot move the default version (CF12), so it is as good as naming none.
        numbers = {"LatestVersionNumber": str(identity.number), "DefaultVersionNumber": "$Default"}
        return numbers.get(attribute, identity.id)
    service, _, prefix = known.arn_format.partition(":")
    if service and (attribute.endswith("Arn") or (not attribute and service != "iam")):
        revision = f":{identity.number}" if known.role is Role.JOB_DEFINITION else ""
        partition = partition_of(location.region).name if location.region else "aws"
        home = f"{'' if service == 'iam' else location.region or 'region'}:{location.account or 'account'}"
        return f"arn:{partition}:{service}:{home}:{prefix}{identity.name}{revision}"
    if known.role is Role.SECURITY_GROUP:
        return identity.id
    return identity.name if attribute in ("", "Name") and known.role is not _OTHER else None
