"""How the tool that manages the resources now lets go of them without destroying them."""

import re
import shlex
from collections.abc import Collection

from batchwright.foreign.cloudformation.members import Members
from batchwright.foreign.terraform.references import without_keys
from batchwright.operations.importing.records import Records

_REFERENCE = re.compile(r"[^\W\d][\w-]*(\.[^\W\d][\w-]*)+")


def handover(records: Records, taken: Collection[str]) -> str:
    """HCL for Terraform, and shell commands for Pulumi."""
    origins = [origin for origin in records.origins if origin in taken]
    if records.tool == "pulumi":
        lines = [
            "# Take these out of the program and out of the state. That deletes nothing in AWS.",
            "# If others depend on one, instead set retainOnDelete, run `pulumi up`, and then take it out.",
        ]
        # An export lists a resource before its dependants, which must go first.
        lines += [f"pulumi state delete --yes {_quoted(urn)}" for urn in reversed(origins)]
        return "\n".join(lines) + "\n"
    lines = ["# Put these in the root module, delete the resource blocks that they name, and apply."]
    staying = {without_keys(origin) for origin in records.origins if origin not in taken}
    whole: dict[str, None] = {}
    for origin in origins:
        resource = without_keys(origin)
        if resource in staying or not _REFERENCE.fullmatch(resource):
            lines.append(f"# No block can name this one alone, so run: terraform state rm {_quoted(origin)}")
        else:
            whole[resource] = None
    for resource in whole:
        lines += ["removed {", f"  from = {resource}", "  lifecycle { destroy = false }", "}"]
    return "\n".join(lines) + "\n"


def _quoted(name: str) -> str:
    return shlex.quote(name if name.isprintable() else ascii(name)[1:-1])


def handover_from_stack(members: Members, taken: Collection[str]) -> str:
    """The steps for CloudFormation, as comments (CF18)."""
    lines = [
        f"To make the CloudFormation stack {members.stack} let go without deleting anything:",
        "1. Give these `DeletionPolicy: Retain` and `UpdateReplacePolicy: Retain`",
        "   (CDK: RemovalPolicy.RETAIN), and deploy that change alone:",
        *(f"     {origin}" for origin in members.ours if origin in taken),
        "2. Take them out of the template. Where something else refers to one, write its name there.",
    ]
    if members.supports:
        lines += [
            "   Keep or retain those of these that they use. CDK removes them with their construct:",
            *(f"     {origin}" for origin in members.supports),
        ]
    lines += [
        "3. Create a change set. Confirm that each removal says `PolicyAction: Retain`, and execute it.",
        "4. Run `batchwright apply --adopt`.",
    ]
    return "".join(f"# {line}\n" for line in lines)
