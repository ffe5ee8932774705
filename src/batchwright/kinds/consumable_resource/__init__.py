"""Consumable resources."""
