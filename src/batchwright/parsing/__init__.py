"""Bytes to text, text to nodes that know their lines, and nodes to the API's requests."""
