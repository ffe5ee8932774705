"""The sandbox over HTTP, in AWS's own wire protocols."""
