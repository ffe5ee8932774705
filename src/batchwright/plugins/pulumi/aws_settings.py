"""Refuses a resource for which the stack's `aws:` settings might be meant, and would not be followed.

Pulumi tells a provider only its own package's keys. The Python classes pass the `aws:` ones on; other
programs and `pulumi import` cannot. The project's files show most such keys, but a file is never taken as
proof that there are none: `--config-file` names another, and an environment adds keys that no file holds.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pulumi.runtime.config import get_config_env

from batchwright.foreign.dialects.pulumi_package import COUNTERPARTS, PACKAGE
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json

_PROJECT_FILES = ("Pulumi.yaml", "Pulumi.yml", "Pulumi.json")
# Whatever the settings that cannot be seen say, these three decide the place and the tags.
_WHERE_UNSEEN = ("region", "allowedAccountIds", "defaultTags")
_AFTER_UP = "`pulumi import` goes by the settings of the last `pulumi up`, if the stack has had one."


@dataclass(frozen=True)
class Project:
    keys: frozenset[str]  # of the stack's configuration, as far as the files show it
    is_whole: bool  # whether they show all of it
    is_python: bool

    def require_followed(self, given: Collection[str], region: str | None = None) -> None:
        """`given` are the provider's settings, and `region` is where the resource is, if it exists.

        Raises BatchwrightError.
        """
        lost = {key: ours for key, ours in COUNTERPARTS.items() if key in self.keys and ours not in given}
        needed = dict.fromkeys((*lost.values(), *(("region",) if self.is_whole else _WHERE_UNSEEN)))
        if missing := [f"{PACKAGE}:{name}" for name in needed if name not in given]:
            what = ", ".join(lost) or "aws: settings or an aws provider"
            cause = f"Batchwright cannot follow {what} here, because only its Python classes can read them"
            remedy = f"Set {', '.join(missing)} in the stack's configuration, or on a {PACKAGE} provider."
            if f"{PACKAGE}:defaultTags" in missing:
                remedy += " For no default tags, write {}."
            if region:
                remedy += f" It was made in {region}: keep to that region and account, or it is made anew."
            raise BatchwrightError(cause, remedy if region else f"{remedy} {_AFTER_UP}")

    def require_followed_on_read(self, given: Collection[str]) -> None:
        """A read does not say who asks. The Python classes would have passed `aws:region` on."""
        if not self.is_python or ("aws:region" in self.keys and "region" not in given):
            self.require_followed(given)


def read_project(stack: str) -> Project | None:
    """None under a host that has no project, and so no `aws:` settings."""
    here = Path.cwd()
    paths = (directory / name for directory in (here, *here.parents) for name in _PROJECT_FILES)
    path = next(filter(Path.is_file, paths), None)
    if path is None:
        return (
            Project(frozenset(), is_whole=False, is_python=False) if "PULUMI_PROJECT" in os.environ else None
        )
    project = _read(path)
    stack_path = path.parent / str(project.get("stackConfigDir", "")) / f"Pulumi.{stack}{path.suffix}"
    own = _read(stack_path) if stack_path.is_file() else {}
    settings = {**_mapping(project.get("config")), **_mapping(own.get("config"))}
    keys = frozenset(str(key).replace(":config:", ":") for key, value in settings.items() if value)
    # The engine passes our own keys. If the files lack the region that it passed, others are in use.
    is_in_use = "region" not in get_config_env() or f"{PACKAGE}:region" in keys
    types = [_mapping(resource).get("type") for resource in _mapping(project.get("resources")).values()]
    is_whole = is_in_use and not own.get("environment") and "pulumi:providers:aws" not in types
    runtime = project.get("runtime")
    return Project(keys, is_whole, "python" in (runtime, _mapping(runtime).get("name")))


def _read(path: Path) -> Json:
    try:
        return _mapping(yaml.load(path.read_bytes(), yaml.BaseLoader))
    except (OSError, yaml.YAMLError):  # the parser's message quotes the file
        cause = "This cannot be read as YAML, to see which aws: settings the stack has"
        raise BatchwrightError(cause, "Indent it with spaces, and save it as UTF-8.", str(path)) from None


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
