"""What Step Functions' operations share: ARNs, names and pages."""

import re

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Machine, MachineVersion
from batchwright.sandbox.model.region import RegionState

PAGER = Pager("nextToken", "maxResults", "InvalidToken", max_size=1000)  # SF4
_MACHINE_ARN = re.compile(r"(arn:[\w-]+:states:[\w-]+:\d+:stateMachine:([^:]+))(?::([^:]+))?")
_NAME = re.compile(r"[^\s<>{}\[\]?*\"#%\\^|~`$&,;:/\x00-\x1f\x7f-\x9f]{1,80}")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):  # SF13
        raise AwsError("InvalidName", f"Invalid Name: '{name}'")


def parse_arn(region: RegionState, arn: str) -> tuple[Machine | None, str | None]:
    """The machine, and the version number or alias name that follows its ARN."""
    parts = _MACHINE_ARN.fullmatch(arn)
    if parts is None:
        raise AwsError("InvalidArn", f"Invalid Arn: '{arn}'")
    machine = region.machines.get(parts[2])
    return machine if machine and machine.arn == parts[1] else None, parts[3]


def qualified_machine(region: RegionState, arn: str) -> tuple[Machine, str | None]:
    machine, qualifier = parse_arn(region, arn)
    if machine is None:
        raise does_not_exist(arn)
    return machine, qualifier


def plain_machine(region: RegionState, arn: str) -> Machine:
    machine, qualifier = qualified_machine(region, arn)
    if qualifier:
        raise validation_error(f"This operation takes no version or alias: '{arn}'")
    return machine


def find_version(machine: Machine, qualifier: str | None) -> MachineVersion | None:
    return machine.versions.get(int(qualifier)) if qualifier and qualifier.isdecimal() else None


def check_not_deleting(machine: Machine) -> None:
    if machine.status == "DELETING":  # SF14
        raise AwsError("StateMachineDeleting", f"State Machine is being deleted: '{machine.arn}'")


def does_not_exist(arn: str) -> AwsError:
    return AwsError("StateMachineDoesNotExist", f"State Machine Does Not Exist: '{arn}'")
