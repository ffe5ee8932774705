"""botocore's service models, parsed once for both the stack file's shapes and the clients."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from botocore.exceptions import DataNotFoundError
from botocore.loaders import JSONFileLoader, Loader


class _Files(JSONFileLoader):
    def _load_file(self, full_path: str, open_method: Any) -> Any:
        """botocore builds an OrderedDict for each object, which takes twice as long as a dict."""
        if not Path(full_path).is_file():
            return None
        with open_method(full_path, "rb") as file:
            return json.loads(file.read())


class _Loader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore looks into all 400 folders first. A model that is missing is still noticed on loading."""
        folders = (path for path in map(Path, self.search_paths) if path.is_dir())
        return sorted({name for folder in folders for name in os.listdir(folder)})  # noqa: PTH208


@cache
def loader() -> Loader:
    return _Loader(file_loader=_Files())


def required_members(service: str, operation: str) -> list[str]:
    """What a caller must give. Nothing, for a call that botocore does not know."""
    try:
        model = loader().load_service_model(service, "service-2")
        request = model["shapes"][model["operations"][operation]["input"]["shape"]]
    except (DataNotFoundError, KeyError):
        return []
    return [
        name for name in request.get("required", ()) if "idempotencyToken" not in request["members"][name]
    ]
