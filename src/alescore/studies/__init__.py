"""A study: targets, groups, plans, presets, fits and checkpoints."""
