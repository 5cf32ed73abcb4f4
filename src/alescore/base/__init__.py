"""Errors and the frozen records that every other package shares."""
