"""Other tools' formats, each read once, and their names for our fields."""
