"""Stands in for the plugin of `pulumi_aws`, which cannot be had from a package index. It calls nothing.

It makes up ids and ARNs in that plugin's way, so that the real engine has something to order and to print.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as pb

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
ACCOUNT = os.environ.get("STAND_IN_ACCOUNT", "123456789012")
ARNS = {
    "JobDefinition": "batch:us-east-1:{account}:job-definition/{name}:{revision}",
    "ComputeEnvironment": "batch:us-east-1:{account}:compute-environment/{name}",
    "JobQueue": "batch:us-east-1:{account}:job-queue/{name}",
    "StateMachine": "states:us-east-1:{account}:stateMachine:{name}",
    "Role": "iam::{account}:role/{name}",
}


def outputs(request, given, revision):
    inputs = MessageToDict(given)
    form = ARNS[request.type.rpartition(":")[2]]
    arn = "arn:aws:" + form.format(account=ACCOUNT, name=inputs["name"], revision=revision)
    made = {"arn": arn, **({"revision": revision} if "revision" in form else {})}
    is_unknown = request.preview and (revision == 1 or "revision" in made)
    return ParseDict({**inputs, **(dict.fromkeys(made, UNKNOWN) if is_unknown else made)}, Struct())


class StandIn(provider_pb2_grpc.ResourceProviderServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="7.999.0")

    def Configure(self, request, context):
        return pb.ConfigureResponse(supportsPreview=True)

    def Invoke(self, request, context):
        return pb.InvokeResponse(**{"return": ParseDict({"accountId": ACCOUNT}, Struct())})

    def Check(self, request, context):
        return pb.CheckResponse(inputs=request.news)

    def Diff(self, request, context):
        old, new = MessageToDict(request.old_inputs), MessageToDict(request.news)
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        replaces = [key for key in keys if key in ("name", "computeResources")]
        return pb.DiffResponse(
            changes="DIFF_SOME" if keys else "DIFF_NONE",
            diffs=keys,
            replaces=replaces,
            deleteBeforeReplace="name" not in keys,
        )

    def Create(self, request, context):
        made = outputs(request, request.properties, 1)
        return pb.CreateResponse(id="" if request.preview else made["arn"], properties=made)

    def Update(self, request, context):
        revision = int(MessageToDict(request.olds).get("revision", 1)) + 1
        return pb.UpdateResponse(properties=outputs(request, request.news, revision))

    def Read(self, request, context):
        return pb.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Delete(self, request, context):
        return Empty()


if __name__ == "__main__":
    parent, server = os.getppid(), grpc.server(ThreadPoolExecutor(8))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(StandIn(), server)
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    server.start()
    while os.getppid() == parent:
        time.sleep(1)
