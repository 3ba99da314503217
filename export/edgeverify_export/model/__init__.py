"""What a recipe describes: spaces, experts, their fusion, and the matcher that they make."""
