"""Builds the providers as programs that need no Python. See docs/internals/providers.md."""
