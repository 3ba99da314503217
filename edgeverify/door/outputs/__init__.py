"""What the door drives and tells."""
