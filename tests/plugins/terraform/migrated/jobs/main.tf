terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "boot" {}
variable "pools" {}

resource "aws_launch_template" "boot" {
  name = "boot-${var.boot}"
  metadata_options { http_tokens = "required" }
  lifecycle { create_before_destroy = true }
}

resource "aws_batch_compute_environment" "pool" {
  for_each    = var.pools
  name_prefix = "${each.key}-"
  type        = "MANAGED"
  compute_resources {
    type                = "EC2"
    allocation_strategy = "BEST_FIT_PROGRESSIVE"
    min_vcpus           = 0
    max_vcpus           = 16
    instance_type       = each.value
    instance_role       = "arn:aws:iam::123456789012:instance-profile/ecs"
    subnets             = ["subnet-1"]
    security_group_ids  = ["sg-1"]
    dynamic "launch_template" {
      for_each = [aws_launch_template.boot]
      content {
        launch_template_name = launch_template.value.name
        version              = launch_template.value.latest_version
      }
    }
  }
  lifecycle { create_before_destroy = true }
}

resource "aws_batch_job_queue" "queue" {
  for_each = var.pools
  name     = each.key
  state    = "ENABLED"
  priority = 1
  dynamic "compute_environment_order" {
    for_each = [aws_batch_compute_environment.pool[each.key].arn]
    content {
      order               = compute_environment_order.key
      compute_environment = compute_environment_order.value
    }
  }
}

resource "aws_batch_job_definition" "align" {
  name                 = "align"
  type                 = "container"
  container_properties = jsonencode({ image = "busybox:1", vcpus = 1, memory = 512 })
  retry_strategy {
    attempts = 2
    evaluate_on_exit {
      action       = "RETRY"
      on_exit_code = "137"
    }
  }
}

output "queues" { value = { for key, queue in aws_batch_job_queue.queue : key => queue.arn } }
