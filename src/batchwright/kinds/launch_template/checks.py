"""Rules for a launch template, as Batch uses it."""

import re

from batchwright.kinds.launch_template.request import is_mime, mime_headers
from batchwright.model.fields import Field
from batchwright.model.values import Deferred

_LARGEST_USER_DATA = 16 * 1024
_BOUNDARY = re.compile(r'boundary\s*=\s*(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)
_MIME_WRAPPING = 250
_IGNORED_BY_BATCH = {
    "InstanceType": "Use the environment's computeResources.instanceTypes.",
    "IamInstanceProfile": "Use the environment's computeResources.instanceRole.",
    "InstanceMarketOptions": "For Spot, set the environment's computeResources.type to SPOT.",
    "DisableApiTermination": "Remove it: Batch ends its own instances.",
}


def check(request: Field) -> None:
    data = request["LaunchTemplateData"]
    data.require("a launch template", "Add at least one setting, such as userData.")
    for setting in data.among(*_IGNORED_BY_BATCH):  # (LT7)
        # A Capacity Block needs this market type, and an environment has no field for it.
        is_capacity_block = setting["MarketType"].text == "capacity-block"
        if setting.value is not False and not is_capacity_block and not setting["MarketType"].unknown:
            setting.warn(f"Batch ignores a launch template's {setting.name}", _IGNORED_BY_BATCH[setting.name])
    for interface in data["NetworkInterfaces"]:
        for subnet in interface.among("SubnetId"):
            subnet.warn("Batch ignores a launch template's SubnetId", "Use the environment's subnets.")
    _check_user_data(data["UserData"])


def _check_user_data(field: Field) -> None:
    """Batch needs MIME multipart text, and a plain script is wrapped in that when it is sent (LT6)."""
    text = field.text
    if isinstance(field.value, Deferred):
        text = "".join(part for part in field.value.parts if isinstance(part, str))
    if not text:
        return
    headers, size = mime_headers(text), len(text.encode(errors="replace"))
    limit = _LARGEST_USER_DATA - (0 if is_mime(text) else _MIME_WRAPPING)
    if size > limit:
        cause = f"UserData is {size:,} bytes, and {limit:,} fit in EC2's 16 KB"
        field.error(cause, "Keep the long part in S3 or the AMI, and fetch it from a short script.")
    elif is_mime(text):
        found = _BOUNDARY.search(str(headers["Content-Type"]))
        if not found or f"--{found[1] or found[2]}--" not in text:
            field.warn("UserData has no closing MIME boundary", "Declare one, and end with --BOUNDARY--.")
    elif "MIME-Version" in headers or "Content-Type" in headers:
        cause = "UserData has MIME headers but is not multipart"
        remedy = "Give only the script, which is wrapped for you. Or write each header at the start of a line"
        field.error(cause, f"{remedy}, with no empty line before Content-Type.")
    elif text.startswith("H4sI"):
        field.error("UserData is compressed, and Batch needs MIME text", "Give the script itself.")
    elif not text.lstrip().startswith(("#!", "#cloud-", "#include", "[", "<", "---", "apiVersion")):
        cause = "UserData begins with neither #! nor #cloud-config, so it may not run"
        field.warn(cause, "Begin a script with #!/bin/bash. For a path, use `userDataFile`.")
