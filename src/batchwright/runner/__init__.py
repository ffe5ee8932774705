"""Observe, plan, perform, repeat."""
