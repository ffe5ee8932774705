"""Batchwright, the floor and Terraform side by side on one sandbox. See docs/internals/performance.md."""
