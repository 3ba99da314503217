"""What starts an attempt at the door."""
