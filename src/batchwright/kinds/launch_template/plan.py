"""A changed launch template gets a new version, which becomes its default (LT1, LT2)."""

from batchwright.kinds.launch_template import request as launch_template
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Step, Task

_MARKS = (tags.REMOVED,)  # on a template, the retirement tag is about its old versions


def identity(live: Live) -> str:
    return f"{live.data['LaunchTemplateId']}:{launch_template.latest(live)}"


def plan(context: Context, resource: Resource) -> Task | None:
    address = resource.address
    live = ownership.find(context, resource)
    if live is None:
        return changes.creation(context, resource)
    template = {"LaunchTemplateId": live.data["LaunchTemplateId"]}
    versions = launch_template.versions(live)
    made = context.memory.made.get(address)
    just_made = made is not None and int(made.identity) in versions
    number = int(made.identity) if made and just_made else launch_template.latest(live)
    compared = changes.compare(address.kind, launch_template.request_of(live, number), resource.request)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: just_made)
    found, echoes = compared.found, compared.echoes
    forced = identity(live) in context.options.replace.get(address, ())
    context.attributes[address] = {**changes.attributes_of(live), "version": number}

    if not just_made and (found or forced or made):
        context.unready.add(address)
        del context.attributes[address]["version"]
        request = launch_template.to_send(resource.request)
        params = {**template, **{key: request[key] for key in ("LaunchTemplateData", "VersionDescription")}}
        create = Step(f"create a version of {live.name}", "CreateLaunchTemplateVersion", params)
        cause = (
            f"version {number} differs, and versions cannot change" if found else "asked for with --replace"
        )
        reasons = [f"new version: {cause}"]
        if found and live.owner and not launch_template.is_ours(versions.get(number, {})):
            reasons.append("this undoes a change made by hand: copy it into the file to keep it")
        retagging = ownership.retag(context, resource, live, _MARKS, echoes, is_changing=True)
        return Task(address, changes.describe(resource, live, "revise", reasons, found), [*retagging, create])

    if live.data["DefaultVersionNumber"] != number and launch_template.is_ours(versions.get(number, {})):
        params = {**template, "DefaultVersion": str(number)}
        step = Step(f"make version {number} the default of {live.name}", "ModifyLaunchTemplate", params)
        reasons = [f"updated in place: version {number} becomes the default"]
        return changes.in_place(
            context, resource, live, steps=[step], reasons=reasons, marks=_MARKS, echoes=echoes
        )
    return changes.in_place(context, resource, live, marks=_MARKS, echoes=echoes)
