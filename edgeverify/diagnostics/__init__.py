"""Showing people what the verifier sees, how fast it is, and what is wrong."""
