"""Reads a Terraform plan or a Pulumi preview into the changes that `hazards` judges."""
