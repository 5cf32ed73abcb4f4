"""One module for each chart. A shape takes display rows, and a kind chooses them for a selection."""
