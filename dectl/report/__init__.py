"""Plans, findings and progress, as people and programs read them."""
