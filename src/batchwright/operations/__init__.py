"""The commands, and `Deployment`."""
