"""Finds what Lambda functions' environments name (LA1, LA2). Their values are secrets, and are not kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Set

from batchwright.aws.errors import unreadable
from batchwright.aws.meter import Meter
from batchwright.model.desired import Source
from batchwright.model.mentions import NOTHING, Mentions, among, mentions_of_variables
from batchwright.model.observed import Holder
from batchwright.model.problems import Problem
from batchwright.model.values import Json

_LATEST = "$LATEST"
_COST_OF_A_PAGE = 10  # far more than its one call, as a full page may be the first of many
_Environment = Mentions | Problem


def function_holders(
    meter: Meter, is_wanted: Callable[[str], bool], names: Set[str], gaps: list[Problem]
) -> list[Holder]:
    """Adds to `gaps` the functions whose environments cannot be decrypted.

    A published version counts only if an alias routes to it. Many tools publish one with every deploy and
    never delete it, which would keep every revision for ever.
    """
    versions: defaultdict[str, dict[str, _Environment]] = defaultdict(dict)
    meter.begin("listing functions")
    for page in meter.aws.pages("lambda", "ListFunctions", FunctionVersion="ALL"):
        meter.expect(_COST_OF_A_PAGE if page.get("NextMarker") else 0)
        for function in page.get("Functions", ()):
            if is_wanted(function["FunctionName"]):
                found = _environment(function.get("Environment", {}), names)
                versions[function["FunctionName"]][function.get("Version", _LATEST)] = found

    def aliased(name: str) -> list[tuple[str, _Environment]]:
        aliases = meter.aws.items("lambda", "ListAliases", "Aliases", FunctionName=name)
        return [
            (f"{name}:{alias['Name']}", versions[name].get(version, NOTHING))
            for alias in aliases
            for version in _routes(alias)
        ]

    # Aliases are worth a call only where a version names something that `$LATEST` does not.
    differing = [name for name, held in versions.items() if {*held.values()} - {held.get(_LATEST), NOTHING}]
    meter.expect(len(differing))
    serving = [(name, held.get(_LATEST, NOTHING)) for name, held in versions.items()]
    serving += meter.gather("functions' aliases", aliased, differing)
    unread = {name: found for name, found in serving if isinstance(found, Problem)}
    gaps += unreadable(unread, "function", "functions")
    return [
        Holder(Source.FUNCTIONS, name, found)
        for name, found in serving
        if isinstance(found, Mentions) and found != NOTHING
    ]


def _environment(environment: Json, names: Set[str]) -> _Environment:
    if "Error" in environment and "Variables" not in environment:
        code = environment["Error"].get("ErrorCode", "no reason given")
        return Problem(f"Lambda cannot decrypt its environment ({code})", "Allow kms:Decrypt on its key.")
    return among(mentions_of_variables(environment.get("Variables", {})), names)


def _routes(alias: Json) -> Iterator[str]:
    yield alias["FunctionVersion"]
    yield from alias.get("RoutingConfig", {}).get("AdditionalVersionWeights", {})
