"""Whether the program runs in a unit test, where Pulumi's mocks stand in for the engine and for AWS."""

import pulumi


def is_mocked() -> bool:
    return isinstance(pulumi.runtime.settings.get_monitor(), pulumi.runtime.mocks.MockMonitor)
