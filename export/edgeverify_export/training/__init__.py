"""Training of this project's own networks. Needs the `train` extra."""
