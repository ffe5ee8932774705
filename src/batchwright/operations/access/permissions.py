"""The IAM policy that each operation needs. A test holds these tables to the calls in the source."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from batchwright.aws.client import Aws
from batchwright.aws.lookups import AwsLookups
from batchwright.kinds.compute_environment import canary
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.registry import KINDS
from batchwright.model import masking, tags
from batchwright.model.compare import flatten
from batchwright.model.desired import Stack
from batchwright.model.images import EcrImage
from batchwright.model.live import CANARY_QUEUE_PREFIX
from batchwright.model.partitions import ANY_PARTITION, partition_of
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Kind, name_in
from batchwright.model.words import shared_start
from batchwright.operations.access.prerequisites import Category, prerequisites

Purpose = Literal[
    "plan", "apply", "verify", "run", "why", "cancel", "retry", "import", "audit", "sweep", "check"
]

_LISTINGS = (*(action for spec in KINDS.values() for action in spec.permissions.reads), "tag:GetResources")
_HOLDERS = (
    *("batch:DescribeJobDefinitions", "batch:DescribeJobQueues", "batch:DescribeJobs", "batch:ListJobs"),
    "batch:ListServiceJobs",
    *("events:ListEventBuses", "events:ListRules", "events:ListTargetsByRule"),
    *("events:DescribeSubscriber", "events:ListSubscribers", "lambda:ListAliases", "lambda:ListFunctions"),
    *("pipes:DescribePipe", "pipes:ListPipes", "scheduler:GetSchedule", "scheduler:ListSchedules"),
    *("states:DescribeExecution", "states:DescribeStateMachine", "states:DescribeStateMachineForExecution"),
    *("states:ListExecutions", "states:ListStateMachines", "states:ListStateMachineVersions"),
)
_ALIASES = ("states:DescribeStateMachineAlias", "states:ListStateMachineAliases")
_SCANS = (*_HOLDERS, *_ALIASES, "autoscaling:DescribeAutoScalingGroups", "cloudwatch:GetMetricStatistics")
_OF_INSTANCES = (  # to read what instances need in order to join a cluster
    *("ec2:DescribeInstanceTypes", "ec2:DescribeRouteTables", "ec2:DescribeSubnets"),
    "ec2:DescribeVpcEndpoints",
    *("iam:GetInstanceProfile", "iam:GetPolicy", "iam:GetPolicyVersion", "iam:GetRolePolicy"),
    *("iam:ListAttachedRolePolicies", "iam:ListRolePolicies"),
)
_DIAGNOSIS = (
    *_OF_INSTANCES,
    "autoscaling:DescribeScalingActivities",
    *("ecs:DescribeContainerInstances", "ecs:ListContainerInstances"),
    *("batch:DescribeComputeEnvironments", "batch:DescribeConsumableResource", "batch:DescribeJobQueues"),
    *("batch:DescribeJobs", "batch:GetJobQueueSnapshot", "batch:ListJobs"),
)
_VERIFY = (
    *_OF_INSTANCES,
    *("batch:DescribeComputeEnvironments", "batch:DescribeJobQueues"),
    *("ec2:DescribeImages", "ec2:DescribeKeyPairs", "ec2:DescribeSecurityGroups"),
    *("ecr:BatchGetImage", "ecr:DescribeImages"),
    "iam:GetRole",
    "logs:DescribeLogGroups",
    "secretsmanager:DescribeSecret",
    "ssm:DescribeParameters",
)
# These say whose a resource is, before it is adopted.
_OF_STACKS = ("cloudformation:DescribeStackResources", "cloudformation:ListStackResources")
_READS = {
    **dict.fromkeys(("plan", "apply"), _LISTINGS + _SCANS + _DIAGNOSIS + _OF_STACKS),
    # It plans the file that it writes.
    "import": (*_LISTINGS, *_SCANS, *_OF_STACKS, "cloudformation:DescribeStacks"),
    "audit": (*_HOLDERS, *_ALIASES, *_DIAGNOSIS, "ec2:DescribeLaunchTemplateVersions"),
    "sweep": _HOLDERS,
    "check": (
        *_HOLDERS,
        *("batch:DescribeComputeEnvironments", "ec2:DescribeLaunchTemplateVersions"),
        *("cloudformation:DescribeChangeSet", "cloudformation:DescribeStacks", "cloudformation:GetTemplate"),
        *("cloudformation:ListImports", "cloudformation:ListStackResources"),
        "cloudwatch:GetMetricStatistics",
    ),
    "verify": _VERIFY,
    # A revision says which of a job's values are secret.
    **dict.fromkeys(("run", "why", "retry"), (*_DIAGNOSIS, "batch:DescribeJobDefinitions")),
    "cancel": _DIAGNOSIS,
}
_WRITES = [action for spec in KINDS.values() for action in (*spec.permissions.writes, *spec.tagging.actions)]
_DELETES = [action for spec in KINDS.values() for action in spec.permissions.deletes]
_EKS = (  # (IA2)
    *("DescribeCluster", "DescribeAccessEntry", "CreateAccessEntry", "DeleteAccessEntry"),
    "AssociateAccessPolicy",
)
_ONLY_USERS_TAGS = {"ForAllValues:StringNotLike": {"aws:TagKeys": [f"{tags.PREFIX}*"]}}
_MOST_NAMES = 10
_IN_SSM = "resolve:ssm:"  # EC2 reads such an image id with the permissions of whoever writes the template
_ROLE_USERS = ("batch", "ec2", "ecs", "ecs-tasks", "events", "scheduler", "spotfleet", "states")


@dataclass
class LookedUp:
    """What a stack file looks up. The defaults stand for anything."""

    parameters: set[str] = field(default_factory=lambda: {"*"})
    stacks: set[str] = field(default_factory=lambda: {"*"})
    objects: set[str] = field(default_factory=set)
    decrypts: bool = True
    pins_images: bool = True


class RecordingLookups(AwsLookups):
    def __init__(self, aws: Aws, seen: LookedUp) -> None:
        super().__init__(aws)
        self._seen = seen

    def parameter(self, name: str) -> tuple[str, bool]:
        text, is_secret = super().parameter(name)
        self._seen.parameters.add(name)
        self._seen.decrypts |= is_secret
        return text, is_secret

    def stack_outputs(self, name: str) -> dict[str, str]:
        self._seen.stacks.add(name)
        return super().stack_outputs(name)

    def digest(self, name: str, image: EcrImage) -> str:
        """Makes no call, because whoever prints a policy may not be allowed to read images yet."""
        self._seen.pins_images = True
        return "sha256:" + "0" * 64

    def read_object(self, s3_url: str) -> bytes:
        self._seen.objects.add(s3_url)
        return super().read_object(s3_url)


def policy(purposes: Collection[str], stack: Stack | None, lookups: LookedUp, region: str | None) -> Json:
    """Without a stack, the policy serves any stack that has no lock and no state in S3."""
    if not purposes or set(purposes) - set(get_args(Purpose)):
        raise BatchwrightError(f"A policy is for one or more of: {', '.join(get_args(Purpose))}")
    writer = _PolicyWriter(stack, region)
    statements = [_allow("Read", (action for purpose in purposes for action in _READS[purpose]), ["*"])]
    if set(purposes) - {"import", "audit", "sweep", "check"}:  # those read no stack file
        statements += writer.lookups(lookups)
    if "sweep" in purposes:
        statements += writer.sweep()
    if "apply" in purposes:
        statements += [*writer.writes(), *writer.implied(), *writer.lock(), *writer.canaries()]
    if "run" in purposes or "retry" in purposes:
        statements += writer.run(retries="retry" in purposes)
    if "cancel" in purposes:
        statements += writer.cancel()
    if {"run", "why", "retry"} & set(purposes) or ("apply" in purposes and writer.has_canaries):
        statements.append(_allow("ReadLogs", ["logs:GetLogEvents"], writer.log_groups()))
    statements = [item for item in statements if item["Resource"]]
    return {"Version": "2012-10-17", "Statement": statements if stack else _with_reads_joined(statements)}


def _with_reads_joined(statements: list[Json]) -> list[Json]:
    """Without a stack these are on anything anyway, and a managed policy holds only 6,144 characters."""
    sids = ("Read", "ReadStackOutputs", "ReadLogs", "PinImages", "ResolveImages")
    reads = [item for item in statements if item["Sid"] in sids]
    joined = _allow("Read", (action for item in reads for action in item["Action"]), ["*"])
    return [joined, *(item for item in statements if item not in reads)]


def _allow(sid: str, actions: Iterable[str], resources: Iterable[str], condition: Json | None = None) -> Json:
    statement = {
        "Sid": sid,
        "Effect": "Allow",
        "Action": sorted({*actions}),
        "Resource": sorted({*resources}),
    }
    return {**statement, "Condition": condition} if condition else statement


class _PolicyWriter:
    def __init__(self, stack: Stack | None, region: str | None) -> None:
        self._stack = stack
        self._resources = list(stack.resources.values()) if stack else []
        self._environments = [one for one in self._resources if one.address.kind is Kind.COMPUTE_ENVIRONMENT]
        self._region = region or "*"
        self._partition = partition_of(region) if region else ANY_PARTITION
        self._accounts = (stack.allowed_accounts if stack else ()) or ("*",)

    def _arns(self, service: str, *resources: str) -> list[str]:
        region = "" if service == "iam" else self._region
        return [
            f"arn:{self._partition.name}:{service}:{region}:{account}:{resource}"
            for account in self._accounts
            for resource in resources
        ]

    def _public(self, name: str) -> str:
        return "*" if self._stack and masking.holds_secret(name, self._stack.secrets) else name

    def _of_kinds(self, kinds: Iterable[Kind]) -> list[str]:
        """Any name: an apply also removes what the file no longer names. One ARN a service, to save room."""
        forms: defaultdict[str, list[str]] = defaultdict(list)
        for spec in (KINDS[kind] for kind in kinds):
            forms[spec.service_in_arn] += [spec.arn_format, *spec.permissions.other_arns]
        return [arn for service in forms for arn in self._arns(service, shared_start(forms[service]) + "*")]

    def _names(self, kind: Kind) -> list[str]:
        """A long list would not fit in a policy, so it becomes the prefix that the names share."""
        names = [resource.name for resource in self._resources if resource.address.kind is kind]
        if len(names) <= _MOST_NAMES:
            return names
        return [shared_start(names) + "*"]

    def _object(self, url: str) -> str:
        return f"arn:{self._partition.name}:s3:::{self._public(url.removeprefix('s3://'))}"

    def _parameters(self, names: Iterable[str]) -> Iterator[str]:
        for name in map(self._public, names):
            path = "parameter/" + name.partition(":")[0].lstrip("/")  # without a version or a label
            if name.startswith("arn:"):
                yield ":".join(name.split(":")[:6])
            elif name.startswith("/aws/service/"):
                yield f"arn:{self._partition.name}:ssm:{self._region}::{path}"
            else:
                yield from self._arns("ssm", path)

    def lookups(self, seen: LookedUp) -> Iterator[Json]:
        yield _allow("ReadParameters", ["ssm:GetParameter"], self._parameters(seen.parameters))
        through_ssm = {"StringLike": {"kms:ViaService": f"ssm.{self._region}.amazonaws.com*"}}
        keys = self._arns("kms", "key/*") if seen.decrypts else []
        yield _allow("DecryptParameters", ["kms:Decrypt"], keys, through_ssm)
        stacks = (a for n in seen.stacks for a in self._arns("cloudformation", f"stack/{self._public(n)}/*"))
        yield _allow("ReadStackOutputs", ["cloudformation:DescribeStacks"], stacks)
        repositories = [f"arn:{self._partition.name}:ecr:*:*:repository/*"] if seen.pins_images else []
        yield _allow("PinImages", ["ecr:DescribeImages"], repositories)
        yield _allow("ReadStates", ["s3:GetObject"], map(self._object, seen.objects))

    def writes(self) -> Iterator[Json]:
        yield _allow("Write", _WRITES, self._of_kinds(Kind))
        owner = self._public(self._stack.name) if self._stack else "*"
        owned = {"StringLike": {f"aws:ResourceTag/{tags.STACK}": owner}}
        yield _allow("DeleteWhatTheStackOwns", _DELETES, self._of_kinds(Kind), owned)
        machines = self._names(Kind.STATE_MACHINE) if self._stack else ["*"]
        executions = (arn for name in machines for arn in self._arns("states", f"execution:{name}:*"))
        yield _allow("DestroyWithForce", ["states:StopExecution"], executions)

    def implied(self) -> Iterator[Json]:
        """What AWS checks on the way, although Batchwright makes no such call (IA2)."""
        services = [name for service in _ROLE_USERS for name in self._partition.principals(service)]
        to_services = {"StringEquals": {"iam:PassedToService": services}}
        yield _allow("PassRoles", ["iam:PassRole"], self._passed(), to_services)
        environments = [one.request for one in self._environments]
        is_any = self._stack is None
        if is_any or any("serviceRole" not in request for request in environments):
            role = self._arns("iam", "role/aws-service-role/batch.amazonaws.com/*")
            yield _allow("CreateBatchsOwnRole", ["iam:CreateServiceLinkedRole"], role)
        if is_any or any("capacityTags" in compute_environment.resources_of(r) for r in environments):
            yield _allow("TagCapacity", ["batch:SetCapacityTags"], self._of_kinds([Kind.COMPUTE_ENVIRONMENT]))
        if is_any or any(resource.request.get("publish") for resource in self._resources):
            yield _allow(
                "Publish", ["states:PublishStateMachineVersion"], self._of_kinds([Kind.STATE_MACHINE])
            )
        images = (str(r.request.get("LaunchTemplateData", {}).get("ImageId")) for r in self._resources)
        in_ssm = [image.removeprefix(_IN_SSM) for image in images if image.startswith(_IN_SSM)]
        yield _allow("ResolveImages", ["ssm:GetParameters"], self._parameters(["*"] if is_any else in_ssm))
        clusters = {
            str(r["eksConfiguration"]["eksClusterArn"]) for r in environments if r.get("eksConfiguration")
        }
        names = [name_in(self._public(cluster)) for cluster in clusters]
        arns = (arn for n in names for arn in self._arns("eks", f"cluster/{n}", f"access-entry/{n}/*"))
        yield _allow("JoinEksClusters", (f"eks:{name}" for name in _EKS), arns)

    def _passed(self) -> Iterator[str]:
        """The roles and instance profiles that the stack hands to a service."""
        if self._stack is None:
            yield from self._profile_and_its_role("*")
        for needed in (needed for resource in self._resources for needed in prerequisites(resource)):
            name = self._public(needed.name)
            if needed.category is Category.INSTANCE_PROFILE:
                yield from self._profile_and_its_role(name)
            elif needed.category is Category.ROLE and name.startswith("arn:"):
                yield name
            elif needed.category is Category.ROLE:
                yield from self._arns("iam", f"role/{name_in(name)}")

    def _profile_and_its_role(self, profile: str) -> Iterator[str]:
        """AWS's own policy lists both (IA5). As a rule the role has the profile's name."""
        name = name_in(profile)
        yield from self._arns("iam", f"role/{name}")
        if profile.startswith("arn:"):
            yield profile
            yield from self._arns("iam", f"role/{profile.partition('/')[2]}")  # with the profile's path
        else:
            yield from self._arns("iam", f"instance-profile/{name}")

    def lock(self) -> Iterator[Json]:
        if self._stack and self._stack.lock:
            key = self._object(self._stack.lock)
            yield _allow("Lock", ["s3:DeleteObject", "s3:GetObject", "s3:PutObject"], [key])
            # Without this, S3 denies a read of a lock that is not there.
            yield _allow("SeeThatThereIsNoLock", ["s3:ListBucket"], [key.partition("/")[0]])

    def sweep(self) -> Iterator[Json]:
        revisions = self._arns("batch", "job-definition/*")
        unowned: Json = {"Null": {f"aws:ResourceTag/{tags.STACK}": "true"}}
        only_the_mark = {**unowned, "ForAllValues:StringEquals": {"aws:TagKeys": [tags.RETIRE]}}
        yield _allow(
            "MarkOthersRevisions", ["batch:TagResource", "batch:UntagResource"], revisions, only_the_mark
        )
        yield _allow("RetireOthersRevisions", ["batch:DeregisterJobDefinition"], revisions, unowned)

    def _submitted_with(self, definitions: Iterable[str], queues: Iterable[str]) -> list[str]:
        """The resources that AWS checks in a submission."""
        parts = [f"job-definition/{name}" for name in definitions] + [f"job-queue/{name}" for name in queues]
        return self._arns("batch", *parts, "job/*", "consumable-resource/*")

    def run(self, *, retries: bool) -> Iterator[Json]:
        revisions = [f"{name}:*" for name in self._names(Kind.JOB_DEFINITION) or ["*"]]  # every one (IA3)
        arns = self._submitted_with(revisions, self._names(Kind.JOB_QUEUE) or ["*"])
        yield _allow("Submit", ["batch:SubmitJob"], arns)
        if retries:  # A job is submitted again with its tags, and AWS checks those as if they were put on it.
            yield _allow("TagRetries", ["batch:TagResource"], arns, _ONLY_USERS_TAGS)

    def cancel(self) -> Iterator[Json]:
        """A job's ARN does not tell its queue, so this cannot be narrowed to a stack."""
        yield _allow("EndJobs", ["batch:CancelJob", "batch:TerminateJob"], self._arns("batch", "job/*"))

    @property
    def has_canaries(self) -> bool:
        return self._stack is None or any(map(canary.of, self._environments))

    def canaries(self) -> Iterator[Json]:
        """Canaries go only to their own queues, and are tagged so that no other job may be ended."""
        if self.has_canaries:
            arns = self._submitted_with(["*"], [f"{CANARY_QUEUE_PREFIX}*"])
            yield _allow("SubmitCanaries", ["batch:SubmitJob"], arns)
            by_tag = {"Null": {f"aws:ResourceTag/{tags.CANARY}": "false"}}
            yield _allow("EndCanaries", ["batch:TerminateJob"], self._arns("batch", "job/*"), by_tag)

    def log_groups(self) -> Iterator[str]:
        names = {"/aws/batch/job" if self._stack else "*"}
        for resource in self._resources:
            fields = flatten(resource.request).items()
            names.update(self._public(str(name)) for path, name in fields if path.endswith(".awslogs-group"))
        for name in names:  # a job may log to another region
            yield from (f"arn:{self._partition.name}:logs:*:{a}:log-group:{name}:*" for a in self._accounts)
