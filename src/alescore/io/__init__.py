"""Reading files into a table, and preparing it for a study."""
