"""Charts, the report, terminal tables and exports. They draw a record and compute nothing."""
