"""Autoencoders of transition graphs."""
