"""Turns what a person types for resources into their addresses: one, a `forEach` key, or a pattern."""

import re
from collections.abc import Collection

from batchwright.model.desired import Resource, Stack
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed

_FORM = "An address is SECTION.KEY, such as jobDefinitions.align, and `*` in it is any text."


def addresses_in(
    stack: Stack, texts: Collection[str], others: Collection[Address] = (), *, kind: Kind | None = None
) -> list[Address]:
    """All that the texts stand for, each once. A text that stands for nothing is an error.

    `others` may be meant too, although the file lacks them: those that the stack still owns, say.
    With `kind`, only that kind is meant, so the section may be left out, and a name in AWS will do.
    """
    require_a_list(texts)
    found = list[Address]()
    for text in texts:
        if not (meant := _meant_by(stack, text, others, kind)):
            raise _unknown(stack, text, others, kind)
        found += meant
    return list(dict.fromkeys(found))


def one_definition(stack: Stack, text: str) -> Resource | None:
    """For a command that takes a single job definition. None if the file has no such definition."""
    meant = _meant_by(stack, text, (), Kind.JOB_DEFINITION)
    if meant[1:]:
        cause = f"{text} stands for {len(meant)} job definitions, and this takes one"
        raise BatchwrightError(cause, f"Name one of {listed(address.key for address in meant)}.")
    # A key that itself begins with `jobDefinitions.` has been taken for an address.
    return stack.resources.get(meant[0] if meant else Address(Kind.JOB_DEFINITION, text))


def as_written(text: str) -> Address | None:
    """The address that it spells, whether or not there is such a resource."""
    section, _, key = text.partition(".")
    return Address(Kind(section), key) if section in list(Kind) and key and "*" not in key else None


def require_a_list(texts: Collection[str]) -> None:
    """Read letter by letter, a pattern would yield a lone `*`, which is everything."""
    if isinstance(texts, str):
        raise BatchwrightError("Addresses are given as a list", f"Write [{texts!r}].")


def _meant_by(stack: Stack, text: str, others: Collection[Address], kind: Kind | None) -> list[Address]:
    whole = text if kind is None or text.startswith(f"{kind}.") else f"{kind}.{text}"
    pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", whole))))
    # What has left the file bears no record of its `forEach`, so a key stands only for the file's copies.
    found = [
        address
        for address, resource in stack.resources.items()
        if pattern.fullmatch(str(address)) or (resource.copy_of and whole == str(resource.copy_of))
    ]
    found += (address for address in others if pattern.fullmatch(str(address)))
    named = (address for address, one in stack.resources.items() if address.kind is kind and one.name == text)
    return list(dict.fromkeys(found or named))


def _unknown(stack: Stack, text: str, others: Collection[Address], kind: Kind | None) -> BatchwrightError:
    sections = [kind] if kind else list(Kind)
    with_a_section = (f"{section}.{text}" for section in sections)
    close = next((whole for whole in with_a_section if _meant_by(stack, whole, others, None)), None)
    if "*" in text:
        return BatchwrightError(f"Nothing in the stack matches {text}", did_you_mean(close, _FORM))
    known = [*stack.resources, *filter(None, (one.copy_of for one in stack.resources.values())), *others]
    spelled = [str(address) for address in dict.fromkeys(known) if address.kind in sections]
    section, _, key = (f"{kind}.{text}" if kind and "." not in text else text).partition(".")
    if section in sections:
        # The section is most of an address, and would make any key look like any other.
        by_key = {
            one.partition(".")[2]: one for one in sorted(spelled, key=lambda one: one.startswith(section))
        }
        close = close or by_key.get(nearest(key, by_key) or "")
    else:
        close = close or nearest(text, spelled)
    return BatchwrightError(f"The stack has no resource {text}", did_you_mean(close, _FORM))
