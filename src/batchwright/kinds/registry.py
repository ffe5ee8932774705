"""Each kind's spec, from the folder that has the name of its member of `Kind`."""

from collections.abc import Mapping
from importlib import import_module

from batchwright.kinds.spec import KindSpec
from batchwright.model.values import Kind

KINDS: Mapping[Kind, KindSpec] = {
    kind: import_module(f"batchwright.kinds.{kind.name.lower()}.spec").SPEC for kind in Kind
}
