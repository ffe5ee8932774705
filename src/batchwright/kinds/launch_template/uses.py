"""Where a compute environment names launch templates."""

from typing import Any

from batchwright.model.values import Json


def template_uses(request: Json) -> list[Json]:
    """The launch template block and its overrides (CE20)."""
    resources = request.get("computeResources")
    block = resources.get("launchTemplate") if isinstance(resources, dict) else None
    if not isinstance(block, dict):
        return []
    overrides = block.get("overrides")
    uses = [block, *(overrides if isinstance(overrides, list) else ())]
    return [
        u for u in uses if isinstance(u, dict) and (u.get("launchTemplateId") or u.get("launchTemplateName"))
    ]


def template_in(use: Json) -> Any:
    """Its id, or its name."""
    return use.get("launchTemplateId") or use["launchTemplateName"]


def version_in(use: Json) -> str:
    return str(use.get("version") or "$Default")
