"""`terraform migrate`: rewrites a configuration from `aws_batch_*` to this provider's types."""
