"""The plans and states of Terraform and OpenTofu."""
