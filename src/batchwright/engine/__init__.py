"""Private. The operations; `batchwright` re-exports the public ones."""
