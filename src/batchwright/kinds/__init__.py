"""A folder for each kind of resource, behind its `spec.py`."""
