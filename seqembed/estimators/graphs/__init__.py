"""Encoders that read a sequence as graphs of its transitions."""
