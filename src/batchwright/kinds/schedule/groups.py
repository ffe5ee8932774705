"""A schedule cannot be tagged, and its group can (OP27). So a stack has a group, and owns all in it.

A schedule is read as having its group's tags. Those that are about one schedule end in `:NAME` there.
The group itself is read as one more resource of this kind, called `group/NAME`.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import count

from batchwright.model import tags
from batchwright.model.live import Live

OUR_PREFIX, GROUP_PREFIX = "batchwright-", "group/"
OF_ONE_SCHEDULE = (tags.SENSITIVE, tags.READ_BACK)


def usual_names(stack: str) -> Iterator[str]:
    """A stored format. The first may have been released to another stack."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", stack)[:40]
    name = OUR_PREFIX + (
        plain if plain == stack else f"{plain}-{hashlib.sha256(stack.encode()).hexdigest()[:6]}"
    )
    return (name if number == 1 else f"{name}.{number}" for number in count(1))


def is_group(live: Live) -> bool:
    return live.name.startswith(GROUP_PREFIX)


def group_of(live: Live) -> str:
    return str(live.data["GroupName"])


def own_tags(live: Live) -> list[str]:
    """The keys that stay on the group unless they go with the schedule."""
    return [key for key in OF_ONE_SCHEDULE if key in live.tags]
