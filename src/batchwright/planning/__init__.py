"""Private. Desired and observed to a plan: ordering, rollout, retention. Pure."""
