"""A launch template on its way into a stack file."""

from batchwright.kinds.launch_template.request import is_mime
from batchwright.model.found import Catalogue, Found
from batchwright.model.values import Json


def why_not(template: Found) -> list[str]:
    operated = template.live is not None and template.live.data.get("Operator", {}).get("Managed")
    is_batch_s = template.name.startswith("Batch-lt-") or "AWSBatchServiceTag" in template.tags
    return ["AWS manages it"] if operated or is_batch_s else []  # (LT8)


def shorten(entry: Json, whole: Json) -> None:
    entry.setdefault("LaunchTemplateData", {})


def add_notes(found: Found, catalogue: Catalogue) -> None:
    if not catalogue.users[found]:
        found.note("No environment in this file uses it", "Take it out before adopting if it is not Batch's.")
    text = found.request.get("LaunchTemplateData", {}).get("UserData")
    if isinstance(text, str) and "\ufffd" in text:
        found.note(
            "Its user data is not UTF-8 text, and is damaged here", "Write it anew before you edit it."
        )
    elif isinstance(text, str) and text and not is_mime(text):
        found.note(  # (LT6)
            "Its user data is not MIME multipart, which makes an environment INVALID",
            f"Any new version is wrapped for you: apply with --replace {found.address} to make one.",
        )
