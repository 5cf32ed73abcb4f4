"""One reader for every command. Libraries parse; this decides what their output means."""
