"""The parts of `Deployment`, the public Python API."""
