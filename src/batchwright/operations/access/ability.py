"""Whether what exists can run the stack's jobs: sizes, architectures, roles and routes (OP4-OP9, OP15)."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from batchwright.aws import capacity, neighbours
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.diagnosis import roles, routes
from batchwright.kinds.compute_environment import fit
from batchwright.kinds.compute_environment.request import architecture, family, resources_of
from batchwright.kinds.job_queue.fit import (
    all_environments,
    destinations,
    environments_of,
    may_run_otherwise,
    misfit_among,
)
from batchwright.kinds.launch_template.uses import template_uses
from batchwright.model.demand import containers_of, demand_of
from batchwright.model.desired import Resource, Stack
from batchwright.model.fields import Siblings
from batchwright.model.images import in_ecr
from batchwright.model.values import Json, Kind, name_in, references, values_under
from batchwright.model.words import listed
from batchwright.operations.access.checks import Check, InRegion, Judgement, Unread
from batchwright.operations.access.prerequisites import Category, prerequisites

_IN_MANIFESTS = {"amd64": "x86_64", "arm64": "arm64"}


class Ability:
    """`found` has the subnets, security groups and AMIs that exist, by id."""

    def __init__(
        self, aws: Aws, stack: Stack, found: Mapping[str, Json], in_region: InRegion, unread: Unread
    ) -> None:
        self._aws, self._found, self._in_region, self._unread = aws, found, in_region, unread
        self._stack = Siblings.of(stack.resources)
        self._environments = self._stack.by_kind[Kind.COMPUTE_ENVIRONMENT]
        self._jobs = self._stack.by_kind[Kind.JOB_DEFINITION]
        self._demands = {one.address: demand_of(one.request) for one in self._jobs}
        self._routes = routes.Routes(aws)
        self._sizes: fit.Sizes = {}
        self._users: dict[Check, list[str]] = {}

    def checks(self) -> list[Check]:
        """Each answer once, with all that it concerns."""
        for one in self._environments:  # First, since the other checks go by the sizes that this reads.
            self._ask("instance types", one.name, one, partial(self._types, one))
        for one in self._environments:
            self._ask_of_environment(one)
        for job in self._jobs:
            self._ask_of_job(job)
        return [replace(check, used_by=tuple(dict.fromkeys(users))) for check, users in self._users.items()]

    def _ask(self, kind: str, name: str, user: Resource, judge: Callable[[], Judgement | None]) -> None:
        """`judge` returns None if there is nothing to say, or another check has said it."""
        try:
            answer = judge()
        except AwsError as error:
            is_elsewhere = (image := in_ecr(name)) and image.registry != self._aws.account
            answer = "skipped", self._unread.judge(error, is_elsewhere=bool(is_elsewhere))[1]
        if answer:
            self._users.setdefault(Check(answer[0], kind, name, answer[1]), []).append(str(user.address))

    def _ask_of_environment(self, one: Resource) -> None:
        resources = resources_of(one.request)
        if fit.instance_types(one.request) and not one.request.get("eksConfiguration"):
            profile = str(resources.get("instanceRole"))
            self._ask("instance role", profile, one, partial(self._role, profile))
            jobs = [job for job in self._jobs if self._fits(job, one)]
            for subnet in resources.get("subnets", ()):
                self._ask("route", subnet, one, partial(self._route, one, subnet, jobs, None))
        for holder in (one, *self._templates(one)[:1]):
            for ami in _named_by(holder, Category.AMI):
                self._ask("architecture", ami, one, partial(self._ami, one, ami))

    def _ask_of_job(self, job: Resource) -> None:
        self._ask("size", job.name, job, partial(self._size, job))
        # It runs where the file sends it, or else wherever it fits.
        places = [one for one in self._shown_places(job) or self._environments if self._fits(job, one)]
        for image in _named_by(job, Category.IMAGE):
            self._ask("architecture", image, job, partial(self._image, job, image, places))
        for one in (one for one in places if family(one.request) == "Fargate"):
            for subnet in resources_of(one.request).get("subnets", ()):
                self._ask("route", subnet, job, partial(self._fargate_route, job, one, subnet))

    def _shown_places(self, job: Resource) -> list[Resource]:
        queues = (one.queue for one in destinations(job, self._stack) if one.queue)
        return [one for queue in queues for one in environments_of(queue, self._stack)]

    def _fargate_route(self, job: Resource, environment: Resource, subnet: str) -> Judgement | None:
        def judge(place: Resource, name: str) -> Judgement | None:
            return self._route(place, name, [job], self._demands[job.address].has_public_address)

        def works(place: Resource) -> bool:
            verdicts = (judge(place, name) for name in resources_of(place.request).get("subnets", ()))
            return not any(verdict and verdict[0] == "failed" for verdict in verdicts)

        found = judge(environment, subnet)
        queues = (environments_of(queue, self._stack) for queue in self._stack.by_kind[Kind.JOB_QUEUE])
        fitting = ([one for one in places if self._fits(job, one)] for places in queues)
        if found is None or found[0] != "failed" or self._shown_places(job):
            return found
        # The file does not say which queue it is for, so it may be meant for one where it works.
        if any(places and all(map(works, places)) for places in fitting):
            return "skipped", f"its jobs must not be sent to {environment.name}: {found[1]}"
        return found

    def _fits(self, job: Resource, environment: Resource) -> bool:
        return fit.misfit(self._demands[job.address], environment.request, self._sizes) is None

    def _templates(self, environment: Resource) -> list[Resource]:
        """The stack's launch templates whose content in the file is the version that the environment uses."""
        refs = (ref for use in template_uses(environment.request) for ref in references(use.get("version")))
        return [self._stack[ref.address] for ref in refs]

    def _types(self, environment: Resource) -> Judgement | None:
        if not (names := fit.instance_types(environment.request)):
            return None
        sizes = capacity.instance_sizes(self._aws, names)
        self._sizes = {**self._sizes, **sizes}
        lacking = [name for name in names if not any(name in (one, one.partition(".")[0]) for one in sizes)]
        if not sizes:
            return "failed", f"{self._aws.region} offers none of {listed(names)}"
        # A bundle such as `optimal` stands for whichever of its families the region has (CE33).
        if named := [name for name in lacking if name in resources_of(environment.request)["instanceTypes"]]:
            return "failed", f"{self._aws.region} lacks {listed(named)}, so Batch refuses the whole list"
        return "ok", f"{self._aws.region} offers {f'all but {listed(lacking)}' if lacking else 'them'}"

    def _size(self, job: Resource) -> Judgement | None:
        if not (environments := all_environments(self._stack)) or may_run_otherwise(job, self._stack):
            return None
        if why := misfit_among(self._demands[job.address], environments, self._sizes):
            # A definition for another platform is, as a rule, meant for a queue outside the stack.
            cause = f"it fits no queue of this stack: {why.cause}. {why.remedy}"
            return "skipped" if why.is_of_platform else "failed", cause
        return ("ok", "it fits a queue of this stack") if self._sizes else None

    def _role(self, name: str) -> Judgement | None:
        is_ours = not name.startswith("arn:") or f":{self._aws.account}:instance-profile/" in name
        profile = neighbours.instance_profile(self._aws, name_in(name)) if is_ours else None
        if not profile or not profile.get("Roles"):
            return None
        role = profile["Roles"][0]["RoleName"]
        if lacking := roles.lacking_to_join(self._aws, role):
            cause = f"no policy of {role} allows {listed(lacking)}, so its instances cannot join"
            return "failed", f"{cause}; attach {roles.USUAL_POLICY}"
        return "ok", f"{role} lets instances join a cluster"

    def _ami(self, environment: Resource, name: str) -> Judgement | None:
        built_for, needed = self._found.get(name, {}).get("Architecture"), architecture(environment.request)
        if built_for in _IN_MANIFESTS.values() and needed and built_for != needed:
            return "failed", f"it is {built_for}, and the instances of {environment.name} are {needed}"
        return None

    def _image(self, job: Resource, name: str, places: Sequence[Resource]) -> Judgement | None:
        image, asked = in_ecr(name), self._demands[job.address].architecture
        offered = {asked or architecture(one.request) for one in places}
        if image is None or not offered or None in offered:
            return None
        if (found := neighbours.image_manifest(self._in_region(image.region), *image[1:])) is None:
            return None
        entries = json.loads(found.get("imageManifest") or "{}").get("manifests", ())
        platforms = (entry.get("platform", {}).get("architecture") for entry in entries)
        built_for = {_IN_MANIFESTS[one] for one in platforms if one in _IN_MANIFESTS}
        if not built_for:
            return "skipped", "its manifest does not say which architecture it is for"
        words = f"it is built for {' and '.join(sorted(built_for))}"
        if built_for & offered:
            return "ok", words
        return "failed", f"{words}, and its jobs would run on {' or '.join(sorted(map(str, offered)))}"

    def _route(
        self, environment: Resource, name: str, jobs: Sequence[Resource], is_public: bool | None
    ) -> Judgement | None:
        """`is_public` is a Fargate job's own choice. An instance's follows from its template and subnet."""
        if (subnet := self._found.get(name)) is None:
            return None
        images = [image for job in jobs for image in _named_by(job, Category.IMAGE)]
        needed = [*routes.TO_JOIN] if is_public is None else []
        needed += routes.TO_PULL_FROM_ECR if any(map(in_ecr, images)) else ()
        needed += ["logs"] if any(map(_logs_to_cloudwatch, jobs)) else []
        # An instance may have the image already, or a mirror. A Fargate task starts with nothing.
        is_outside = [image for image in images if not in_ecr(image) and _is_in_a_public_registry(image)]
        needed += [routes.INTERNET] if is_outside and is_public is not None else []
        templates = [one.request.get("LaunchTemplateData", {}) for one in self._templates(environment)]
        if is_public is None:
            chosen = list(values_under(templates, "AssociatePublicIpAddress"))
            is_public = any(chosen) or (False not in chosen and bool(subnet.get("MapPublicIpOnLaunch")))
        reach = self._routes.reach(subnet, needed, is_public)
        if not reach.remedy:
            return "ok" if reach.is_certain else "skipped", reach.in_words
        if len(templates) < len(template_uses(environment.request)):
            unless = "unless its launch template, which is not in the file, sees to that"
            return "skipped", f"{reach.in_words}, {unless}"
        if "proxy" in str([templates, [job.request for job in jobs]]).lower():
            return "skipped", f"{reach.in_words}, but there may be a proxy"
        return "failed", f"{reach.in_words}; {reach.remedy}"


def _named_by(resource: Resource, category: Category) -> list[str]:
    return [needed.name for needed in prerequisites(resource) if needed.category is category]


def _is_in_a_public_registry(image: str) -> bool:
    """Only well-known registries count, because any other host may be inside the VPC."""
    host, slash, _ = image.partition("/")
    return (
        not slash
        or not {".", ":"} & set(host)
        or host in ("docker.io", "public.ecr.aws", "ghcr.io", "quay.io", "gcr.io")
    )


def _logs_to_cloudwatch(job: Resource) -> bool:
    return any(
        one.get("logConfiguration", {}).get("logDriver", "awslogs") == "awslogs"
        for one in containers_of(job.request)
    )
