"""The Terraform and Pulumi providers, and what they share."""
