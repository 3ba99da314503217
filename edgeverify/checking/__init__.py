"""Attempts: from frames to evidence, and from evidence to a verdict."""
