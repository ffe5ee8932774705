"""Private. The command line: it translates, and holds no lifecycle rule."""
