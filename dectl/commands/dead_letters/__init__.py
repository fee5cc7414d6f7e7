"""Failed events: list them, save them as cases, and send them again."""
