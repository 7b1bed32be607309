"""Estimators that learn from labels."""
