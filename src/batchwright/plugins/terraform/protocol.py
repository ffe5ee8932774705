"""The messages of plugin protocol 6, built from its compiled definition. NOTICE says where that is from.

Generated stubs would be a thousand lines, and would tie us to the protobuf that generated them.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass


def _message_class(descriptor: Any) -> Any:
    found = GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(found, nested.name, _message_class(nested))
    return found


_FILE = DescriptorPool().AddSerializedFile(Path(__file__).with_name("tfplugin6.binpb").read_bytes())
SERVICE = _FILE.services_by_name["Provider"]
pb = SimpleNamespace(**{name: _message_class(one) for name, one in _FILE.message_types_by_name.items()})
