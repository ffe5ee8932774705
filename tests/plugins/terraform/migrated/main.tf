# A root module on the AWS provider, for `terraform migrate`.
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  default_tags {
    tags = { project = "genomes" }
  }
}

variable "boot" { default = "one" }

module "jobs" {
  source = "./jobs"
  boot   = var.boot
  pools  = { main = ["m6i"], side = ["c6i"] }
}
