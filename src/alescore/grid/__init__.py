"""The kinds of features, their links, and the ruler that groups share."""
