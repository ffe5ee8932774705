# A stack on the AWS provider. The tests rename its Batch resources to move it over.
variable "image" { default = "busybox:1" }
variable "user_data" { default = "one" }
variable "template_version" { default = "$Latest" }
variable "strategy" { default = "BEST_FIT_PROGRESSIVE" }
variable "empty_blocks" { default = [] }
variable "deregister" { default = true }
variable "prefixed" { default = "BEST_FIT_PROGRESSIVE" }

provider "aws" {
  default_tags {
    tags = { project = "genomes" }
  }
}

locals {
  role  = "arn:aws:iam::123456789012:role/pipeline"
  sizes = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "2048" }]
}

resource "aws_launch_template" "worker" {
  name                   = "worker"
  update_default_version = true
  user_data = base64encode(<<-TEXT
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="B"

    --B
    Content-Type: text/x-shellscript

    #!/bin/bash
    echo ${var.user_data}
    --B--
  TEXT
  )
}

resource "aws_batch_compute_environment" "spot" {
  name = "spot"
  type = "MANAGED"
  tags = { team = "data" }
  compute_resources {
    type                = "EC2"
    allocation_strategy = var.strategy
    min_vcpus           = 0
    max_vcpus           = 16
    instance_type       = ["m6i"]
    instance_role       = "arn:aws:iam::123456789012:instance-profile/ecs"
    subnets             = ["subnet-1"]
    security_group_ids  = ["sg-1"]
    launch_template {
      launch_template_id = aws_launch_template.worker.id
      version            = var.template_version
    }
  }
}

resource "aws_batch_compute_environment" "prefixed" {
  name_prefix = "pool-"
  type        = "MANAGED"
  compute_resources {
    type                = "EC2"
    allocation_strategy = var.prefixed
    min_vcpus           = 0
    max_vcpus           = 16
    instance_type       = ["m6i"]
    instance_role       = "arn:aws:iam::123456789012:instance-profile/ecs"
    subnets             = ["subnet-1"]
    security_group_ids  = ["sg-1"]
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_batch_compute_environment" "fargate" {
  name = "fargate"
  type = "MANAGED"
  compute_resources {
    type               = "FARGATE"
    max_vcpus          = 16
    subnets            = ["subnet-1"]
    security_group_ids = ["sg-1"]
  }
}

resource "aws_batch_scheduling_policy" "fair" {
  name = "fair"
  fair_share_policy {
    share_decay_seconds = 3600
    share_distribution {
      share_identifier = "A"
      weight_factor    = 0.1
    }
  }
}

resource "aws_batch_job_queue" "main" {
  name     = "main"
  state    = "ENABLED"
  priority = 10
  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.spot.arn
  }
}

resource "aws_batch_job_queue" "side" {
  name     = "side"
  state    = "ENABLED"
  priority = 5
  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.prefixed.arn
  }
}

resource "aws_batch_job_queue" "fargate" {
  name                  = "fargate"
  state                 = "ENABLED"
  priority              = 1
  scheduling_policy_arn = aws_batch_scheduling_policy.fair.arn
  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.fargate.arn
  }
}

resource "aws_batch_job_definition" "first" {
  name                 = "first"
  type                 = "container"
  container_properties = jsonencode({ image = "busybox:1", command = ["sleep", "3600"], resourceRequirements = local.sizes })
}

resource "aws_batch_job_definition" "align" {
  name                       = "align"
  type                       = "container"
  tags                       = { team = "data" }
  propagate_tags             = true
  deregister_on_new_revision = var.deregister
  container_properties       = jsonencode({ image = var.image, command = ["true"], resourceRequirements = local.sizes })
}

resource "aws_batch_job_definition" "report" {
  name                  = "report"
  type                  = "container"
  platform_capabilities = ["FARGATE"]
  container_properties  = jsonencode({ image = "busybox:1", executionRoleArn = local.role, resourceRequirements = local.sizes })
  dynamic "retry_strategy" {
    for_each = var.empty_blocks
    content {}
  }
}

resource "aws_batch_job_definition" "pod" {
  name = "pod"
  type = "container"
  eks_properties {
    pod_properties {
      containers {
        image = "busybox:1"
        resources {
          limits = { cpu = "1", memory = "512Mi" }
        }
        security_context {
          run_as_user = 1000
        }
        volume_mounts {
          name       = "keys"
          mount_path = "/keys"
        }
      }
      volumes {
        name = "keys"
        secret {
          secret_name = "keys"
        }
      }
    }
  }
}

resource "aws_sfn_state_machine" "nightly" {
  name     = "nightly"
  role_arn = local.role
  definition = jsonencode({
    StartAt = "First"
    States = {
      First = {
        Type       = "Task", Resource = "arn:aws:states:::batch:submitJob.sync", Next = "Second"
        Parameters = { JobName = "first", JobQueue = aws_batch_job_queue.main.arn, JobDefinition = aws_batch_job_definition.first.arn }
      }
      Second = {
        Type       = "Task", Resource = "arn:aws:states:::batch:submitJob.sync", End = true
        Parameters = { JobName = "second", JobQueue = aws_batch_job_queue.main.arn, JobDefinition = aws_batch_job_definition.align.arn }
      }
    }
  })
}

resource "aws_sfn_state_machine" "by_id" {
  name     = "by_id"
  role_arn = local.role
  definition = jsonencode({
    StartAt = "Only"
    States = {
      Only = {
        Type       = "Task", Resource = "arn:aws:states:::batch:submitJob.sync", End = true
        Parameters = { JobName = "only", JobQueue = "main", JobDefinition = aws_batch_job_definition.align.id }
      }
    }
  })
}
