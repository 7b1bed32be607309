"""Numba code over plain arrays. Nothing here checks bounds: callers do."""
