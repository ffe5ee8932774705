"""Small templates, and CloudFormation's replies about them, which moto cannot give (CF19-CF25, CF29)."""

import copy
import json

from batchwright.sandbox import AwsError, in_process
from tests.world import ROLE, submit_task, wait_then

BATCH = "arn:aws:batch:us-east-1:123456789012"
# What `tests.world.pipeline` deploys, under the logical ids of `template`.
PHYSICAL_IDS = {
    "Worker": "worker",
    "Spot": f"{BATCH}:compute-environment/spot",
    "Main": f"{BATCH}:job-queue/main",
    "Align": f"{BATCH}:job-definition/align:1",
    "Nightly": "arn:aws:states:us-east-1:123456789012:stateMachine:nightly",
    "Group": "sg-1",
}


def resource(type_name, **properties):
    return {"Type": f"AWS::{type_name}", "Properties": properties}


def machine(definition):
    text = json.dumps(wait_then(submit_task("${Pin}", "${Main}")))
    return resource(
        "StepFunctions::StateMachine", RoleArn=ROLE, DefinitionString={"Fn::Sub": [text, {"Pin": definition}]}
    )


_COMPUTE = {
    "Type": "EC2",
    "AllocationStrategy": "BEST_FIT_PROGRESSIVE",
    "MaxvCpus": 64,
    "InstanceTypes": ["m6i"],
    "Subnets": ["subnet-1"],
    "SecurityGroupIds": [{"Fn::GetAtt": ["Group", "GroupId"]}],
    "LaunchTemplate": {"LaunchTemplateId": {"Ref": "Worker"}},
}
_RESOURCES = {
    "Group": resource("EC2::SecurityGroup", GroupDescription="jobs"),
    "Worker": resource("EC2::LaunchTemplate", LaunchTemplateData={"UserData": {"Fn::Base64": "one"}}),
    "Spot": resource(
        "Batch::ComputeEnvironment",
        Type="managed",
        ReplaceComputeEnvironment=False,
        ComputeResources=_COMPUTE,
    ),
    "Main": resource(
        "Batch::JobQueue",
        Priority=1,
        ComputeEnvironmentOrder=[{"Order": 1, "ComputeEnvironment": {"Ref": "Spot"}}],
    ),
    "Align": resource(
        "Batch::JobDefinition", Type="container", ContainerProperties={"Image": "busybox:1"}, Timeout={}
    ),
    "Nightly": machine({"Ref": "Align"}),
}


def template(*edits, **sections):
    """With CDK's defaults (CF26). An edit maps paths, as `Align.Properties.Type`, to values or None."""
    resources = copy.deepcopy(_RESOURCES)
    for path, value in (item for edit in edits for item in edit.items()):
        *steps, last = path.split(".")
        holder = resources
        for step in steps:
            holder = holder.setdefault(step, {})
        holder[last] = copy.deepcopy(value)
        if value is None:
            del holder[last]
    return {"Resources": resources, **sections}


class CloudFormation:
    """Answers the calls of real clients on the sandbox. Every listing has one item to a page."""

    def __init__(self, monkeypatch):
        self.stacks, self.change_sets, self.imports = {}, {}, {}
        ask_moto = in_process.InProcess._ask_moto

        def ask(front, model, request, call):
            if call.service != "cloudformation":
                return ask_moto(front, model, request, call)
            return in_process._Reply(200, {}), getattr(self, call.operation)(**call.params)

        monkeypatch.setattr(in_process.InProcess, "_ask_moto", ask)

    def deploy(self, name, body, ids=PHYSICAL_IDS, **described):
        resources = [
            {
                "LogicalResourceId": key,
                "PhysicalResourceId": ids[key],
                "ResourceType": one["Type"],
                "ResourceStatus": "CREATE_COMPLETE",
            }
            for key, one in body["Resources"].items()
            if key in ids
        ]
        described = {"StackName": name, "StackId": name, "StackStatus": "UPDATE_COMPLETE", **described}
        self.stacks[name] = described, body, resources

    def propose(self, name, stack, body, *changes, **described):
        about = {"ChangeSetName": name, "ChangeSetId": name, "StackName": stack, "StackId": stack}
        state = {"Status": "CREATE_COMPLETE", "ExecutionStatus": "AVAILABLE"}
        self.change_sets[name] = about | state | described, body, [{"ResourceChange": one} for one in changes]

    def _stack(self, name):
        if name not in self.stacks:
            raise AwsError("ValidationError", f"Stack with id {name} does not exist", 400)
        return self.stacks[name]

    def _page(self, key, items, token):
        start = int(token or 0)
        return {
            key: items[start : start + 1],
            **({"NextToken": str(start + 1)} if items[start + 1 :] else {}),
        }

    def DescribeStacks(self, StackName):
        return {"Stacks": [self._stack(StackName)[0]]}

    def ListStackResources(self, StackName, NextToken=None):
        return self._page("StackResourceSummaries", self._stack(StackName)[2], NextToken)

    def DescribeStackResources(self, PhysicalResourceId):
        for name, (_, _, resources) in self.stacks.items():
            if any(one["PhysicalResourceId"] == PhysicalResourceId for one in resources):
                return {"StackResources": [{**one, "StackName": name} for one in resources[:100]]}
        raise AwsError("ValidationError", f"Stack for {PhysicalResourceId} does not exist", 400)

    def GetTemplate(self, StackName, TemplateStage, ChangeSetName=None):
        body = self.change_sets[ChangeSetName][1] if ChangeSetName else self._stack(StackName)[1]
        return {"TemplateBody": json.dumps(body)}

    def DescribeChangeSet(self, ChangeSetName, StackName=None, NextToken=None):
        if ChangeSetName not in self.change_sets:
            raise AwsError("ChangeSetNotFound", f"ChangeSet [{ChangeSetName}] does not exist", 404)
        described, _, changes = self.change_sets[ChangeSetName]
        return described | self._page("Changes", changes, NextToken)

    def ListImports(self, ExportName):
        if ExportName not in self.imports:
            raise AwsError("ValidationError", f"Export '{ExportName}' is not imported by any stack.", 400)
        return {"Imports": self.imports[ExportName]}
