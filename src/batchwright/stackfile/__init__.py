"""Private. Files and expressions to a desired stack; errors with positions."""
