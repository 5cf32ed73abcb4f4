"""The tidy tables that results return."""
