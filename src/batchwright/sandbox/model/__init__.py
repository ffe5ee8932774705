"""The services that the sandbox answers itself."""

from importlib import import_module
from pkgutil import walk_packages

# A module registers its operations when it is imported, so all of them are imported here.
for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
