"""Variables, and the Jinja templates that use them."""
