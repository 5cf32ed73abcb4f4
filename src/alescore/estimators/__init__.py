"""The estimators. Each takes an `Analysis`, and returns curves with their uncertainty."""
