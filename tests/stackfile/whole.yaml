# Uses every kind and every setting.
$schema: batchwright.schema.json
stack: demo
region: eu-central-1
allowedAccounts: ["123456789012"]
tags: {team: genomics}
vars: {image: busybox, size: 16, subnets: [subnet-1]}
retention: {keep: 5, grace: 2d, scan: [jobs]}
lock: s3://bucket/demo.lock
sources: {tfstate: {net: "s3://bucket/net.tfstate"}}
launchTemplates:
  worker:
    launchTemplateData:
      userData: "#!/bin/sh"
      BlockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: "100", volumeType: GP3}}]
computeEnvironments:
  pool:
    lifecycle: {rollout: auto, canary: {jobDefinition: mpi, timeout: 30m}}
    computeResources:
      type: EC2
      allocationStrategy: BEST_FIT_PROGRESSIVE
      maxvCpus: ${{ vars.size }}
      instanceTypes: [m6i]
      instanceRole: ecsInstanceRole
      subnets: ${{ vars.subnets }}
      securityGroupIds: ${{ tfstate.net.outputs.groups }}
      launchTemplate:
        launchTemplateName: worker
        overrides: [{launchTemplateName: worker, targetInstanceTypes: [m6i.large]}]
schedulingPolicies:
  fair: {fairsharePolicy: {shareDistribution: [{shareIdentifier: a, weightFactor: 0.5}]}}
jobQueues:
  main:
    priority: 1
    schedulingPolicyArn: fair
    computeEnvironmentOrder: [{order: 1, computeEnvironment: pool}]
jobDefinitions:
  align:
    _comment: anything
    timeout:
    schedulingPriority: 1
    retryStrategy: {attempts: 2, evaluateOnExit: [{onExitCode: 1, action: exit}]}
    containerProperties:
      image: ${{ vars.image }}
      command: [sleep, 1, true]
      environment: [{name: QUEUE, value: "${{ jobQueues.main.name }}"}]
      volumes: [{name: data, efsVolumeConfiguration: {fileSystemId: fs-1}}]
      mountPoints: [{sourceVolume: data, containerPath: /data}]
      resourceRequirements: [{type: VCPU, value: 2}, {type: MEMORY, value: 4096}]
  mpi:
    nodeProperties:
      numNodes: 2
      mainNode: 0
      nodeRangeProperties: [{targetNodes: "0:", container: {image: mpi, vcpus: 1, memory: 128}}]
stateMachines:
  nightly:
    roleArn: arn:aws:iam::${{ aws.account }}:role/nightly
    tags: [{key: a, value: b}]
    substitutions: {Align: "${{ jobDefinitions.align.arn }}"}
    definition:
      StartAt: Align
      States:
        Align:
          Type: Task
          Resource: arn:aws:states:::batch:submitJob.sync
          Parameters: {JobName: align, JobQueue: main, JobDefinition: "${Align}", ShareIdentifier: a}
          Retry: [{ErrorEquals: [Batch.AWSBatchException]}]
          End: true
outputs:
  align: ${{ jobDefinitions.align.arn }}
