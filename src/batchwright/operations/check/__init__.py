"""`check`: what another tool's plan would break."""
