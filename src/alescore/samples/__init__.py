"""The rows of an analysis, placed on the grid, and the design by which they were drawn."""
