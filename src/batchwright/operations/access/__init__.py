"""`verify` and `iam-policy`: what a stack needs from the account around it."""
