"""Labelled pictures: dividing them, degrading them, and extracting their crops."""
