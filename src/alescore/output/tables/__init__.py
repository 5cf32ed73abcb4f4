"""The display tables. Each is laid out here once, for every output."""
