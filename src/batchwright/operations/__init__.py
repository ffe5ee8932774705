"""One module for each command, and `Deployment`."""
