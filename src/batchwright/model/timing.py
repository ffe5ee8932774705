"""How long things take to be certain."""

from datetime import timedelta

# Reads lag, and executions start on an old definition, for "a few seconds" (QL4, SF3).
# Whatever cannot be undone therefore needs the same answer from two looks this far apart.
LAG = timedelta(seconds=5)
# A write that still does not show after this long is not going to.
READ_BACK_WITHIN = timedelta(seconds=30)
# What cannot be undone is done on no evidence older than this.
EVIDENCE_KEEPS_FOR = timedelta(seconds=30)
# Express executions cannot be listed, and last five minutes at most (SF7).
EXPRESS_LIFETIME = timedelta(minutes=6)
# A job or an execution holds what it used for this long, which is as long as AWS lists a job (JQ14).
USE_HOLDS_FOR = timedelta(days=7)
# How long an apply stays for running work, unless it is told otherwise.
DEFAULT_WAIT = timedelta(minutes=5)
