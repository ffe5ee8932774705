"""CloudFormation, SAM and CDK: the plan is worked out by comparing two templates (CF1-CF28)."""
