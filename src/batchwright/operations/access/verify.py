"""Checks, read-only, that what a stack names is there and fit for use."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from batchwright.aws import neighbours
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.findings import stacks
from batchwright.findings.finding import Level
from batchwright.kinds.compute_environment.quota import QUOTA
from batchwright.kinds.registry import KINDS
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.images import in_ecr
from batchwright.model.live import Live
from batchwright.model.partitions import partition_of
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, as_list, name_in
from batchwright.operations.access.ability import Ability
from batchwright.operations.access.checks import Check, InRegion, Judgement, Outcome, Unread
from batchwright.operations.access.prerequisites import RESERVED_LOGS, Category, Prerequisite, prerequisites
from batchwright.runner.survey import require_allowed_account

_PER_EKS_CLUSTER = 5  # (QL1)
_MISSING: Judgement = ("failed", "it does not exist")
_EXISTS: Judgement = ("ok", "it exists")


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]
    gaps: tuple[Problem, ...] = ()  # the reads that failed, for which checks were skipped

    @property
    def ok(self) -> bool:
        """Nothing failed, and all could be read. A skipped check proves nothing either way."""
        return not self.gaps and all(check.status != "failed" for check in self.checks)


def verify(aws: Aws, stack: Stack, connect: InRegion, skip: Collection[str]) -> Verification:
    def in_region(region: str) -> Aws:
        return aws if region in ("", aws.region) else connect(region)

    require_allowed_account(aws, stack)
    users: dict[Prerequisite, list[str]] = {}
    for address, resource in stack.resources.items():
        for needed in prerequisites(resource):
            users.setdefault(needed, []).append(str(address))
    unread = Unread(skip)
    inspector = _Inspector(aws, in_region, unread)
    ordered = sorted(users, key=lambda needed: list(Category).index(needed.category))
    checks = []
    for needed, (status, reason) in zip(ordered, aws.each(inspector.judge, ordered), strict=True):
        name = needed.name
        if masking.holds_secret(name, stack.secrets):  # a reason may quote a part of the name
            name, reason = masking.MASK, "the reason is not shown, because the name is a secret"
        reason = masking.redact(reason, stack.secrets)
        checks.append(Check(status, needed.category.value, name, reason, tuple(users[needed])))
    vpcs = {name: found["VpcId"] for name, found in inspector.found.items() if "VpcId" in found}
    ability = [*Ability(aws, stack, inspector.found, in_region, unread).checks(), *_findings(aws, stack)]
    shown = (
        replace(c, name=masking.redact(c.name, stack.secrets), reason=masking.redact(c.reason, stack.secrets))
        for c in ability
    )
    made = (*checks, *_networks(stack, vpcs), *shown, *_quotas(aws, stack, unread))
    return Verification(made, masking.redact_problems(unread.gaps, stack.secrets))


def _findings(aws: Aws, stack: Stack) -> Iterator[Check]:
    for address, one in stacks.in_a_file(stack.resources, aws.account, aws.region):
        status: Outcome = "failed" if one.level is Level.HAZARD else "skipped"
        yield Check(status, str(one.rule), one.subject.name, f"{one.cause} {one.remedy}", (str(address),))


class _Inspector:
    def __init__(self, aws: Aws, in_region: InRegion, unread: Unread) -> None:
        self._unread = unread
        self._account = aws.account  # bad credentials are one error, and not a skip for each check
        self._in_region = in_region
        self.found: dict[str, Json] = {}  # subnets, security groups and AMIs, by id

    def judge(self, needed: Prerequisite) -> Judgement:
        arn = needed.name.split(":") if needed.name.startswith("arn:") else []
        if arn and len(arn) < 6:
            return "failed", "it is not a complete ARN"
        if arn and arn[4] != self._account and needed.category is not Category.SECRET:
            return "skipped", f"it is in another account, {arn[4]}"
        judges: dict[Category, Callable[[Aws, Prerequisite], Judgement]] = {
            Category.ROLE: _role,
            Category.INSTANCE_PROFILE: _instance_profile,
            Category.IMAGE: self._image,
            Category.SECRET: _secret,
            Category.PARAMETER: _parameter,
            Category.LOG_GROUP: _log_group,
            Category.AMI: self._ami,
            Category.KEY_PAIR: lambda aws, one: _EXISTS if neighbours.key_pair(aws, one.name) else _MISSING,
            Category.SUBNET: self._subnet,
            Category.SECURITY_GROUP: self._security_group,
        }
        region = arn[3] if arn else needed.region
        try:
            return judges[needed.category](self._in_region(region), needed)
        except AwsError as error:
            image = in_ecr(needed.name) if needed.category is Category.IMAGE else None
            owner = image.registry if image else arn[4] if arn else self._account
            return self._unread.judge(error, is_elsewhere=owner != self._account)

    def _image(self, _: Aws, needed: Prerequisite) -> Judgement:
        if (image := in_ecr(needed.name)) is None:
            return "skipped", "it is not in a private ECR registry"
        return _EXISTS if neighbours.image(self._in_region(image.region), *image[1:]) else _MISSING

    def _ami(self, aws: Aws, needed: Prerequisite) -> Judgement:
        if not needed.name.startswith("ami-"):
            return "skipped", "EC2 resolves it at each launch"
        if (image := neighbours.ami(aws, needed.name)) is None:
            return "failed", "it does not exist in this region, or is not shared with this account"
        self.found[needed.name] = image
        state = image.get("State", "available")
        if state == "available":
            return _EXISTS
        return "skipped" if state == "pending" else "failed", f"it is {state}"

    def _subnet(self, aws: Aws, needed: Prerequisite) -> Judgement:
        subnet = neighbours.subnet(aws, needed.name)
        if subnet and subnet.get("AvailableIpAddressCount") == 0:
            return "failed", "it has no free address"
        return self._in_vpc(needed, subnet)

    def _security_group(self, aws: Aws, needed: Prerequisite) -> Judgement:
        return self._in_vpc(needed, neighbours.security_group(aws, needed.name))

    def _in_vpc(self, needed: Prerequisite, found: Json | None) -> Judgement:
        if found is None:
            return _MISSING
        self.found[needed.name] = found
        return "ok", f"it is in {found['VpcId']}"


def _role(aws: Aws, needed: Prerequisite) -> Judgement:
    role = neighbours.role(aws, name_in(needed.name))
    if role is None:
        return _MISSING
    # A bare name stands for a role without a path.
    if needed.name != role["Arn"] and (needed.name.startswith("arn:") or role["Path"] != "/"):
        return "failed", f"its ARN is {role['Arn']}; give that, with its path"
    return _trust(aws, role, needed.service, "it")


def _instance_profile(aws: Aws, needed: Prerequisite) -> Judgement:
    if ":role/" in needed.name:
        return "failed", "this is a role's ARN; give the instance profile that holds the role"
    profile = neighbours.instance_profile(aws, name_in(needed.name))
    if profile is None:
        return _MISSING
    if not profile.get("Roles"):
        return "failed", "it holds no role"
    return _trust(aws, profile["Roles"][0], "ec2", f"its role {profile['Roles'][0]['RoleName']}")


def _trust(aws: Aws, role: Json, service: str, subject: str) -> Judgement:
    document = role.get("AssumeRolePolicyDocument") or {}
    document = json.loads(document) if isinstance(document, str) else document
    principal = f"{service}.amazonaws.com"
    partition = partition_of(aws.region)
    regional = partition.principals(f"{service}.{aws.region}")
    names = {"*", f"{principal}.cn", *partition.principals(service), *regional}

    def is_about_it(statement: Json) -> bool:
        trusted = statement.get("Principal", {})
        services = as_list(trusted.get("Service") if isinstance(trusted, dict) else trusted)
        actions = {str(action).lower() for action in as_list(statement.get("Action"))}
        return bool(
            names.intersection(services) and actions & {"sts:assumerole", "sts:assume*", "sts:*", "*"}
        )

    statements = list(filter(is_about_it, as_list(document.get("Statement"))))
    allowing = [statement for statement in statements if statement.get("Effect") == "Allow"]
    if not allowing or any(s.get("Effect") == "Deny" and not s.get("Condition") for s in statements):
        return "failed", f"{subject} does not trust {principal}"
    if any("Condition" in statement for statement in statements):
        return "ok", f"{subject} trusts {principal}, on conditions that are not checked"
    return "ok", f"{subject} trusts {principal}"


def _secret(aws: Aws, needed: Prerequisite) -> Judgement:
    # ECS lets a JSON key, a stage and a version follow the ARN.
    secret = neighbours.secret(aws, ":".join(needed.name.split(":")[:7]))
    if secret is None:
        return _MISSING
    return ("failed", "it is scheduled for deletion") if secret.get("DeletedDate") else _EXISTS


def _parameter(aws: Aws, needed: Prerequisite) -> Judgement:
    name = needed.name.rpartition(":parameter")[2].partition(":")[0]
    if name.startswith("/aws/"):
        return "skipped", "it is one of AWS's own parameters"
    # An ARN has a slash before the name, whether or not the name begins with one.
    spellings = [name, name[1:]] if name.rfind("/") == 0 else [name]
    return _EXISTS if neighbours.parameter(aws, spellings) else _MISSING


def _log_group(aws: Aws, needed: Prerequisite) -> Judgement:
    name = needed.name.rpartition(":log-group:")[2].removesuffix(":*")
    if name.startswith(RESERVED_LOGS):
        return "failed", f"no log group's name may begin with {RESERVED_LOGS}; Batch's own is /aws/batch/job"
    return _EXISTS if neighbours.log_group(aws, name) else _MISSING


def _networks(stack: Stack, vpcs: dict[str, str]) -> Iterator[Check]:
    for address, resource in stack.resources.items():
        found = sorted({vpcs[needed.name] for needed in prerequisites(resource) if needed.name in vpcs})
        if len(found) > 1:
            reason = f"its subnets and security groups are in different VPCs: {', '.join(found)}"
            yield Check("failed", "network", resource.name, reason, (str(address),))


def _quotas(aws: Aws, stack: Stack, unread: Unread) -> Iterator[Check]:
    for kind in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE):
        wanted = {item.name: item.request for item in stack.of_kind(kind)}
        if not wanted:
            continue
        noun = f"{KINDS[kind].noun}s"
        try:
            existing = KINDS[kind].reader(aws).find()
        except AwsError as error:
            status, reason = unread.judge(error)
            yield Check(status, "quota", noun, reason)
            continue
        present = {_name_in_stack(live, stack) for live in existing}
        new = [request for name, request in wanted.items() if name not in present]
        yield _quota(kind, noun, len(existing), len(new), QUOTA)
        used = Counter(_cluster(live.data) for live in existing)
        added = Counter(map(_cluster, new))
        for cluster in sorted(set(map(_cluster, wanted.values())) - {""}):
            label = f"{noun} on {name_in(masking.mask_value(cluster, stack.secrets))}"
            yield _quota(kind, label, used[cluster], added[cluster], _PER_EKS_CLUSTER)


def _name_in_stack(live: Live, stack: Stack) -> str:
    return live.logical_name if live.owner == stack.name else live.name


def _cluster(request: Json) -> str:
    return str(request.get("eksConfiguration", {}).get("eksClusterArn", ""))


def _quota(kind: Kind, name: str, used: int, added: int, quota: int) -> Check:
    reason = f"{used} in use and {added} to create, of {quota}"
    if used > quota:
        return Check("skipped", "quota", name, f"{used} are in use, so the quota of {quota} has been raised")
    if used + added > quota:
        return Check("skipped", "quota", name, f"{reason}: that fails, unless AWS has raised the quota")
    if used + added == quota and kind is Kind.COMPUTE_ENVIRONMENT:
        reason += "; that leaves none for a probe or a replacement"
    return Check("ok", "quota", name, reason)
