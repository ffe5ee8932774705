"""What becomes of each setting of an AWS provider block, in the block of ours that is its twin.

A setting is copied, or is known not to matter. Any other is refused, since it may choose the account.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from batchwright.model.problems import Problem
from batchwright.model.words import listed
from batchwright.plugins.terraform.migration.hcl import Attribute, Block, text_of
from batchwright.plugins.terraform.schema import ONE_FILE, SETTINGS

_TAKEN = {"alias", "for_each", *(setting.terraform for setting in SETTINGS)}
_TAKEN |= {f"{block.terraform}.{member.terraform}" for block in SETTINGS for member in block.members}
_ONLY_TAGS = ("default_tags", "ignore_tags")  # the plan shows what the lack of these does
_PLACES = {
    "region",
    "profile",
    "access_key",
    "assume_role.role_arn",
    "assume_role_with_web_identity.role_arn",
}
_PLAIN_TEXT = re.compile(r'"[^$%]*"')
# These tune the AWS provider's own retries and checks, or its use of S3, which ours never calls.
_IRRELEVANT = {
    "max_retries",
    "retry_mode",
    "s3_force_path_style",
    "s3_us_east_1_regional_endpoint",
    "s3_use_path_style",
    "skip_credentials_validation",
    "skip_get_ec2_platforms",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "tag_policy_compliance",
    "token_bucket_rate_limiter_capacity",
    "user_agent",
    "version",
}
_VARIABLES = {
    "ec2_metadata_service_endpoint": "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "ec2_metadata_service_endpoint_mode": "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
    "http_proxy": "HTTP_PROXY",
    "https_proxy": "HTTPS_PROXY",
    "no_proxy": "NO_PROXY",
}


def twin_of(block: Block, name: str) -> str:
    return _written(f'provider "{name}"', block, "", "")


def refusals(block: Block, twins: Sequence[Block]) -> Iterator[Problem]:
    """`twins` are the blocks of ours that exist already. No problem quotes a value."""
    for path, setting in _settings(block):
        if path in ONE_FILE and isinstance(setting, Attribute) and len(setting.items) > 1:
            cause = f"Batchwright reads one file in {path}, and this lists several"
            yield Problem(cause, "List only the one that holds the profile.", setting.place)
        elif not (path in _TAKEN or _is_irrelevant(path, setting)):
            cause = f"Batchwright does not take {path}, and might not reach AWS as this provider does"
            yield Problem(cause, _remedy(path), setting.place)
    if lacking := [path for path in _lacking(block, twins) if not path.startswith(_ONLY_TAGS)]:
        yield _not_in_twin(block, lacking, "Copy that there, so that both act in the same place.")
    if differing := _differing(block, twins):
        cause = f"The batchwright provider block that exists has another {listed(differing)} than this one"
        yield Problem(cause, "Make them the same, so that both act in the same place.", block.place)


def warnings(block: Block, twins: Sequence[Block]) -> Iterator[Problem]:
    if lacking := [path for path in _lacking(block, twins) if path in _ONLY_TAGS]:
        yield _not_in_twin(block, lacking, "Copy that there, unless it is meant.")
    if policy := block.attributes.get("tag_policy_compliance"):
        cause = "tag_policy_compliance will not check the resources that move"
        yield Problem(cause, "Put the tags that it requires in default_tags.", policy.place)


def _not_in_twin(block: Block, lacking: Sequence[str], remedy: str) -> Problem:
    cause = f"The batchwright provider block that exists lacks this one's {listed(lacking)}"
    return Problem(cause, remedy, block.place)


def _lacking(block: Block, twins: Sequence[Block]) -> list[str]:
    ours = {path for twin in twins for path, _ in _settings(twin)}
    return sorted(({path for path, _ in _settings(block)} & _TAKEN) - ours) if twins else []


def _differing(block: Block, twins: Sequence[Block]) -> list[str]:
    """Of the settings that both give as plain text. Expressions that differ may still mean the same."""

    def texts(of: Sequence[Block]) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path, setting in (pair for one in of for pair in _settings(one)):
            if isinstance(setting, Attribute) and _PLAIN_TEXT.fullmatch(text := text_of(setting.value)):
                found[path].add(text)
        return found

    theirs, ours = texts([block]), texts(twins)
    return sorted(path for path in theirs.keys() & ours.keys() & _PLACES if not theirs[path] & ours[path])


def _remedy(path: str) -> str:
    if path in _VARIABLES:
        return f"Set {_VARIABLES[path]} in the environment in its place: both providers read that."
    if path == "insecure":
        return "Name the server's certificate in custom_ca_bundle in its place."
    return "Give the Batch resources an aws provider block without it, under an alias."


def _is_irrelevant(path: str, setting: Attribute | Block) -> bool:
    """An endpoint that our provider does not take is that of a service which it never calls."""
    is_unset = isinstance(setting, Attribute) and text_of(setting.value) in ("null", "false")
    return is_unset or path in _IRRELEVANT or path.startswith("endpoints.")


def _settings(block: Block, prefix: str = "") -> Iterator[tuple[str, Attribute | Block]]:
    yield from ((prefix + name, attribute) for name, attribute in block.attributes.items())
    for inner in block.blocks:
        yield (path := prefix + inner.name), inner
        for content in (inner.blocks if inner.type == "dynamic" else [inner]) if path in _TAKEN else ():
            yield from _settings(content, f"{path}.")


def _written(header: str, block: Block, prefix: str, indent: str) -> str:
    """The block, with only what our provider takes."""
    is_dynamic = block.type == "dynamic"
    attributes = [one for one in block.attributes.values() if is_dynamic or prefix + one.name in _TAKEN]
    width = max((len(one.name) for one in attributes), default=0)
    lines = [f"{one.name.ljust(width)} = {text_of(one.value)}" for one in attributes]
    for inner in block.blocks:
        path = prefix.removesuffix(".") if is_dynamic else prefix + inner.name
        if path not in _TAKEN:
            continue
        contents = inner.blocks if inner.type == "dynamic" else [inner]
        is_whole = all(name in _TAKEN for one in contents for name, _ in _settings(one, f"{path}."))
        words = " ".join(map(text_of, inner.words))
        lines.append(text_of(inner.node) if is_whole else _written(words, inner, f"{path}.", f"{indent}  "))
    body = "".join(f"\n{indent}  {line}" for line in lines)
    return f"{header} {{{body}\n{indent}}}" if lines or indent else f"{header} {{}}"
