"""botocore's service models, parsed once for both the stack file's shapes and the clients."""

from functools import cache

from botocore.exceptions import DataNotFoundError
from botocore.loaders import Loader, create_loader


@cache
def loader() -> Loader:
    return create_loader()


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
