"""The table of kinds: where each one's request comes from, and what others may refer to."""

from dataclasses import dataclass

from batchwright.model.values import Kind


@dataclass(frozen=True)
class KindInfo:
    noun: str
    service: str
    create_operation: str
    name_field: str
    arn_format: str
    attributes: tuple[str, ...] = ("name", "arn")

    def arn(self, partition: str, region: str, account: str, name: str) -> str:
        return f"arn:{partition}:{self.service_in_arn}:{region}:{account}:{self.arn_format}{name}"

    @property
    def service_in_arn(self) -> str:
        return "states" if self.service == "stepfunctions" else self.service


KINDS = {
    Kind.LAUNCH_TEMPLATE: KindInfo(
        "launch template",
        "ec2",
        "CreateLaunchTemplate",
        "LaunchTemplateName",
        "launch-template/",
        ("name", "arn", "id", "version"),
    ),
    Kind.COMPUTE_ENVIRONMENT: KindInfo(
        "compute environment",
        "batch",
        "CreateComputeEnvironment",
        "computeEnvironmentName",
        "compute-environment/",
    ),
    Kind.SCHEDULING_POLICY: KindInfo(
        "scheduling policy", "batch", "CreateSchedulingPolicy", "name", "scheduling-policy/"
    ),
    Kind.JOB_QUEUE: KindInfo("job queue", "batch", "CreateJobQueue", "jobQueueName", "job-queue/"),
    Kind.JOB_DEFINITION: KindInfo(
        "job definition",
        "batch",
        "RegisterJobDefinition",
        "jobDefinitionName",
        "job-definition/",
        ("name", "arn", "revision", "arnPrefix"),
    ),
    Kind.STATE_MACHINE: KindInfo(
        "state machine", "stepfunctions", "CreateStateMachine", "name", "stateMachine:"
    ),
}


def name_in(name_or_arn: str) -> str:
    """The name in a Batch ARN or instance profile ARN; a name is returned as it is."""
    return name_or_arn.rpartition("/")[2]
