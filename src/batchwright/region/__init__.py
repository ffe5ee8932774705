"""A picture of one region. It is pure, and knows nothing of stacks or deploys."""
