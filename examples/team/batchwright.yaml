# A team's stack: 56 job definitions, dev and prod, a GPU queue, a canary, a nightly run and an alert.
#   batchwright apply --stage dev --var release=v1
stack: genomics
namePrefix: ${{ stage }}-
tags: {team: genomics, stage: "${{ stage }}"}
tagInstances: true
ignoreTags: [CostCenter]

vars:
  release:                      # no default: CI gives it
  registry: ${{ aws.account }}.dkr.ecr.${{ aws.region }}.amazonaws.com
  roles: arn:aws:iam::${{ aws.account }}:role
  maxVcpus: 32

stages:
  dev:
    templates:
      worker:
        containerProperties:
          environment: [{name: LOG_LEVEL, value: debug}]
    schedules: {nightly: null}
    rules: {failures: null}
  prod:
    allowedAccounts: ["123456789012"]
    vars: {maxVcpus: 1024}
    retention: {keep: 10}

templates:
  instances:
    computeResources:
      maxvCpus: ${{ vars.maxVcpus }}
      instanceRole: ecsInstanceRole
      subnets: [subnet-0123456789abcdef0]
      securityGroupIds: [sg-0123456789abcdef0]
  worker:
    retryStrategy:
      attempts: 3
      evaluateOnExit: [{onStatusReason: "Host EC2*", action: RETRY}, {onReason: "*", action: EXIT}]
    containerProperties:
      image: ${{ vars.registry }}/genomics:${{ vars.release }}
      jobRoleArn: ${{ vars.roles }}/genomics-jobs
      environment: [{name: STAGE, value: "${{ stage }}"}, {name: LOG_LEVEL, value: info}]
      resourceRequirements: [{type: VCPU, value: 1}, {type: MEMORY, value: 1800}]

computeEnvironments:
  spot:
    extends: instances
    lifecycle: {canary: smoke}
    computeResources:
      type: SPOT
      allocationStrategy: SPOT_PRICE_CAPACITY_OPTIMIZED
      instanceTypes: [m6i, r6i]
  gpu:
    extends: instances
    computeResources:
      type: EC2
      allocationStrategy: BEST_FIT_PROGRESSIVE
      instanceTypes: [g5]

jobQueues:
  main: {priority: 1, computeEnvironmentOrder: [{order: 1, computeEnvironment: spot}]}
  gpu: {priority: 1, computeEnvironmentOrder: [{order: 1, computeEnvironment: gpu}]}

consumableResources:
  licence: {totalQuantity: 4}

jobDefinitions:
  smoke:
    extends: worker
    containerProperties: {command: [genomics, self-test]}
  call:                         # call-1 to call-Y
    extends: worker
    forEach: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, X, Y]
    containerProperties: {command: [genomics, call, "chr${{ each.value }}"]}
  report:
    extends: worker
    forEach: [ancestry, carriers, coverage, depth, duplicates, fusions, gaps, indels, kinship, mito,
              pedigree, phasing, ploidy, purity, quality, repeats, sex, splicing, traits, trios]
    containerProperties: {command: [genomics, report, "${{ each.value }}"]}
  align:
    extends: worker
    forEach: [4096, 8192, 16384, 32768, 65536, 131072]
    containerProperties:
      command: [genomics, align]
      resourceRequirements: [{type: VCPU, value: 4}, {type: MEMORY, value: "${{ each.value }}"}]
  train:
    extends: worker
    forEach:
      small: {gpus: 1, memory: 14000}
      medium: {gpus: 1, memory: 60000}
      large: {gpus: 4, memory: 180000}
    containerProperties:
      command: [genomics, train, "${{ each.key }}"]
      resourceRequirements:
        - {type: GPU, value: "${{ each.value.gpus }}"}
        - {type: MEMORY, value: "${{ each.value.memory }}"}
  annotate:
    extends: worker
    containerProperties: {command: [genomics, annotate]}
    consumableResourceProperties: {consumableResourceList: [{consumableResource: licence, quantity: 1}]}
  ingest:
    extends: worker
    containerProperties: {command: [genomics, ingest]}

schedules:
  nightly:
    scheduleExpression: cron(0 2 * * ? *)
    target:
      arn: arn:aws:scheduler:::aws-sdk:batch:submitJob
      roleArn: ${{ vars.roles }}/genomics-scheduler
      input:
        JobName: nightly
        JobQueue: ${{ jobQueues.main.arn }}
        JobDefinition: ${{ jobDefinitions.ingest.arn }}

rules:
  failures:
    eventPattern:
      source: [aws.batch]
      detail-type: [Batch Job State Change]
      detail: {status: [FAILED], jobQueue: ["${{ jobQueues.main.arn }}", "${{ jobQueues.gpu.arn }}"]}
    targets: [{id: page, arn: "arn:aws:sns:${{ aws.region }}:${{ aws.account }}:on-call"}]
