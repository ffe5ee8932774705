"""Lambda functions, modelled only as holders of environment variables (LA1, LA2). No code is run."""

from collections.abc import Callable

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, omit
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Function
from batchwright.sandbox.model.region import RegionState

_LATEST = "$LATEST"
_PAGE = 50
_PAGER = Pager("Marker", "MaxItems", "InvalidParameterValueException", _PAGE, _PAGE)


@answers("lambda", "CreateFunction")
def create(region: RegionState, request: Doc) -> Doc:
    name = request["FunctionName"]
    if name in region.functions:
        raise AwsError("ResourceConflictException", f"Function already exist: {name}", 409)
    settings = omit(request, "Code", "Publish", "Tags")
    function = Function(name=name, arn=region.arn("lambda", f"function:{name}"), versions={_LATEST: settings})
    region.journal.put(region.functions, name, function)
    return publish(region, request) if request.get("Publish") else _configuration(function, _LATEST)


@answers("lambda", "UpdateFunctionConfiguration")
def update(region: RegionState, request: Doc) -> Doc:
    function = _function(region, request)
    settings = function.versions[_LATEST] | omit(request, "FunctionName", "RevisionId")
    region.journal.set(function, versions=function.versions | {_LATEST: settings})
    return _configuration(function, _LATEST)


@answers("lambda", "PublishVersion")
def publish(region: RegionState, request: Doc) -> Doc:
    function = _function(region, request)
    version = str(len(function.versions))
    region.journal.set(function, versions=function.versions | {version: function.versions[_LATEST]})
    return _configuration(function, version)


@answers("lambda", "DeleteFunction")
def delete(region: RegionState, request: Doc) -> None:
    region.journal.drop(region.functions, _function(region, request).name)


@answers("lambda", "CreateAlias")
@answers("lambda", "UpdateAlias")
def put_alias(region: RegionState, request: Doc) -> Doc:
    function, name = _function(region, request), request["Name"]
    alias = function.aliases.get(name, {"AliasArn": f"{function.arn}:{name}"}) | omit(request, "FunctionName")
    if alias.get("FunctionVersion") not in function.versions:
        raise _not_found(f"{function.arn}:{alias.get('FunctionVersion')}")
    region.journal.set(function, aliases=function.aliases | {name: alias})
    return alias


@answers("lambda", "DeleteAlias")
def delete_alias(region: RegionState, request: Doc) -> None:
    function = _function(region, request)
    region.journal.set(function, aliases=omit(function.aliases, request["Name"]))


@answers("lambda", "ListAliases", always_fresh=True)
def list_aliases(region: RegionState, request: Doc) -> Doc:
    return _page(region, request, "Aliases", list(_function(region, request).aliases.values()), "Name")


@answers("lambda", "ListFunctions")
def list_functions(region: RegionState, request: Doc) -> Doc:
    found = [
        _configuration(function, version)
        for function in region.functions.values()
        for version in (function.versions if request.get("FunctionVersion") == "ALL" else [_LATEST])
    ]
    return _page(region, request, "Functions", found, "FunctionArn")


def hide_locked_environments(reply: Doc, require_key: Callable[[str], None]) -> None:
    """LA1: the listing succeeds, with an error in the place of the variables that cannot be decrypted."""
    for function in reply["Functions"]:
        try:
            if "KMSKeyArn" in function and "Environment" in function:
                require_key(function["KMSKeyArn"])
        except AwsError as error:
            message = f"Lambda was unable to decrypt your environment variables. KMS Message: {error.message}"
            function["Environment"] = {"Error": {"ErrorCode": "AccessDeniedException", "Message": message}}


def _page(region: RegionState, request: Doc, field: str, items: list[Doc], key: str) -> Doc:
    sized = request | {"MaxItems": min(_PAGE, request.get("MaxItems", _PAGE))}
    page, more = _PAGER.by_key(region, sized, items, lambda item: item[key])
    return {field: page, **({"NextMarker": more["Marker"]} if more else {})}


def _configuration(function: Function, version: str) -> Doc:
    arn = function.arn if version == _LATEST else f"{function.arn}:{version}"
    return function.versions[version] | {"FunctionArn": arn, "Version": version}


def _function(region: RegionState, request: Doc) -> Function:
    if function := region.functions.get(request["FunctionName"].rpartition("function:")[2]):
        return function
    raise _not_found(request["FunctionName"])


def _not_found(what: str) -> AwsError:
    return AwsError("ResourceNotFoundException", f"Function not found: {what}", 404)
