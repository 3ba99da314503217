"""Sealing a fit into a bundle, and the fits that ship."""
