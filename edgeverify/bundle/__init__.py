"""The bundle: its manifest, its integrity and running its networks."""
