"""Terraform's and Pulumi's words for the Batch resources, and their translation. Nothing here calls AWS."""
