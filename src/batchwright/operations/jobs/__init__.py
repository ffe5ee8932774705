"""`run` and `logs`: submit one job, and follow it."""
