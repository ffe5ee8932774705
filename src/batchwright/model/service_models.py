"""botocore's service models, parsed once for both the stack file's shapes and the clients."""

from functools import cache

from botocore.loaders import Loader, create_loader


@cache
def loader() -> Loader:
    return create_loader()
