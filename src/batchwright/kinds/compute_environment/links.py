"""An environment's launch templates: in a stack file, and on the way into one."""

from batchwright.kinds.compute_environment.request import RESOURCES
from batchwright.kinds.launch_template.uses import template_in, template_uses
from batchwright.kinds.spec import Linker
from batchwright.model.found import Catalogue, Expression, Found
from batchwright.model.values import Json, Kind


def names_used(request: Json) -> list[tuple[Kind, str]]:
    given = map(template_in, template_uses(request))
    return [(Kind.LAUNCH_TEMPLATE, name) for name in given if isinstance(name, str)]


def link(request: Json, linker: Linker) -> None:
    path = (RESOURCES, "launchTemplate")
    for use in template_uses(request):
        given = [use[key] for key in ("launchTemplateName", "launchTemplateId") if use.get(key)]
        if len(given) == 1 and (target := linker.target(given[0], Kind.LAUNCH_TEMPLATE)):
            use.pop("launchTemplateName", None)
            use["launchTemplateId"] = linker.refer(target, "id", path)
            if str(use.get("version", "")).lower() in ("", "$latest", "$default"):  # (CE19)
                use["version"] = linker.refer(target, "version", path)


def link_imported(found: Found, entry: Json, catalogue: Catalogue) -> None:
    for use in template_uses(entry):
        _link_template(found, use, catalogue)


def _link_template(found: Found, use: Json, catalogue: Catalogue) -> None:
    key = Kind.LAUNCH_TEMPLATE, template_in(use)
    template, version = catalogue.chosen.get(key), use.get("version", "$Default")
    known = template or catalogue.outside.get(key)
    if version in ("$Latest", "$Default") and (known is None or known.number != 1):  # (CE19)
        found.note(
            f"It is on {version} of its launch template, and AWS does not say which version that was,"
            f" so adoption {'moves' if known else 'may move'} it to a numbered version",
            "That is an update if it is eligible and idle, and else a replacement that spares jobs.",
        )
    if template is None:
        return
    catalogue.users[template].add(found)
    rest = {name: value for name, value in use.items() if not name.startswith(("launchTemplate", "version"))}
    use.clear()
    use["launchTemplateName"] = template.name
    number = str({"$Latest": template.number, "$Default": template.default_version}.get(version, version))
    if isinstance(version, Expression):
        use["version"] = version
    elif number != str(template.number):
        use["version"] = int(number) if number.isdecimal() else number
        found.note(
            f"It stays on version {number} of {template.name}, and the file holds {template.number}",
            "Remove `version` to make it follow the file.",
        )
    use.update(rest)
