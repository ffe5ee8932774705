"""The rules about a change that another tool has planned."""
