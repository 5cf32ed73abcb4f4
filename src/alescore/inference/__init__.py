"""Estimates and their uncertainty: NumPy in, NumPy out."""
