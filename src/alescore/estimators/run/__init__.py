"""The steps from a caller's table to a record, for each public function."""
