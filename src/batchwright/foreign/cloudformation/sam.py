"""As much of SAM's transform as the rules need. It leaves Batch's own types as they are."""

from batchwright.aws.cloudformation import NESTED_STACK
from batchwright.foreign.dialects.cloudformation_types import TYPES
from batchwright.model.values import Json, Kind

TRANSFORM = "AWS::Serverless-2016-10-31"
_EXPANSIONS = {
    "AWS::Serverless::StateMachine": (
        TYPES[Kind.STATE_MACHINE],
        {"Name": "StateMachineName", "Type": "StateMachineType", "DefinitionUri": "DefinitionS3Location"},
    ),
    "AWS::Serverless::Application": (NESTED_STACK, {"Location": "TemplateURL"}),
    "AWS::Serverless::Function": ("AWS::Lambda::Function", {}),
}


def expanded(resource: Json) -> Json:
    type_name, renamed = _EXPANSIONS.get(resource["Type"], (resource["Type"], {}))
    properties = {renamed.get(key, key): item for key, item in (resource.get("Properties") or {}).items()}
    return {**resource, "Type": type_name, "Properties": properties}
