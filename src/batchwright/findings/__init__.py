"""What can be wrong with a region, or with a change to it. Each rule lives here once."""
