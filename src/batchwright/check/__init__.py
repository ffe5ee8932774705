"""What another tool's plan would break. Pure, and written once for Terraform and Pulumi."""
