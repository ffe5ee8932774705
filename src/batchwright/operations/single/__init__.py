"""The lifecycle of one resource at a time, which the Terraform and Pulumi providers share."""
