"""The public functions and classes: thin, with their docstrings."""
