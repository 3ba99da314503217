"""Measuring a bundle on labelled pictures."""
