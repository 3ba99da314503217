"""Fitting a recipe on `world`, and tuning it on `dev`."""
