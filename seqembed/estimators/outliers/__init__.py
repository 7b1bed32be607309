"""Outlier scores without labels, and their reasons."""
