"""Frames from photos, videos and cameras."""
