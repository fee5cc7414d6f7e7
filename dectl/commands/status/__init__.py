"""`status`: what runs."""
