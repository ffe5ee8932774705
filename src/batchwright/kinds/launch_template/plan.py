"""A changed launch template gets a new version, which becomes its default once it is proved (LT1, LT2)."""

from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.launch_template.uses import template_uses
from batchwright.lifecycle import changes, ownership, read_back, retention
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Planned, Step, Task
from batchwright.model.values import Json, Kind

_MARKS = (tags.REMOVED,)  # on a template, the retirement tag is about its old versions


def _identity(live: Live) -> str:
    return f"{live.data['LaunchTemplateId']}:{launch_template.latest(live)}"


def identities(context: Context, resource: Resource) -> list[str]:
    live = ownership.deployed(context, resource)
    return [_identity(live)] if live else []


def attributes_of(live: Live) -> Json:
    version = launch_template.latest(live)
    return {**changes.name_and_arn(live), "id": live.data["LaunchTemplateId"], "version": version}


def plan(context: Context, resource: Resource) -> Planned:
    address = resource.address
    live = ownership.find(context, resource)
    if live is None:  # its ARN is not known yet, because that has its id
        return changes.creation(context, resource)._replace(attributes={"name": resource.name})
    template = {"LaunchTemplateId": live.data["LaunchTemplateId"]}
    versions = launch_template.versions(live)
    written = context.memory.written.get(address)
    just_made = written is not None and int(written.identity) in versions
    number = int(written.identity) if written and just_made else launch_template.latest(live)
    compared = changes.compare(launch_template, launch_template.request_of(live, number), resource.request)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: just_made)
    found, echoes = compared.found, compared.echoes
    forced = _identity(live) in context.options.aim.replace.get(address, ())
    attributes = {key: value for key, value in attributes_of(live).items() if key != "version"}

    if not just_made and (found or forced or written):
        request = launch_template.to_send(resource.request)
        params = {**template, **{key: request[key] for key in ("LaunchTemplateData", "VersionDescription")}}
        create = Step(f"create a version of {live.name}", "CreateLaunchTemplateVersion", params)
        differs = f"version {number} differs, and versions cannot change"
        reasons = [f"new version: {differs if found else 'asked for with --replace'}"]
        if found and live.owner and not launch_template.is_ours(versions.get(number, {})):
            reasons.append("this undoes a change made by hand: copy it into the file to keep it")
        retagging = ownership.retag(context, resource, live, _MARKS, echoes, is_changing=True)
        shown = [*found, *retention.differences(context, live)]
        change = changes.describe(resource, live, Action.REVISE, reasons, shown)
        return Planned(Task(address, change, [*retagging, create]), attributes, is_ready=False)

    steps, reasons = [], []
    is_due = live.data["DefaultVersionNumber"] != number and launch_template.is_ours(versions.get(number, {}))
    if is_due and not _awaits_its_proof(context, resource, live, number):
        params = {**template, "DefaultVersion": str(number)}
        steps = [Step(f"make version {number} the default of {live.name}", "ModifyLaunchTemplate", params)]
        reasons = [f"updated in place: version {number} becomes the default"]
    planned = changes.in_place(
        context, resource, live, steps=steps, reasons=reasons, marks=_MARKS, echoes=echoes
    )
    return planned._replace(attributes={**attributes, "version": number})


def _awaits_its_proof(context: Context, resource: Resource, live: Live, number: int) -> bool:
    """Whether `--target` leaves out every environment that would prove the version, and none has yet."""
    environments = context.stack.of_kind(Kind.COMPUTE_ENVIRONMENT)
    users = [e.address for e in environments if resource.address in e.depends_on and e.lifecycle.canary]
    in_service = (e for e in context.observed.all(Kind.COMPUTE_ENVIRONMENT) if tags.UNPROVED not in e.tags)
    uses = (use for member in in_service for use in template_uses(member.data))
    proved = ((use.get("launchTemplateId"), use.get("version")) for use in uses)
    version = live.data["LaunchTemplateId"], str(number)
    if not users or any(map(context.in_scope, users)) or version in proved:
        return False
    cause = f"Version {number} does not become the default yet, because no environment has proved it"
    context.warn(resource.address, cause, "Apply without --target.")
    return True
