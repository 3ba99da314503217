"""What a door does to a picture of a face, as named kinds of condition; `kinds` lists them."""
