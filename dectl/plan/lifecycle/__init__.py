"""What becomes of each live object: it is kept, forgotten, deleted, moved or replaced."""
