"""The resident service, and what it drives."""
