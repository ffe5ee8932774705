"""Terraform's and Pulumi's names for a request's fields."""
