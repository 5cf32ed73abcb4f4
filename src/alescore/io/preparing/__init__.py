"""`prepare`: from rows as they were collected to the table that a study needs."""
