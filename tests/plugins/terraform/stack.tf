variable "image" { default = "busybox:1" }
variable "team" { default = "data" }
variable "strategy" { default = "BEST_FIT_PROGRESSIVE" }
variable "template_version" { default = "$Latest" }

provider "batchwright" {
  default_tags {
    tags = { project = "genomes" }
  }
  retention {
    keep  = 1
    grace = "0s"
  }
}

resource "batchwright_compute_environment" "spot" {
  name = "spot"
  type = "MANAGED"
  tags = { team = var.team }
  compute_resources {
    type                = "EC2"
    allocation_strategy = var.strategy
    min_vcpus           = 0
    desired_vcpus       = 0
    max_vcpus           = 16
    instance_type       = ["m6i", "c6i"]
    instance_role       = "ecsInstanceRole"
    subnets             = ["subnet-2", "subnet-1"]
    security_group_ids  = ["sg-1"]
    launch_template {
      launch_template_name = "worker"
      version              = var.template_version
    }
  }
  update_policy {
    job_execution_timeout_minutes = 30
    terminate_jobs_on_update      = true
  }
  timeouts {
    update = "1s"
  }
}

resource "batchwright_scheduling_policy" "fair" {
  name = "fair"
  tags = { team = var.team }
  fair_share_policy {
    share_distribution {
      share_identifier = "A"
      weight_factor    = 0.1
    }
    share_distribution {
      share_identifier = "B"
    }
  }
}

resource "batchwright_job_queue" "main" {
  name     = "main"
  state    = "ENABLED"
  priority = 1
  tags     = { team = var.team }
  compute_environment_order {
    order               = 1
    compute_environment = batchwright_compute_environment.spot.arn
  }
}

resource "batchwright_job_definition" "align" {
  name           = "align"
  type           = "container"
  propagate_tags = true
  tags           = { team = var.team }
  container_properties = jsonencode({
    image                = var.image
    command              = ["true"]
    environment          = [{ name = "B", value = "" }, { name = "A", value = "1" }]
    resourceRequirements = [{ type = "VCPU", value = "1.0" }, { type = "MEMORY", value = 512 }]
  })
  retry_strategy {}
  timeout {}
}

resource "terraform_data" "by_arn" { input = batchwright_job_definition.align.arn }
resource "terraform_data" "by_id" { input = batchwright_job_definition.align.id }
