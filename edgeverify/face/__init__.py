"""Locating, registering and judging a face."""
