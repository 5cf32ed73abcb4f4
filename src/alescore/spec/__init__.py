"""The frozen specifications of an analysis: its options and its design."""
