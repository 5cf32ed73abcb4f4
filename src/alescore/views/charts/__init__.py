"""One module for each chart. Its shape takes rows with fixed field names; its kind chooses them."""
