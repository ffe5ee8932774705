"""EventBridge rules, with their targets."""
