"""The experiments of the two papers, on anyone's data."""
