"""Pulumi's previews and exports."""
