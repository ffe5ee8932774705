"""The shared words: values, tags, problems, masking, what was observed, steps."""
