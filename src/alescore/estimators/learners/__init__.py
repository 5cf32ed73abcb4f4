"""The models that a study fits: presets, training sets, workers and checkpoints."""
