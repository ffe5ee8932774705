"""Private. Values and rules, a module per kind: normalise, compare, validate. Pure."""
