"""Stored runs, and training many of them at once."""
