"""The settings that both providers have in the same shape, and the means to describe their other ones."""

from batchwright.foreign.dialects.argument_table import Argument, Nesting, Type
from batchwright.foreign.dialects.spelling import camel


def setting(name: str, type: Type = "string", nesting: Nesting = "one", *members: Argument) -> Argument:
    """`name` is in Terraform's spelling."""
    return Argument(name, camel(name), None, type, nesting, members)


def strings(*names: str, nesting: Nesting = "one") -> list[Argument]:
    return [setting(name, "string", nesting) for name in names]


_NAME_LISTS = ("ignore_machines", "only_machines", "ignore_buses", "ignore_functions", "ignore_words")
_RETENTION = (*strings("keep", "grace"), *strings("scan", *_NAME_LISTS, nesting="set"))

COMMON_SETTINGS = (
    setting("default_tags", "block", "one", setting("tags", "string", "map")),
    setting("ignore_tags", "block", "one", *strings("keys", "key_prefixes", nesting="set")),
    setting("retention", "block", "one", *_RETENTION),
    *strings("stack", "wait", "when_busy"),
    *strings("allowed_account_ids", "forbidden_account_ids", nesting="set"),
    setting("use_fips_endpoint", "boolean"),
    setting("use_dualstack_endpoint", "boolean"),
)
