"""Plan and apply AWS Batch infrastructure without breaking running work."""
