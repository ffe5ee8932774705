"""botocore's models of the services' APIs."""

from functools import cache

from botocore.exceptions import DataNotFoundError
from botocore.loaders import create_loader
from botocore.model import ServiceModel

# No client shares this loader, because an S3 client rewrites the paths in the models that it loads.
_LOADER = create_loader()


@cache
def service_model(service: str) -> ServiceModel | None:
    try:
        return ServiceModel(_LOADER.load_service_model(service, "service-2"), service)
    except DataNotFoundError:
        return None
