// Deploys the image that it is given, under Pulumi's engine, and prints the outputs.
import { LocalWorkspace } from "@pulumi/pulumi/automation";
import * as batch from "./sdk";

async function program() {
  const computeResources: batch.types.input.ComputeEnvironmentComputeResources = {
    type: "EC2",
    maxVcpus: 16,
    instanceTypes: ["m6i"],
    instanceRole: "ecsInstanceRole",
    subnets: ["subnet-1"],
    securityGroupIds: ["sg-1"],
  };
  const spot = new batch.ComputeEnvironment("spot", { name: "spot", type: "MANAGED", computeResources });
  const first: batch.types.input.JobQueueComputeEnvironmentOrder = { order: 1, computeEnvironment: spot.arn };
  new batch.JobQueue("main", { name: "main", state: "ENABLED", priority: 1, computeEnvironmentOrders: [first] });
  const align = new batch.JobDefinition("align", {
    name: "align",
    type: "container",
    containerProperties: JSON.stringify({ image: process.argv[2], vcpus: 1, memory: 512 }),
  });
  return { revision: align.revision, environment: spot.physicalName };
}

async function main() {
  const stack = await LocalWorkspace.selectStack({ projectName: "project", stackName: "dev", program }, { workDir: "." });
  const { outputs } = await stack.up();
  await stack.preview({ expectNoChanges: true });
  console.log(JSON.stringify({ revision: outputs.revision.value, environment: outputs.environment.value }));
}

main();
