"""What running work relies on, and another tool may delete: templates, roles, groups."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from batchwright.model.values import name_in


class Support(StrEnum):
    TEMPLATE = "launch template"
    ROLE = "role"
    PROFILE = "instance profile"
    SECURITY_GROUP = "security group"
    LOG_GROUP = "log group"


class Reliance(NamedTuple):
    support: Support
    name: str  # or its id

    def __str__(self) -> str:
        return f"{self.support} {self.name}"


def relying_on(support: Support, given: Iterable[object]) -> set[Reliance]:
    """`given` are names or ARNs. What is unknown is left out, as are the roles that AWS itself manages."""
    texts = (text for text in given if isinstance(text, str) and text and "/aws-service-role/" not in text)
    return {Reliance(support, name_in(text) if text.startswith("arn:") else text) for text in texts}
