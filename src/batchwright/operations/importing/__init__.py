"""Writes a stack file for what exists: find it, hide its secrets, link it, print it, and try the result."""
