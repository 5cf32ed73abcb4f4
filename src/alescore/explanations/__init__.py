"""Models that are already fitted, from their rows to a record."""
